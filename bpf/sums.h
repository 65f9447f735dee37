/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* --summary: adds a call to the slot that the recorder has given its stack and syscall. */
#pragma once

#include "bpf/rings.h"

#define BPF_F_MMAPABLE (1U << 10)
#define MAX_RETRIES 8

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct sum_slot);
} sums SEC(".maps");

/* False if there is no slot: the call is then sent singly. */
GLOBAL int add_to_sum(__u64 key, __u64 duration_ns, int has_failed)
{
	__u32 set = key % SUM_SETS;
	__u32 way = 0;

	while (way < SUM_WAYS && shared.sum_keys[set][way] != key)
		way++;

	__u32 index = set * SUM_WAYS + way;
	struct sum_slot *slot = way < SUM_WAYS ? bpf_map_lookup_elem(&sums, &index) : NULL;
	__u64 bucket = bounded(sum_bucket(duration_ns), 0xff);

	if (!slot || bucket >= SUM_HISTOGRAM)
		return false;
	for (int i = 0; i < MAX_RETRIES; i++) {
		__u64 max_ns = *(volatile __u64 *)&slot->max_ns;

		if (max_ns >= duration_ns)
			break;
		__sync_val_compare_and_swap(&slot->max_ns, max_ns, duration_ns);
	}
	__sync_fetch_and_add(&slot->total_ns, duration_ns);
	__sync_fetch_and_add(&slot->histogram[bucket], 1);
	if (has_failed)
		__sync_fetch_and_add(&slot->errors, 1);
	return true;
}

INLINE void send_whole_call(struct scratch *s, const struct current_call *call, __u64 stack_id,
			    __u64 duration_ns, bool has_failed)
{
	struct call_record *record = (void *)s->record;

	record->header.number = call->number;
	record->header.flags = call->flags | (has_failed ? RECORD_FAILED : 0);
	record->stack_id = stack_id;
	record->duration_ns = duration_ns;
	set_header(&record->header, s, RECORD_CALL, bpf_ktime_get_ns());
	if (!send_record(s, sizeof(*record), false))
		count_dropped(DROPPED_CALLS);
}

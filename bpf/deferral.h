/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * A call that stays on its CPU takes one ring record. Its entry is left in that CPU's scratch area,
 * and the exit sends both. Whatever sends another record about the call sends the entry first. That
 * includes every switch out, so no other task's entry can take its place.
 */
#pragma once

#include "bpf/rings.h"

#define MAX_DEFERRED_BYTES 1024
/* These calls cause other records, which must come after their entry. */
#define PLAN_NOT_DEFERRED                                                                \
	(PLAN_EXEC | PLAN_SIGRETURN | PLAN_NO_RETURN | PLAN_RETURNS_FD | PLAN_NEW_ROOT | \
	 PLAN_AIO | PLAN_CODE_IF_PROT_EXEC | PLAN_MOVES_MEMORY | PLAN_CODE_ALWAYS)

enum entry_state {
	ENTRY_WAITS,
	ENTRY_SENT,
	ENTRY_LOST,
};

INLINE struct scratch *entry_scratch(void)
{
	__u32 index = bpf_get_smp_processor_id() * SCRATCHES_PER_CPU + SCRATCH_ENTER;

	return bpf_map_lookup_elem(&scratches, &index);
}

/* For an entry that has been built, but for its header and time. */
INLINE bool defer_entry(struct scratch *s, struct current_call *call)
{
	struct enter_record *record = (void *)s->record;

	if (!settings.defers_entries || call->plan.flags & PLAN_NOT_DEFERRED ||
	    s->used_bytes > MAX_DEFERRED_BYTES)
		return false;
	record->start_ns = call->start_ns = bpf_ktime_get_ns();
	set_header(&record->header, s, RECORD_ENTER, call->start_ns);
	call->entry = ENTRY_WAITS;
	barrier();
	call->state = CALL_DEFERRED;
	return true;
}

/* It may be interrupted by a program that does the same. */
GLOBAL int send_deferred_entry(struct current_call *call)
{
	struct scratch *s = entry_scratch();

	if (!s || !call ||
	    __sync_val_compare_and_swap(&call->entry, ENTRY_WAITS, ENTRY_SENT) != ENTRY_WAITS)
		return 0;
	if (!send_record(s, s->used_bytes, false)) {
		call->entry = ENTRY_LOST;
		count_dropped(DROPPED_CALLS);
	}
	return 0;
}

/* Whether the entry of the current task's call is in a ring. One that waits is sent now. */
INLINE bool ensure_entry(struct current_call *call)
{
	if (!settings.defers_entries || call->state != CALL_DEFERRED)
		return call->state == CALL_SENT;
	if (call->entry == ENTRY_WAITS)
		send_deferred_entry(call);
	return call->entry == ENTRY_SENT;
}

/*
 * Ends a deferred call. Returns the bytes of its entry, which then starts the exit's own record; or
 * 0 if that was sent or lost. If the task is preempted meanwhile, the switch out sends it.
 */
INLINE __u64 take_deferred_entry(struct scratch *s, struct current_call *call)
{
	struct scratch *from = call->entry == ENTRY_WAITS ? entry_scratch() : NULL;
	__u64 bytes = from ? bounded(from->used_bytes, 2 * MAX_DEFERRED_BYTES - 1) : 0;

	if (from && bytes == sizeof(struct enter_record))
		*(struct enter_record *)s->record = *(struct enter_record *)from->record;
	else if (from)
		bpf_probe_read_kernel(s->record, bytes, from->record);
	barrier();
	call->state = CALL_NONE;
	barrier();
	return call->entry == ENTRY_WAITS ? bytes : 0;
}

/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Sending records. Rings are sharded by CPU, and the recorder is woken for batches. */
#pragma once

#include "bpf/state.h"

struct ring {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 65536);
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, MAX_RINGS);
	__type(key, __u32);
	__array(values, struct ring);
} rings SEC(".maps");

INLINE void *ring_of(__u32 cpu)
{
	__u32 index = cpu & (settings.ring_count - 1);

	return bpf_map_lookup_elem(&rings, &index);
}

/* Copies of stacks stop at three quarters, so that a storm of them never costs a call. */
INLINE bool ring_is_crowded(__u32 cpu)
{
	void *ring = ring_of(cpu);

	return !ring || bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) > settings.ring_bytes / 4 * 3;
}

/* The header is filled in. False if the ring is full. */
INLINE bool ring_write(struct record_header *record, __u64 size, bool wakes)
{
	void *ring = ring_of(record->cpu);
	__u64 flags = BPF_RB_NO_WAKEUP;

	if (wakes && shared.wants_waking) {
		shared.wants_waking = 0;
		flags = BPF_RB_FORCE_WAKEUP;
	}
	return ring && bpf_ringbuf_output(ring, record, size, flags) == 0;
}

INLINE void set_header(struct record_header *header, const struct scratch *s, enum record_type type,
		       __u64 time_ns)
{
	header->time_ns = time_ns;
	header->pid = s->pid;
	header->tid = s->tid;
	header->cpu = s->cpu;
	header->type = type;
}

INLINE bool send(struct scratch *s, struct record_header *record, __u64 size, bool is_urgent)
{
	s->unsignalled_bytes += size;
	if (s->unsignalled_bytes > settings.wake_bytes) {
		s->unsignalled_bytes = 0;
		is_urgent = true;
	}
	return ring_write(record, size, is_urgent);
}

/* Sends the first `size` bytes of s->record. */
INLINE bool send_record(struct scratch *s, __u64 size, bool is_urgent)
{
	asm volatile("" : "+r"(size));
	return size <= sizeof(s->record) && send(s, (void *)s->record, size, is_urgent);
}

INLINE bool was_sent(__u64 id)
{
	return shared.sent[id % SENT_SLOTS] == id;
}

/* Only once the ring has taken the record that defines the id. */
INLINE void mark_sent(__u64 id)
{
	shared.sent[id % SENT_SLOTS] = id;
}

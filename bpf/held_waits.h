/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * --sampled: what a switch out found is held in the task's storage, since only the end of a wait
 * says whether it is worth sending. The task iterator sends those that have no end in sight.
 */
#pragma once

#include "bpf/switches.h"

enum held_state {
	HELD_NOTHING,
	HELD_WAIT,
	HELD_CLAIMED, /* the iterator is sending it */
	HELD_SENT,
};

/* Sends the records with which a wait starts, as if it had started at `start_ns`. */
INLINE void send_held_wait(struct scratch *s, struct task_struct *task, struct traced_task *traced,
			   __u64 start_ns)
{
	struct held_wait *held = &traced->held;
	struct current_call *call = &traced->call;
	struct enter_record *entry = (void *)s->record;
	__u64 entry_bytes = bounded(held->entry_bytes, 0xffff);

	call->start_ns = start_ns;
	call->state = entry_bytes ? CALL_DROPPED : CALL_NONE;
	if (entry_bytes && entry_bytes <= sizeof(held->entry) &&
	    !bpf_probe_read_kernel(entry, entry_bytes, held->entry)) {
		entry->start_ns = start_ns;
		set_header(&entry->header, s, RECORD_ENTER, bpf_ktime_get_ns());
		send_record(s, entry_bytes, false);
	}
	send_sample(s, RECORD_SWITCH_OUT, call, held->stack_id,
		    bpf_get_task_stack(task, kernel_frames(s), 8 * KERNEL_MAX_FRAMES, 0),
		    held->task_state);
	call->state = CALL_NONE;
	if (held->futex.address)
		send_futex_note(s, held->futex);
}

/* For the iterator: a wait that has lasted a period is sure to be kept, so it is sent now. */
INLINE void send_long_wait(struct scratch *s, struct task_struct *task, struct traced_task *traced)
{
	struct held_wait *held = &traced->held;

	if ((is_recording() && bpf_ktime_get_ns() - held->since_ns < settings.sample_period_ns) ||
	    __sync_val_compare_and_swap(&held->state, HELD_WAIT, HELD_CLAIMED) != HELD_WAIT)
		return;
	send_held_wait(s, task, traced, held->since_ns);
	/* If it has run meanwhile, its own program has left the wait's end to us. */
	if (__sync_val_compare_and_swap(&held->state, HELD_CLAIMED, HELD_SENT) != HELD_CLAIMED)
		switch_in(traced);
}

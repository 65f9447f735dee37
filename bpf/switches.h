/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The program on the scheduler's switches: where a thread waits, and for how long. */
#pragma once

#include "bpf/lock_owners.h"
#include "bpf/parks.h"
#include "bpf/wakers.h"

INLINE void switch_out(void *context, struct task_struct *task, struct traced_task *traced,
		       __u32 task_state)
{
	struct scratch *s = scratch_for(SCRATCH_SWITCH, traced);
	bool has_entry = ensure_entry(&traced->call);
	__u64 stack = STACK_ID_NONE;
	long kernel_bytes = 0;

	if (!s)
		return;
	if (task_state && traced->go_g0 && watches_goroutines())
		look_at_goroutines(s, space_id(traced));
	/* A call that is not kept, or not yet, costs no walk. */
	if (traced->call.state == CALL_NONE || has_entry) {
		stack = interrupted_stack(s, task, traced, STACK_ID_ONCE_SWITCH);
		kernel_bytes = bpf_get_stack(context, kernel_frames(s), 8 * KERNEL_MAX_FRAMES, 0);
	}
	traced->is_away =
		send_sample(s, RECORD_SWITCH_OUT, &traced->call, stack, kernel_bytes, task_state);
	if (!task_state)
		note_runnable(task, traced);
	else if (traced->is_away)
		send_futex(s, task, NULL);
}

INLINE void switch_in(struct traced_task *traced)
{
	struct switch_in_record record = {
		.header = { .time_ns = bpf_ktime_get_ns(),
			    .pid = traced->pid,
			    .tid = traced->tid,
			    .cpu = bpf_get_smp_processor_id(),
			    .type = RECORD_SWITCH_IN },
		.woken_ns = traced->woken_ns,
		.throttled_ns = take_throttled_ns(traced),
		.waker = traced->waker,
	};

	traced->is_away = false;
	traced->woken_ns = 0;
	if (!ring_write(&record.header, sizeof(record), false))
		count_dropped(DROPPED_SWITCHES);
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *args)
{
	struct task_struct *previous = (void *)args[1];
	struct traced_task *traced = find_traced(previous);

	if (!is_recording())
		return 0;
	if (traced && traced->mode == TASK_TRACED)
		switch_out(args, previous, traced, (bool)args[0] ? 0 : (__u32)args[3]);
	traced = find_traced((void *)args[2]);
	if (!traced || traced->mode != TASK_TRACED || !traced->is_away)
		return 0;
	/* If our program missed its wakeup, a sleep must not pass for a wait for a CPU. */
	if (!traced->woken_ns) {
		traced->woken_ns = ~0ULL;
		traced->waker.kind = WOKEN_BY_UNKNOWN;
		traced->waker.has_record = false;
	}
	switch_in(traced);
	return 0;
}

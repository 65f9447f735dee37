/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What ends a wait. It is noted in the woken task's storage, and sent with its switch in. Nothing
 * clears it at the switch out, because the wakeup can come first.
 */
#pragma once

#include "bpf/interrupts.h"
#include "bpf/samples.h"

/* For how long a cgroup's quota has kept one of its run queues from the CPU, in all. */
INLINE __u64 throttled_total_ns(__u64 queue_address)
{
	struct cfs_rq *queue = (struct cfs_rq *)queue_address;

	if (bpf_core_field_exists(queue->throttled_clock_self_time))
		return BPF_CORE_READ(queue, throttled_clock_self_time);
	if (bpf_core_field_exists(queue->throttled_clock_pelt_time))
		return BPF_CORE_READ(queue, throttled_clock_pelt_time);
	return 0;
}

/* A task starts to wait for a CPU: it was preempted or woken. */
INLINE void note_runnable(struct task_struct *task, struct traced_task *traced)
{
	if (!bpf_core_field_exists(task->se.cfs_rq))
		return;
	traced->run_queue = (__u64)BPF_CORE_READ(task, se.cfs_rq);
	traced->throttled_before_ns = throttled_total_ns(traced->run_queue);
}

/* Since note_runnable(). A stretch that had begun by then counts whole. */
INLINE __u64 take_throttled_ns(struct traced_task *traced)
{
	__u64 queue = traced->run_queue;

	traced->run_queue = 0;
	return queue ? throttled_total_ns(queue) - traced->throttled_before_ns : 0;
}

/* Says with which call and stack the current thread wakes another. */
INLINE bool send_wake(struct task_struct *task, struct traced_task *traced, __u32 woken_tid,
		      bool walks)
{
	/* Both programs run with interrupts off, so they can share a scratch area. */
	struct scratch *s = scratch_for(SCRATCH_SWITCH, traced);
	struct current_call *call = &traced->call;

	if (!s)
		return false;

	struct wake_record record = { .woken_tid = woken_tid };

	/* With the syscall hooks, wakeups outside a call are too rare to pay for another walker. */
	if (ensure_entry(call))
		record.stack_id = STACK_ID_OF_CALL;
	else if (walks)
		record.stack_id = interrupted_stack(s, task, traced, STACK_ID_ONCE_SWITCH);
	/* The verifier refuses one load that serves both kinds of pointer. */
	record.header.number = call->state != CALL_NONE
				       ? call->number
				       : (__s32)opaque(regs_syscall(user_regs(task)));
	record.header.flags = (in_compat_call(task) ? RECORD_COMPAT : 0) |
			      (record.header.number >= 0 ? RECORD_IN_CALL : 0);
	set_header(&record.header, s, RECORD_WAKE, bpf_ktime_get_ns());
	return send(s, &record.header, sizeof(record), false);
}

/* The current task wakes `woken` by its own doing. */
INLINE void blame_current(struct task_struct *current, struct task_struct *woken,
			  struct traced_task *sleeper, bool walks)
{
	struct traced_task *traced = find_traced(current);
	struct waker_note *waker = &sleeper->waker;

	if (traced && (traced->mode == TASK_TRACED || traced->has_ended)) {
		waker->tid = traced->tid;
		waker->has_record = !traced->has_ended && current != woken &&
				    send_wake(current, traced, sleeper->tid, walks);
	} else if (!current->pid) {
		/* The idle task does the work that other CPUs have sent. */
		waker->kind = WOKEN_BY_DEVICE;
	} else if (current->flags & PF_KTHREAD ||
		   (current->flags & PF_IO_WORKER && current->tgid == woken->tgid)) {
		waker->kind = WOKEN_BY_KERNEL_THREAD;
		bpf_core_read(waker->name, sizeof(waker->name), &current->comm);
	} else {
		waker->kind = WOKEN_BY_OUTSIDER;
	}
}

/* `walks` is a constant, so that a program which never walks has no walker to be verified. */
INLINE void note_waker(struct task_struct *woken, struct traced_task *sleeper, bool walks)
{
	struct task_struct *current = bpf_get_current_task_btf();
	struct waker_note *waker = &sleeper->waker;
	struct cpu_state *cpu = this_cpu();

	waker->has_record = false;
	waker->kind = cpu ? running_context(cpu, current) : WOKEN_BY_UNKNOWN;
	if (waker->kind == WOKEN_BY_THREAD)
		blame_current(current, woken, sleeper, walks);
	if (waker->kind == WOKEN_BY_DEVICE && BPF_CORE_READ_BITFIELD_PROBED(woken, in_iowait))
		waker->kind = WOKEN_BY_DISK;
	note_runnable(woken, sleeper);
}

/* It runs in the waker's context, which sched_wakeup may not. */
SEC("tp_btf/sched_waking")
int on_waking(__u64 *args)
{
	struct task_struct *woken = (void *)args[0];
	struct traced_task *sleeper = find_traced(woken);

	if (!sleeper || sleeper->mode != TASK_TRACED || !is_recording())
		return 0;
	sleeper->woken_ns = bpf_ktime_get_ns();
	note_waker(woken, sleeper, false);
	return 0;
}

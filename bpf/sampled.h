/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The programs of --sampled, which hooks no syscall. A timer sample or a switch finds the running
 * call in the task's saved registers. A wait that lasts a period is always kept. Shorter ones are
 * sampled in proportion to their length, and each that is kept stands for a period.
 */
#pragma once

#include "bpf/held_waits.h"

/* A thread that is preempted again and again gets a walk for at most so many in each period. */
#define PREEMPTED_WALKS 4

INLINE __u32 random_point(void)
{
	return 1 + bpf_get_prandom_u32() % (settings.sample_period_ns ?: 1);
}

/*
 * The time that a wait of `ns` stands for; 0 if it is not kept. Short waits are laid end to end,
 * and one random point is taken from each period of that line.
 */
INLINE __u64 weigh(struct wait_sampler *sampler, __u64 ns)
{
	__u64 period_ns = settings.sample_period_ns;

	if (ns >= period_ns)
		return ns;
	if (!sampler->point_ns)
		sampler->point_ns = random_point();

	__u64 end_ns = sampler->passed_ns + ns;
	__u64 weight_ns = sampler->passed_ns < sampler->point_ns && sampler->point_ns <= end_ns
				  ? period_ns
				  : 0;

	if (end_ns >= period_ns) {
		end_ns -= period_ns;
		sampler->point_ns = random_point();
		weight_ns += sampler->point_ns <= end_ns ? period_ns : 0;
	}
	sampler->passed_ns = end_ns;
	return weight_ns;
}

/* Puts the entry of the current task's call into the scratch area's record. */
INLINE void build_running_entry(struct scratch *s, struct task_struct *task,
				struct traced_task *traced, __u64 stack_id)
{
	struct current_call *call = &traced->call;
	struct pt_regs *regs = user_regs(task);

	/* With that flag, what a restart resumes is looked up in the task. */
	begin_call(traced, task, regs, regs_syscall(regs), RECORD_BEFORE_ATTACH);
	call->flags &= ~RECORD_BEFORE_ATTACH;
	name_calls_files(s, call, task);
	begin_entry(s, call, stack_id);
	if (call->plan.flags & PLAN_FETCHES_AT_ENTRY && !(call->plan.flags & PLAN_EXEC))
		add_entry_items(s, call, false);
}

SEC("perf_event")
int on_sampled_timer(struct bpf_perf_event_data *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct traced_task *traced = sampled_task(context, task);
	struct scratch *s = traced ? scratch_for(SCRATCH_SAMPLE, traced) : NULL;
	long kernel_bytes = 0;

	if (!s)
		return 0;

	struct current_call *call = &traced->call;
	__u64 stack = interrupted_stack(s, task, traced, STACK_ID_ONCE_SAMPLE);

	if (!interrupted_user_code(context) && regs_syscall(user_regs(task)) >= 0) {
		struct enter_record *entry = (void *)s->record;

		build_running_entry(s, task, traced, stack);
		set_header(&entry->header, s, RECORD_ENTER, bpf_ktime_get_ns());
		entry->start_ns = call->start_ns =
			entry->header.time_ns - settings.sample_period_ns;
		send_record(s, s->used_bytes, false);
		call->state = CALL_DROPPED;
	}
	if (!interrupted_user_code(context))
		kernel_bytes = bpf_get_stack(context, kernel_frames(s), 8 * KERNEL_MAX_FRAMES, 0);
	send_sample(s, RECORD_SAMPLE, call, stack, kernel_bytes, 0);
	call->state = CALL_NONE;
	return 0;
}

/* In a call, the memo knows the stack. Elsewhere it takes a walk from wherever the thread was. */
INLINE __u64 stack_to_hold(struct scratch *s, struct task_struct *task, struct traced_task *traced,
			   __u32 task_state, __u64 now_ns)
{
	struct held_wait *held = &traced->held;
	struct pt_regs *regs = user_regs(task);

	if (!has_own_stack(task, traced))
		return STACK_ID_NONE;
	if (regs_syscall(regs) >= 0)
		return stack_for_call(s, task, regs, space_id(traced), true);
	if (!task_state && now_ns - held->walked_ns < settings.sample_period_ns / PREEMPTED_WALKS)
		return STACK_ID_NONE;
	held->walked_ns = now_ns;
	return interrupted_stack(s, task, traced, STACK_ID_ONCE_SWITCH);
}

INLINE void hold_wait(struct task_struct *task, struct traced_task *traced, __u32 task_state,
		      __u64 now_ns)
{
	struct scratch *s = scratch_for(SCRATCH_SWITCH, traced);
	struct held_wait *held = &traced->held;

	if (!s)
		return;
	held->stack_id = stack_to_hold(s, task, traced, task_state, now_ns);
	held->since_ns = now_ns;
	held->task_state = task_state;
	held->blocked_ns = 0;
	held->entry_bytes = 0;
	held->futex.address = 0;
	if (!task_state)
		note_runnable(task, traced);
	else
		find_futex(task, NULL, &held->futex);
	if (regs_syscall(user_regs(task)) >= 0) {
		build_running_entry(s, task, traced, held->stack_id);

		__u64 bytes = s->used_bytes;

		/* One with a very long path, or a poll of many descriptors, keeps its arguments. */
		barrier_var(bytes);
		if (bytes > sizeof(held->entry))
			bytes = sizeof(struct enter_record);
		if (!bpf_probe_read_kernel(held->entry, bytes, s->record))
			held->entry_bytes = bytes;
	}
	held->state = HELD_WAIT;
}

/* The time that a wait for a CPU stands for. A preemption without a stack passes its share on. */
INLINE __u64 weigh_runnable(struct held_wait *held, __u64 ns)
{
	if (held->task_state)
		return weigh(&held->woken, ns);
	held->owed_ns += weigh(&held->preempted, ns);
	if (held->stack_id == STACK_ID_NONE && ns < settings.sample_period_ns)
		return 0;
	ns = held->owed_ns;
	held->owed_ns = 0;
	return ns;
}

INLINE void end_wait(struct task_struct *task, struct traced_task *traced, __u64 now_ns)
{
	struct held_wait *held = &traced->held;
	__u32 state = __sync_lock_test_and_set(&held->state, HELD_NOTHING);

	if (traced->is_away || state == HELD_SENT) {
		traced->call.state = CALL_NONE;
		switch_in(traced);
	}
	if (state != HELD_WAIT)
		return;

	/* If our program missed its wakeup, a sleep must not pass for a wait for a CPU. */
	if (held->task_state && !traced->woken_ns) {
		traced->woken_ns = now_ns;
		traced->waker = (struct waker_note){ WOKEN_BY_UNKNOWN };
		held->blocked_ns = weigh(&held->blocked, now_ns - held->since_ns);
	}

	__u64 woken_ns = traced->woken_ns > held->since_ns ? traced->woken_ns : held->since_ns;
	__u64 runnable_ns = weigh_runnable(held, now_ns > woken_ns ? now_ns - woken_ns : 0);
	struct scratch *s =
		held->blocked_ns || runnable_ns ? scratch_for(SCRATCH_SWITCH, traced) : NULL;

	if (!s) {
		traced->run_queue = traced->woken_ns = 0;
		return;
	}
	/* The records tell of a wait that ends now, and is as long as the time that it stands for.
	 */
	traced->woken_ns = held->blocked_ns ? now_ns - runnable_ns : 0;
	send_held_wait(s, task, traced, now_ns - runnable_ns - held->blocked_ns);
	switch_in(traced);
}

SEC("tp_btf/sched_switch")
int on_sampled_switch(__u64 *args)
{
	struct task_struct *previous = (void *)args[1];
	struct task_struct *next = (void *)args[2];
	struct traced_task *traced = find_traced(previous);
	__u64 now_ns = 0;

	if (!is_recording())
		return 0;
	if (traced && traced->mode == TASK_TRACED) {
		now_ns = bpf_ktime_get_ns();
		hold_wait(previous, traced, (bool)args[0] ? 0 : (__u32)args[3], now_ns);
	}
	traced = find_traced(next);
	if (traced && traced->mode == TASK_TRACED)
		end_wait(next, traced, now_ns ?: bpf_ktime_get_ns());
	return 0;
}

/* Only a wait that is kept pays for finding out what ended it. */
SEC("tp_btf/sched_waking")
int on_sampled_waking(__u64 *args)
{
	struct task_struct *woken = (void *)args[0];
	struct traced_task *sleeper = find_traced(woken);

	if (!sleeper || sleeper->mode != TASK_TRACED || !is_recording())
		return 0;

	struct held_wait *held = &sleeper->held;

	sleeper->woken_ns = bpf_ktime_get_ns();
	if (held->state == HELD_WAIT && held->task_state) {
		held->blocked_ns = weigh(&held->blocked, sleeper->woken_ns - held->since_ns);
		if (!held->blocked_ns)
			return 0;
	} else if (!sleeper->is_away && held->state < HELD_CLAIMED) {
		return 0;
	}
	note_waker(woken, sleeper, true);
	return 0;
}

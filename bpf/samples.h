/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The program on the timer, and the record that says where a thread is. */
#pragma once

#include "bpf/tasks.h"

#define TASK_REPORT 0x7f

/* A new thread, and one that is replacing its program, have registers of another stack. */
INLINE bool has_own_stack(struct task_struct *task, struct traced_task *traced)
{
	const struct current_call *call = &traced->call;
	__u16 flags = call->state != CALL_NONE ? call->plan.flags : 0;

	if (settings.lacks_call_hooks) {
		__s32 number = regs_syscall(user_regs(task));

		flags = number >= 0 ? plan_flags_of(number, in_compat_call(task)) : 0;
		if (number != traced->clone_number)
			traced->first_exit = EXIT_OF_REFUSED_CALL;
	}
	return settings.walk != WALK_NEVER && traced->first_exit != EXIT_OF_PARENTS_CLONE &&
	       !(task->flags & PF_EXITING) && !traced->runs_our_code &&
	       !(flags & (PLAN_EXEC | PLAN_SIGRETURN));
}

INLINE __u64 interrupted_stack(struct scratch *s, struct task_struct *task,
			       struct traced_task *traced, __u64 once_id)
{
	if (ensure_entry(&traced->call))
		return STACK_ID_OF_CALL;
	if (!has_own_stack(task, traced))
		return STACK_ID_NONE;
	s->walk.space_id = space_id(traced);
	walk_begin(&s->walk, task, user_regs(task));
	return stack_for_once(s, once_id);
}

/* The record's kernel frames are already in place: `kernel_bytes` of them, or an error. */
INLINE bool send_sample(struct scratch *s, enum record_type type, const struct current_call *call,
			__u64 stack_id, long kernel_bytes, __u32 task_state)
{
	struct sample_record *record = (void *)s->record;
	__u64 bytes = kernel_bytes > 0 ? kernel_bytes : 0;

	record->header.number = call->number;
	record->header.flags = (call->flags & RECORD_COMPAT) |
			       (call->state != CALL_NONE ? RECORD_IN_CALL : 0) |
			       (task_state ? 0 : RECORD_PREEMPTED);
	record->call_start_ns = call->start_ns;
	record->stack_id = stack_id;
	record->task_state = task_state & TASK_REPORT;
	record->kernel_count = bytes / 8;
	set_header(&record->header, s, type, bpf_ktime_get_ns());
	if (send_record(s, sizeof(*record) + bytes, false))
		return true;
	count_dropped(type == RECORD_SAMPLE ? DROPPED_SAMPLES : DROPPED_SWITCHES);
	return false;
}

INLINE __u64 *kernel_frames(struct scratch *s)
{
	return ((struct sample_record *)s->record)->kernel;
}

/* The current task's state, if the timer is to sample it. */
INLINE struct traced_task *sampled_task(struct bpf_perf_event_data *context,
					struct task_struct *task)
{
	struct traced_task *traced = find_traced(task);

	/* A task that was moved into the scope may never make a call. */
	if (scope_is_open() && interrupted_user_code(context))
		traced = settle_scope(task);
	return traced && traced->mode == TASK_TRACED && is_recording() ? traced : NULL;
}

SEC("perf_event")
int on_timer(struct bpf_perf_event_data *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct traced_task *traced = sampled_task(context, task);
	struct scratch *s = traced ? scratch_for(SCRATCH_SAMPLE, traced) : NULL;
	long kernel_bytes = 0;

	if (!s)
		return 0;

	__u64 stack = interrupted_stack(s, task, traced, STACK_ID_ONCE_SAMPLE);

	if (!interrupted_user_code(context))
		kernel_bytes = bpf_get_stack(context, kernel_frames(s), 8 * KERNEL_MAX_FRAMES, 0);
	send_sample(s, RECORD_SAMPLE, &traced->call, stack, kernel_bytes, 0);
	return 0;
}

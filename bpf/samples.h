/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The programs on the timer and on the scheduler: where a thread runs, and where it waits. */
#pragma once

#include "bpf/tasks.h"

#define TASK_REPORT 0x7f

INLINE __u64 interrupted_stack(struct scratch *s, struct task_struct *task,
			       const struct traced_task *traced, __u64 once_id)
{
	const struct current_call *call = &traced->call;

	if (call->state == CALL_SENT)
		return STACK_ID_OF_CALL;
	/* A new thread, and one that is replacing its program, have registers of another stack. */
	if (settings.walk == WALK_NEVER || traced->first_exit == EXIT_OF_PARENTS_CLONE ||
	    task->flags & PF_EXITING ||
	    (call->state != CALL_NONE && call->plan.flags & (PLAN_EXEC | PLAN_SIGRETURN)))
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

SEC("perf_event")
int on_timer(struct bpf_perf_event_data *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct traced_task *traced = find_traced(task);
	long kernel_bytes = 0;

	/* A task that was moved into the scope may never make a call. */
	if (scope_is_open() && interrupted_user_code(context))
		traced = settle_scope(task);
	if (!traced || traced->mode != TASK_TRACED || !is_recording())
		return 0;

	struct scratch *s = scratch_for(SCRATCH_SAMPLE, traced);

	if (!s)
		return 0;

	__u64 stack = interrupted_stack(s, task, traced, STACK_ID_ONCE_SAMPLE);

	if (!interrupted_user_code(context))
		kernel_bytes = bpf_get_stack(context, kernel_frames(s), 8 * KERNEL_MAX_FRAMES, 0);
	send_sample(s, RECORD_SAMPLE, &traced->call, stack, kernel_bytes, 0);
	return 0;
}

INLINE void switch_out(void *context, struct task_struct *task, struct traced_task *traced,
		       __u32 task_state)
{
	struct scratch *s = scratch_for(SCRATCH_SWITCH, traced);
	__u8 state = traced->call.state;
	__u64 stack = STACK_ID_NONE;
	long kernel_bytes = 0;

	if (!s)
		return;
	/* A call that is not kept, or not yet, costs no walk. */
	if (state == CALL_NONE || state == CALL_SENT) {
		stack = interrupted_stack(s, task, traced, STACK_ID_ONCE_SWITCH);
		kernel_bytes = bpf_get_stack(context, kernel_frames(s), 8 * KERNEL_MAX_FRAMES, 0);
	}
	traced->is_away =
		send_sample(s, RECORD_SWITCH_OUT, &traced->call, stack, kernel_bytes, task_state);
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
	if (traced && traced->mode == TASK_TRACED && traced->is_away)
		switch_in(traced);
	return 0;
}

/* The switches alone cannot tell being blocked from waiting for a CPU afterwards. */
SEC("tp_btf/sched_waking")
int on_waking(__u64 *args)
{
	struct traced_task *traced = find_traced((void *)args[0]);

	if (traced)
		traced->woken_ns = bpf_ktime_get_ns();
	return 0;
}

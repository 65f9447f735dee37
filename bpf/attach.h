/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The task iterator. At the start it finds the scope's tasks, and the calls that they are blocked
 * in. At the end it sends the calls that are still held back. It stops no task.
 */
#pragma once

#include "bpf/held_waits.h"

#define ASLEEP (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE)

INLINE struct scratch *iterator_scratch(const struct traced_task *traced)
{
	return scratch_at(settings.cpu_count * SCRATCHES_PER_CPU, bpf_get_smp_processor_id(),
			  traced);
}

#define MAX_ANCESTORS 1024

struct ancestor_search {
	struct task_struct *task;
	bool is_found;
};

static long visit_parent(__u32 index, struct ancestor_search *search)
{
	struct task_struct *child = search->task;
	struct task_struct *parent = BPF_CORE_READ(child, real_parent, group_leader);
	__u32 pid = visible_id((__u64)BPF_CORE_READ(parent, thread_pid));
	__u64 key = TARGET_PROCESS(pid);

	search->task = parent;
	search->is_found = bpf_map_lookup_elem(&targets, &key);
	return stop_if(search->is_found || !pid || pid == settings.own_pid);
}

INLINE bool has_listed_ancestor(struct task_struct *task)
{
	struct ancestor_search search = { task };

	bpf_loop(MAX_ANCESTORS, visit_parent, &search, 0);
	return search.is_found;
}

INLINE enum task_mode wanted_mode(struct task_struct *task, const struct traced_task *traced)
{
	if (scope_is_open())
		return in_scope_cgroup(task) ? TASK_TRACED : TASK_OFF;

	__u64 key = TARGET_THREAD(traced->tid);
	__u32 *mode = bpf_map_lookup_elem(&targets, &key);

	key = TARGET_PROCESS(traced->pid);
	if (!mode)
		mode = bpf_map_lookup_elem(&targets, &key);
	if (mode)
		return *mode;
	return settings.target == TARGET_DESCENDANTS && has_listed_ancestor(task) ? TASK_TRACED
										  : TASK_OFF;
}

struct others_call {
	struct scratch *s;
	struct current_call *call;
	struct task_struct *task;
};

static long fetch_next(__u32 index, struct others_call *fetching)
{
	__u64 slot = bounded(index, 7);

	if (slot < PLAN_ARGS && fetching->task)
		add_entry_item(fetching->s, fetching->call, slot, false, fetching->task);
	return GO_ON;
}

/* `switches` is the task's count from before its registers were read. */
INLINE bool has_run_since(struct task_struct *task, __u64 switches)
{
	return !task->__state || task->nvcsw != switches;
}

/* The two halves of send_others_entry() are apart, so that their stack frames do not add up. */
static __noinline __u64 others_call_stack(struct scratch *s, struct task_struct *task,
					  __u64 switches)
{
	__u64 stack = stack_of_other(s, task, STACK_ID_ONCE_CALL);

	/* If it has run meanwhile, the copy may mix two stacks. */
	return stack != STACK_ID_NONE && has_run_since(task, switches) ? STACK_ID_GONE : stack;
}

static __noinline bool finish_others_entry(struct scratch *s, struct current_call *call,
					   struct task_struct *task, __u64 stack)
{
	struct others_call fetching = { s, call, task };

	begin_entry(s, call, stack);
	bpf_loop(PLAN_ARGS, fetch_next, &fetching, 0);
	add_listed_files(s, task);
	return finish_entry(s, call, true);
}

INLINE bool send_others_entry(struct scratch *s, struct current_call *call,
			      struct task_struct *task, __u64 switches)
{
	return finish_others_entry(s, call, task, others_call_stack(s, task, switches));
}

/* Records a task that is off the CPU and not runnable as if it had just become so. */
INLINE void adopt_sleeper(struct scratch *s, struct task_struct *task, struct traced_task *traced,
			  __u64 switches)
{
	struct current_call *call = &traced->call;
	struct pt_regs *regs = user_regs(task);
	__u32 task_state = task->__state;
	__u64 stack = STACK_ID_NONE;

	if (!task_state)
		return;
	if (task_state & ASLEEP && sleeps_in_call(regs)) {
		call->start_ns = bpf_ktime_get_ns();
		call->state = CALL_DROPPED;
		if (begin_call(traced, task, regs, regs_syscall(regs), RECORD_BEFORE_ATTACH)) {
			name_calls_files(s, call, task);
			if (holds_calls())
				call->state = CALL_HELD;
			else if (send_others_entry(s, call, task, switches))
				call->state = CALL_SENT;
		}
		stack = call->state == CALL_SENT ? STACK_ID_OF_CALL : STACK_ID_NONE;
	} else if (settings.follows_switches) {
		stack = stack_of_other(s, task, STACK_ID_ONCE_SWITCH);
	}
	if (settings.follows_switches)
		traced->is_away = send_sample(
			s, RECORD_SWITCH_OUT, call, stack,
			bpf_get_task_stack(task, kernel_frames(s), 8 * KERNEL_MAX_FRAMES, 0),
			task_state);
	if (traced->is_away)
		send_futex(s, task, task);
}

/* The state is built aside, so that the task's own programs see it only after its records. */
static struct traced_task adopted;

INLINE void adopt(struct task_struct *task)
{
	__builtin_memset(&adopted, 0, sizeof(adopted));
	if (!identify(task, &adopted))
		return;
	adopted.first_exit = EXIT_OF_EARLIER_CALL;
	adopted.candidate_id = candidate_id_of(task);
	adopted.mode = wanted_mode(task, &adopted);

	struct scratch *s = iterator_scratch(&adopted);

	if (!s || adopted.mode == TASK_OFF)
		return;
	if (adopted.mode == TASK_TRACED)
		announce(RECORD_JOIN, task, &adopted);

	__u64 switches = task->nvcsw;

	if (adopted.mode == TASK_TRACED)
		adopt_sleeper(s, task, &adopted, switches);
	/* In an open scope, the task may have woken and joined by itself meanwhile. */
	if (find_traced(task)) {
		abandon_call(&adopted.call);
		return;
	}
	/*
	 * The task's hooks do nothing until it has its storage. If it ran before that, it may have
	 * ended the call and begun another of the same syscall, whose exit must not be paired with
	 * our entry. So the call counts as lost unless the task still sleeps afterwards.
	 */
	adopted.call.is_unconfirmed = true;

	struct traced_task *traced =
		bpf_task_storage_get(&traced_tasks, task, &adopted, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!traced)
		count_dropped(DROPPED_THREADS);
	else if (!has_run_since(task, switches))
		traced->call.is_unconfirmed = false;
}

SEC("iter.s/task")
int visit_task(struct bpf_iter__task *context)
{
	struct task_struct *task = context->task;

	if (!task)
		return 0;

	struct traced_task *traced = find_traced(task);

	if (!traced && is_recording()) {
		adopt(task);
	} else if (traced && settings.lacks_call_hooks && traced->mode == TASK_TRACED) {
		struct scratch *s = iterator_scratch(traced);

		if (s)
			send_long_wait(s, task, traced);
	} else if (traced && shared.phase == PHASE_ENDED && traced->mode == TASK_TRACED &&
		   keeps_unfinished(&traced->call)) {
		struct scratch *s = iterator_scratch(traced);

		if (s)
			send_others_entry(s, &traced->call, task, task->nvcsw);
	}
	/* A byte for each task lets the recorder set the pace, and empty the rings in between. */
	bpf_seq_write(context->meta->seq, &adopted.mode, 1);
	return 0;
}

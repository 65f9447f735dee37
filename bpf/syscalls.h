/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The programs on sys_enter and sys_exit. */
#pragma once

#include "bpf/aio.h"
#include "bpf/code_changes.h"
#include "bpf/parks.h"
#include "bpf/sums.h"
#include "bpf/tasks.h"

/* A summary walks at the exit, except where the stack will not be there any more. */
INLINE bool is_held(const struct current_call *call)
{
	return filters_at_exit() ||
	       (settings.summary &&
		!(call->plan.flags & (PLAN_EXEC | PLAN_SIGRETURN | PLAN_NO_RETURN)));
}

SEC("tp_btf/sys_enter")
int on_enter(__u64 *args)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct traced_task *traced = settle_scope(task);

	if (!traced || traced->mode < TASK_ARMED || !is_recording())
		return 0;

	struct pt_regs *regs = (void *)args[0];
	struct current_call *call = &traced->call;

	if (call->state != CALL_NONE) {
		note_new_code(traced, 0);
		abandon_call(call);
	}
	traced->first_exit = EXIT_OF_REFUSED_CALL;

	bool is_kept = begin_call(traced, task, regs, args[1], 0);

	if (traced->mode == TASK_ARMED) {
		if (!(call->plan.flags & PLAN_EXEC))
			return 0;
		join_scope();
		is_kept = traced->mode == TASK_TRACED && !(call->plan.flags & PLAN_DROPPED);
	}

	struct scratch *s = is_kept ? scratch_for(SCRATCH_ENTER, traced) : NULL;

	if (!s) {
		call->start_ns = bpf_ktime_get_ns();
		call->state = CALL_DROPPED;
		return 0;
	}
	name_calls_files(s, call, task);
	if (is_held(call)) {
		call->start_ns = bpf_ktime_get_ns();
		call->state = CALL_HELD;
	} else {
		__u64 stack =
			traced->runs_our_code
				? STACK_ID_NONE
				: stack_for_call(s, task, regs, space_id(traced), !holds_calls());

		if (s->walk.goroutine == MAIN_GOROUTINE && watches_goroutines())
			watch_goroutine(s, s->walk.g, true);
		build_entry(s, call, stack, false);
		if (!defer_entry(s, call))
			call->state = finish_entry(s, call, false) ? CALL_SENT : CALL_DROPPED;
	}
	if (call->plan.flags & PLAN_AIO)
		aio_call_starts(s, traced);
	return 0;
}

/* Makes up for the entry that an exit lacks. False if the exit is not this task's own call. */
INLINE bool begin_at_exit(struct traced_task *traced, struct task_struct *task,
			  struct pt_regs *regs)
{
	struct current_call *call = &traced->call;
	__u8 first_exit = traced->first_exit;

	traced->first_exit = EXIT_OF_REFUSED_CALL;
	if (first_exit == EXIT_OF_PARENTS_CLONE || regs_syscall(regs) < 0)
		return false;
	call->state = CALL_DROPPED;
	if (!begin_call(traced, task, regs, regs_syscall(regs),
			first_exit == EXIT_OF_EARLIER_CALL ? RECORD_BEFORE_ATTACH
							   : RECORD_SEEN_AT_EXIT))
		return true;

	struct scratch *s = scratch_for(SCRATCH_EXIT, traced);

	if (s) {
		name_calls_files(s, call, task);
		call->start_ns = bpf_ktime_get_ns();
		call->state = CALL_HELD;
	}
	return true;
}

/* Sends the entry of a held call, unless it is filtered out or summed. */
INLINE bool release_call(struct scratch *s, struct traced_task *traced, __s64 ret, __u64 end_ns)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct current_call *call = &traced->call;
	__u64 duration_ns = end_ns - call->start_ns;
	bool failed = has_failed(call, ret);

	if ((settings.failed_only && !failed) || duration_ns < settings.slower_than_ns)
		return false;
	/* Any other call leaves the stack as it found it. */
	if (call->plan.flags & PLAN_SIGRETURN || (call->plan.flags & PLAN_EXEC && !ret))
		return send_bare_entry(s, call);

	__u64 stack = traced->runs_our_code ? STACK_ID_NONE
					    : stack_for_call(s, task, user_regs(task),
							     space_id(traced), holds_calls());

	if (!settings.summary) {
		build_entry(s, call, stack, true);
		return finish_entry(s, call, true);
	}
	if (!add_to_sum(sum_key(stack, call->number, call->flags & RECORD_COMPAT), duration_ns,
			failed))
		send_whole_call(s, call, stack, duration_ns, failed);
	return false;
}

SEC("tp_btf/sys_exit")
int on_exit(__u64 *args)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct traced_task *traced = find_traced(task);

	if (!traced || traced->mode < TASK_MUTED || !is_recording())
		return 0;

	struct pt_regs *regs = (void *)args[0];
	__u64 result = args[1]; /* read once: a pointer into the context must not be kept */
	struct current_call *call = &traced->call;
	__s32 number = regs_syscall(regs);

	/* sigreturn leaves with -1, and an exec with the number of its new program's ABI. */
	if ((number != call->number && number != -1 && !(call->plan.flags & PLAN_EXEC) &&
	     !(call->flags & (RECORD_RESUMED | RECORD_BY_SOCKETCALL))) ||
	    call->is_unconfirmed) {
		note_new_code(traced, 0);
		abandon_call(call);
	}
	if (call->state == CALL_NONE && !begin_at_exit(traced, task, regs))
		return 0;
	note_new_code(traced, result);
	if (call->plan.flags & PLAN_NEW_ROOT && traced->mode == TASK_TRACED)
		announce_new_root(traced);
	if (call->plan.flags & PLAN_AIO)
		aio_call_ends(traced, result);

	__u8 state = call->state;
	struct scratch *s = state == CALL_DROPPED ? NULL : scratch_for(SCRATCH_EXIT, traced);
	__u64 entry_bytes = 0;

	if (settings.defers_entries && s && state == CALL_DEFERRED) {
		entry_bytes = take_deferred_entry(s, call);
		state = call->entry == ENTRY_LOST ? CALL_DROPPED : CALL_SENT;
	}
	call->state = CALL_NONE;
	if (!s || state == CALL_DROPPED)
		return 0;

	__u64 end_ns = bpf_ktime_get_ns();
	__s64 ret = call->flags & RECORD_COMPAT && has_failed(call, (__s32)result) ? (__s32)result
										   : (__s64)result;

	if (traced->go_g0 && watches_goroutines() &&
	    (ret == -EAGAIN || (number == READ_SYSCALL && ret > 0)))
		watch_goroutine(s, regs_g(regs), ret > 0);
	if (state == CALL_SENT || release_call(s, traced, ret, end_ns))
		send_exit(s, call, ret, end_ns, entry_bytes, state != CALL_SENT);
	return 0;
}

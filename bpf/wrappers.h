/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* restart_syscall and i386's socketcall are recorded as the call that they stand for. */
#pragma once

#include "bpf/arch.h"

#define NOT_WRAPPED (-1)
#define MAX_FIXED_CLOCK 15

INLINE __u64 plan_of(__u32 number, bool is_compat)
{
	__u64 row = bounded(number, 0xffffffff);

	if (row > PLAN_NUMBERS)
		row = PLAN_NUMBERS;
	return *(const volatile __u64 *)&settings.plans[bounded(is_compat, 1)][row];
}

INLINE __u16 plan_flags_of(__u32 number, bool is_compat)
{
	union {
		__u64 word;
		struct plan plan;
	} copy = { plan_of(number, is_compat) };

	return copy.plan.flags;
}

/*
 * For a task that was in restart_syscall before we attached. The kernel has noted some arguments in
 * a union, and the registers still hold them. Where poll has a boolean, futex has larger flags.
 */
INLINE enum resumable find_resumable(struct task_struct *task, const __u64 *args)
{
	if ((__u64)BPF_CORE_READ(task, restart_block.poll.ufds) == args[0] &&
	    BPF_CORE_READ(task, restart_block.poll.nfds) == (int)args[1] &&
	    BPF_CORE_READ(task, restart_block.poll.has_timeout) <= 1)
		return RESUMES_POLL;
	if ((__u64)BPF_CORE_READ(task, restart_block.futex.uaddr) == args[0] &&
	    BPF_CORE_READ(task, restart_block.futex.val) == (__u32)args[2])
		return RESUMES_FUTEX;
	/* A relative sleep on the real-time clock is moved to the monotonic one. */
	return args[0] <= MAX_FIXED_CLOCK ||
			       BPF_CORE_READ(task, restart_block.nanosleep.clockid) == (int)args[0]
		       ? RESUMES_CLOCK_NANOSLEEP
		       : RESUMES_NANOSLEEP;
}

/*
 * `call` has the new arguments, and still the number of the call before. The kernel restarts a call
 * with its registers as they were, and only if no handler ran in between.
 */
INLINE __s32 resumed_number(const struct current_call *call, struct task_struct *task,
			    bool has_same_args)
{
	const volatile __s16 *numbers =
		settings.wrapped.resumable[bounded(call->flags, RECORD_COMPAT)];

	if (!call->start_ns || call->flags & RECORD_BEFORE_ATTACH)
		return numbers[bounded(find_resumable(task, call->args), RESUMABLES - 1)];

	__u16 before = plan_flags_of(call->number, call->flags & RECORD_COMPAT);

	return has_same_args && before & PLAN_RESUMABLE ? call->number : NOT_WRAPPED;
}

/* Puts the arguments that lie in memory in the place of socketcall's own. */
GLOBAL int unpack_socketcall(struct current_call *call)
{
	__u32 words[PLAN_ARGS] = {};

	if (!call)
		return NOT_WRAPPED;

	__u64 index = call->args[0];

	barrier_var(index);
	if (index >= SOCKET_CALLS)
		return NOT_WRAPPED;

	__u64 count = settings.wrapped.socket_calls[index].arg_count;

	if (!count || count > PLAN_ARGS ||
	    bpf_probe_read_user(words, count * sizeof(*words), (void *)call->args[1]))
		return NOT_WRAPPED;
	for (int i = 0; i < PLAN_ARGS; i++)
		call->args[i] = words[i];
	return settings.wrapped.socket_calls[index].number;
}

/* `call` has the wrapper's plan. It keeps that if there is no call inside that we can read. */
INLINE __s32 unwrap_call(struct current_call *call, __s32 number, struct task_struct *task,
			 bool has_same_args)
{
	bool is_compat = call->flags & RECORD_COMPAT;
	bool is_socketcall = is_compat && number == settings.wrapped.socketcall;
	__u16 outer = call->plan.flags & PLAN_DROPPED;
	__s32 inner = NOT_WRAPPED;

	if (!is_socketcall)
		inner = resumed_number(call, task, has_same_args);
	else if (task == bpf_get_current_task_btf())
		inner = unpack_socketcall(call);
	if (inner < 0)
		return number;
	*(__u64 *)&call->plan = plan_of(inner, is_compat);
	call->flags |= is_socketcall ? RECORD_BY_SOCKETCALL : RECORD_RESUMED;
	if (settings.wrapped.needs_both_kept)
		call->plan.flags |= outer;
	else
		call->plan.flags &= ~PLAN_DROPPED | outer;
	return inner;
}

/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The programs on signals. They need no syscall hook. Both run with interrupts off, as the
 * scheduler's do, and so share their scratch area.
 */
#pragma once

#include "bpf/samples.h"

#define SI_USER 0
#define SI_QUEUE (-1)
#define SI_TKILL (-6)
#define SIG_DFL 0
#define SIG_IGN 1
/* In place of a pointer to a siginfo: */
#define SEND_SIG_NOINFO 0 /* from the current task */
#define SEND_SIG_PRIV 1	  /* from the kernel */
/* What became of a signal that was sent: */
#define TRACE_SIGNAL_IGNORED 1
#define TRACE_SIGNAL_ALREADY_PENDING 2
#define TRACE_SIGNAL_OVERFLOW_FAIL 3

#define SIGNAL_BIT(signal) (1ULL << ((signal)-1))
/* SIGCHLD, SIGCONT, SIGURG and SIGWINCH; SIGSTOP, SIGTSTP, SIGTTIN and SIGTTOU. */
#define IGNORED_BY_DEFAULT (SIGNAL_BIT(17) | SIGNAL_BIT(18) | SIGNAL_BIT(23) | SIGNAL_BIT(28))
#define STOPPING (SIGNAL_BIT(19) | SIGNAL_BIT(20) | SIGNAL_BIT(21) | SIGNAL_BIT(22))

/* `from` is a struct kernel_siginfo, or one of the two special values. */
INLINE void read_info(struct signal_info *info, __u32 signal, const void *from)
{
	if (!bpf_probe_read_kernel(info, sizeof(*info), from))
		return;
	info->number = signal;
	info->code = from ? SI_KERNEL : SI_USER;
}

/* In the scratch area, which a walk of the stack overwrites. */
INLINE struct signal_record *begin_signal_record(struct scratch *s, enum signal_step step,
						 __u64 stack_id, __u32 signal, const void *info)
{
	struct signal_record *record = (void *)s->record;

	__builtin_memset(record, 0, sizeof(*record));
	record->step = step;
	record->stack_id = stack_id;
	read_info(&record->info, signal, info);
	return record;
}

INLINE bool is_sent_by_current(const void *info)
{
	__s32 code = info ? SI_KERNEL : SI_USER;

	if ((__u64)info > SEND_SIG_PRIV)
		bpf_probe_read_kernel(&code, sizeof(code), &((struct signal_info *)info)->code);
	return code == SI_USER || code == SI_TKILL || code == SI_QUEUE;
}

/* `record` names the sender. `own` is the current task, if it is traced. */
INLINE void note_signal(const struct signal_record *record, struct task_struct *target,
			const struct traced_task *receiver, const struct traced_task *own)
{
	struct signal_note *note = note_slot(receiver->pid, record->info.number);

	note->pid = receiver->pid;
	note->sender_pid = record->other_pid;
	note->sender_tid = record->other_tid;
	note->info = record->info;
	note->witness_tid = receiver->mode == TASK_TRACED ? receiver->tid : 0;
	if (record->info.number == SIGKILL && record->info.code == SI_KERNEL) {
		note->memory_limit_bytes = reached_memory_limit(target);
		/* The thread whose allocation failed has the stack that matters. */
		if (own && own->pid == receiver->pid)
			note->witness_tid = own->tid;
	}
}

INLINE int take_sent_signal(__u64 *args, bool walks)
{
	struct task_struct *target = (void *)args[2];
	struct traced_task *receiver = find_traced(target);
	const void *info = (void *)args[1];
	__u32 result = args[4];

	if (!receiver || receiver->mode < TASK_MUTED || !is_recording() ||
	    result == TRACE_SIGNAL_ALREADY_PENDING || result == TRACE_SIGNAL_OVERFLOW_FAIL)
		return 0;

	struct task_struct *current = bpf_get_current_task_btf();
	struct traced_task *own = find_traced(current);

	if (own && own->mode != TASK_TRACED)
		own = NULL;

	/* Otherwise the current task is a bystander, or has only caused it. */
	bool is_sender = is_sent_by_current(info);
	struct scratch *s = scratch_for(SCRATCH_SWITCH, own ? own : receiver);
	__u64 stack_id = STACK_ID_NONE;

	if (!s)
		return 0;
	if (is_sender && own && (walks || ensure_entry(&own->call)))
		stack_id = walks ? interrupted_stack(s, current, own, STACK_ID_ONCE_SWITCH)
				 : STACK_ID_OF_CALL;

	struct signal_record *record =
		begin_signal_record(s, SIGNAL_STEP_SENT, stack_id, args[0], info);
	__u32 sender_pid =
		is_sender ? visible_id((__u64)BPF_CORE_READ(current, group_leader, thread_pid)) : 0;

	if (!info) {
		/* As the kernel will fill them in, but for namespaces. */
		record->info.fields[0] = sender_pid;
		record->info.fields[1] = bpf_get_current_uid_gid();
	}
	if (is_sender && own) {
		record->other_pid = receiver->pid;
		record->other_tid = receiver->tid;
		send_signal_record(record, own);
	}
	record->other_pid = sender_pid;
	record->other_tid = is_sender && own ? own->tid : 0;
	if (result != TRACE_SIGNAL_IGNORED) {
		note_signal(record, target, receiver, own);
	} else if (receiver->mode == TASK_TRACED) {
		record->step = SIGNAL_STEP_IGNORED;
		record->stack_id = STACK_ID_NONE;
		send_signal_record(record, receiver);
	}
	return 0;
}

/* The recorder loads one of these. Where every call is sent, the sender's stack is its call's. */

SEC("tp_btf/signal_generate")
int on_signal_sent(__u64 *args)
{
	return take_sent_signal(args, false);
}

SEC("tp_btf/signal_generate")
int on_signal_sent_walking(__u64 *args)
{
	return take_sent_signal(args, true);
}

/*
 * A signal that kills without a core dump arrives as SIGKILL, at every thread. So do exit_group and
 * exec at the other threads. Returns the note of the true signal, for one thread of the process.
 */
INLINE struct signal_note *claim_death(struct task_struct *task, const struct traced_task *traced)
{
	struct signal_struct *group = task->signal;
	struct signal_note *note = find_note(traced->pid, BPF_CORE_READ(group, group_exit_code));

	if (!(group->flags & SIGNAL_GROUP_EXIT) || !note ||
	    (note->witness_tid && note->witness_tid != traced->tid))
		return NULL;
	return note;
}

INLINE enum signal_step step_of(__u32 signal, const void *action)
{
	__u64 handler = SIG_DFL;
	__u64 bit = SIGNAL_BIT(signal & 63 ?: 64);

	bpf_probe_read_kernel(&handler, sizeof(handler), action);
	if (handler > SIG_IGN)
		return SIGNAL_STEP_HANDLED;
	if (handler == SIG_IGN || bit & IGNORED_BY_DEFAULT)
		return SIGNAL_STEP_IGNORED;
	return bit & STOPPING ? SIGNAL_STEP_STOPPED : SIGNAL_STEP_FATAL;
}

/* The registers are still those of the interrupted code. */
INLINE __u64 stack_at_signal(struct scratch *s, struct task_struct *task,
			     const struct traced_task *traced)
{
	s->walk.space_id = space_id(traced);
	walk_begin(&s->walk, task, user_regs(task));
	return stack_for_once(s, STACK_ID_ONCE_SWITCH);
}

SEC("tp_btf/signal_deliver")
int on_signal_delivered(__u64 *args)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct traced_task *traced = find_traced(task);

	if (!traced || traced->mode != TASK_TRACED || !is_recording())
		return 0;

	__u32 signal = args[0];
	enum signal_step step = step_of(signal, (void *)args[2]);
	struct signal_note *note =
		signal == SIGKILL ? claim_death(task, traced) : find_note(traced->pid, signal);
	struct scratch *s = scratch_for(SCRATCH_SWITCH, traced);
	__u64 stack_id = STACK_ID_NONE;

	if (!s || (signal == SIGKILL && !note))
		return 0;
	if (settings.walk != WALK_NEVER ||
	    (settings.keeps_fatal_stacks && step == SIGNAL_STEP_FATAL))
		stack_id = stack_at_signal(s, task, traced);

	struct signal_record *record =
		begin_signal_record(s, step, stack_id, signal, (void *)args[1]);

	if (note && signal == SIGKILL)
		record->info = note->info;
	if (note && step == SIGNAL_STEP_FATAL)
		note->witness_tid = ~0U;
	/* Real-time signals queue up, and the note is of the last. */
	if (note && note->info.code == record->info.code &&
	    (!record->info.fields[0] || note->info.fields[0] == record->info.fields[0])) {
		record->other_pid = note->sender_pid;
		record->other_tid = note->sender_tid;
	}
	send_signal_record(record, traced);
	return 0;
}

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

INLINE bool is_from_process(__s32 code)
{
	return code == SI_USER || code == SI_TKILL || code == SI_QUEUE;
}

/* `from` is a struct kernel_siginfo, or one of the two special values. */
INLINE void read_info(struct signal_info *info, __u32 signal, const void *from)
{
	if (!bpf_probe_read_kernel(info, sizeof(*info), from))
		return;
	info->number = signal;
	info->code = from ? SI_KERNEL : SI_USER;
}

/* Whether a call's stack may be missing from the stream. Otherwise no walker needs verifying. */
INLINE bool may_lack_call(void)
{
	return settings.filters_names || holds_calls() || settings.lacks_call_hooks;
}

INLINE void send_senders_stack(struct task_struct *current, struct traced_task *sender,
			       struct signal_record *record)
{
	struct scratch *s = scratch_for(SCRATCH_SWITCH, sender);

	if (sender->call.state == CALL_SENT)
		record->stack_id = STACK_ID_OF_CALL;
	else if (s && may_lack_call())
		record->stack_id = interrupted_stack(s, current, sender, STACK_ID_ONCE_SWITCH);
	record->step = SIGNAL_STEP_SENT;
	send_signal_record(record, sender);
}

SEC("tp_btf/signal_generate")
int on_signal_sent(__u64 *args)
{
	struct task_struct *target = (void *)args[2];
	struct traced_task *receiver = find_traced(target);
	__u32 signal = args[0], result = args[4];

	if (!receiver || receiver->mode < TASK_MUTED || !is_recording() ||
	    result == TRACE_SIGNAL_ALREADY_PENDING || result == TRACE_SIGNAL_OVERFLOW_FAIL)
		return 0;

	struct task_struct *current = bpf_get_current_task_btf();
	struct traced_task *sender = find_traced(current);
	bool is_own = sender && sender->mode == TASK_TRACED;
	struct signal_record record = { .other_pid = receiver->pid, .other_tid = receiver->tid };
	__u32 sender_pid = 0, sender_tid = 0;

	read_info(&record.info, signal, (void *)args[1]);
	/* For any other code the current task is a bystander. */
	if (is_from_process(record.info.code)) {
		sender_pid = visible_id((__u64)BPF_CORE_READ(current, group_leader, thread_pid));
		if (!args[1]) {
			/* As the kernel will fill them in, but for namespaces. */
			record.info.fields[0] = sender_pid;
			record.info.fields[1] = bpf_get_current_uid_gid();
		}
		if (is_own && sender) {
			sender_tid = sender->tid;
			send_senders_stack(current, sender, &record);
		}
	}
	if (result == TRACE_SIGNAL_IGNORED) {
		record.step = SIGNAL_STEP_IGNORED;
		record.stack_id = STACK_ID_NONE;
		record.other_pid = sender_pid;
		record.other_tid = sender_tid;
		if (receiver->mode == TASK_TRACED)
			send_signal_record(&record, receiver);
		return 0;
	}

	struct signal_note *note = note_slot(receiver->pid, signal);

	note->pid = receiver->pid;
	note->sender_pid = sender_pid;
	note->sender_tid = sender_tid;
	note->info = record.info;
	note->witness_tid = receiver->mode == TASK_TRACED ? receiver->tid : 0;
	if (signal == SIGKILL && record.info.code == SI_KERNEL) {
		note->memory_limit_bytes = reached_memory_limit(target);
		/* The thread whose allocation failed has the stack that matters. */
		if (is_own && sender && sender->pid == receiver->pid)
			note->witness_tid = sender->tid;
	}
	return 0;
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
	note->witness_tid = ~0U;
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
GLOBAL __u64 stack_at_signal(struct scratch *s, const struct traced_task *traced)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!s || !traced)
		return STACK_ID_NONE;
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
	struct signal_record record = { .step = SIGNAL_STEP_FATAL };
	struct signal_note *note;

	if (signal == SIGKILL) {
		note = claim_death(task, traced);
		if (!note)
			return 0;
		record.info = note->info;
	} else {
		read_info(&record.info, signal, (void *)args[1]);
		record.step = step_of(signal, (void *)args[2]);
		note = find_note(traced->pid, signal);
		if (note && record.step == SIGNAL_STEP_FATAL)
			note->witness_tid = ~0U;
	}
	/* Real-time signals queue up, and the note is of the last. */
	if (note && note->info.code == record.info.code &&
	    (!record.info.fields[0] || note->info.fields[0] == record.info.fields[0])) {
		record.other_pid = note->sender_pid;
		record.other_tid = note->sender_tid;
	}

	struct scratch *s = scratch_for(SCRATCH_SWITCH, traced);

	if (settings.walk != WALK_NEVER ||
	    (settings.keeps_fatal_stacks && record.step == SIGNAL_STEP_FATAL))
		record.stack_id = stack_at_signal(s, traced);
	send_signal_record(&record, traced);
	return 0;
}

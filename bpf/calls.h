/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* A task's current call, and its two records. */
#pragma once

#include "bpf/deferral.h"
#include "bpf/items.h"
#include "bpf/scope.h"
#include "bpf/wrappers.h"

#define MAX_ERRNO 4095

/* Whether a call's result or duration decides if it is kept. */
INLINE bool filters_at_exit(void)
{
	return settings.failed_only || settings.slower_than_ns;
}

INLINE bool holds_calls(void)
{
	return filters_at_exit() || settings.summary;
}

/* -512, -513, -514 and -516 are interruptions, and sigreturn's result is any register value. */
INLINE bool has_failed(const struct current_call *call, __s64 ret)
{
	bool restarts = ret <= -512 && ret >= -516 && ret != -515;

	return ret < 0 && ret >= -MAX_ERRNO && !restarts && !(call->plan.flags & PLAN_SIGRETURN);
}

/* Notes a call, as CALL_DROPPED. Returns whether it may yet be kept. */
INLINE bool begin_call(struct traced_task *traced, struct task_struct *task, struct pt_regs *regs,
		       __u32 number, __u8 flags)
{
	struct current_call *call = &traced->call;
	bool is_compat = in_compat_call(task);
	__u64 former_args = call->args[0] ^ call->args[1];

	*(__u64 *)&call->plan = plan_of(number, is_compat);
	call->flags = flags | (is_compat ? RECORD_COMPAT : 0);
	call->unread_args = 0;
	call->is_unconfirmed = false;
	read_args(regs, is_compat, call->args);
	if (call->plan.flags & PLAN_WRAPS)
		number = unwrap_call(call, number, task,
				     former_args == (call->args[0] ^ call->args[1]));
	call->number = number;
	return traced->mode == TASK_TRACED && !(call->plan.flags & PLAN_DROPPED);
}

INLINE void name_calls_files(struct scratch *s, struct current_call *call, struct task_struct *task)
{
	struct file_table table;

	if (call->plan.flags & PLAN_FETCHES_FILES) {
		open_file_table(s, task, &table);
		name_files(s, call, &table);
	}
}

INLINE void begin_entry(struct scratch *s, const struct current_call *call, __u64 stack_id)
{
	struct enter_record *record = (void *)s->record;

	record->header.number = call->number;
	record->header.flags = call->flags;
	record->stack_id = stack_id;
	record->goroutine =
		stack_id == STACK_ID_NONE || stack_id == STACK_ID_GONE ? 0 : s->walk.goroutine;
	__builtin_memcpy(record->args, call->args, sizeof(record->args));
	s->used_bytes = sizeof(*record);
}

/* A call that is not late starts now, after all our own work on it. */
INLINE bool finish_entry(struct scratch *s, struct current_call *call, bool is_late)
{
	struct enter_record *record = (void *)s->record;
	__u64 now_ns = bpf_ktime_get_ns();

	if (!is_late)
		call->start_ns = now_ns;
	record->start_ns = call->start_ns;
	set_header(&record->header, s, RECORD_ENTER, now_ns);
	if (send_record(s, s->used_bytes, false))
		return true;
	count_dropped(DROPPED_CALLS);
	return false;
}

INLINE void build_entry(struct scratch *s, struct current_call *call, __u64 stack_id, bool is_late)
{
	begin_entry(s, call, stack_id);
	if (call->plan.flags & PLAN_FETCHES_AT_ENTRY)
		add_entry_items(s, call, is_late);
}

/* For a call whose memory is gone, or is another program's by now. */
INLINE bool send_bare_entry(struct scratch *s, struct current_call *call)
{
	begin_entry(s, call, settings.walk == WALK_NEVER ? STACK_ID_NONE : STACK_ID_GONE);
	return finish_entry(s, call, true);
}

/*
 * The record may start with `entry_bytes` of a deferred entry. An entry that was sent late has a
 * later time than `end_ns`, and the exit must follow it.
 */
INLINE void send_exit(struct scratch *s, struct current_call *call, __s64 ret, __u64 end_ns,
		      __u64 entry_bytes, bool is_late)
{
	struct enter_record *entry = (void *)s->record;
	struct exit_record *record =
		(void *)s->record + bounded(entry_bytes, 2 * MAX_DEFERRED_BYTES - 8);

	s->used_bytes = entry_bytes + sizeof(*record);
	if (call->plan.flags & PLAN_FETCHES_AT_EXIT || call->unread_args)
		add_exit_items(s, call, ret);
	record->header.number = call->number;
	record->header.flags = call->flags;
	record->ret = ret;
	record->end_ns = end_ns;
	set_header(&record->header, s, RECORD_EXIT, is_late ? bpf_ktime_get_ns() : end_ns);
	if (entry_bytes) {
		entry->header.type = RECORD_ENTER_AND_EXIT;
		entry->exit_offset = entry_bytes;
	}
	if (!send_record(s, s->used_bytes, false))
		count_dropped(entry_bytes ? DROPPED_CALLS : DROPPED_EXITS);
}

/* Whether a held call that will not be seen to finish is kept all the same. */
INLINE bool keeps_unfinished(const struct current_call *call)
{
	return call->state == CALL_HELD && !settings.failed_only &&
	       bpf_ktime_get_ns() - call->start_ns >= settings.slower_than_ns;
}

/* The kernel skipped our exit program, so the call must never be paired with a later exit. */
INLINE void abandon_call(struct current_call *call)
{
	bool is_deferred = call->state == CALL_DEFERRED;

	if (call->state == CALL_SENT || (is_deferred && call->entry == ENTRY_SENT))
		count_dropped(DROPPED_EXITS);
	else if (call->state == CALL_HELD || (is_deferred && call->entry == ENTRY_WAITS))
		count_dropped(DROPPED_CALLS);
	call->state = CALL_NONE;
}

/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* How tasks come to be traced, and the programs that follow forks, execs and ends. */
#pragma once

#include "bpf/calls.h"
#include "bpf/runtimes.h"
#include "bpf/signal_notes.h"

INLINE void describe_task(struct task_record *record, enum record_type type,
			  struct task_struct *task, const struct traced_task *traced)
{
	record->cgroup_id = cgroup_id_of(task);
	record->mount_namespace = task->nsproxy->mnt_ns->ns.inum;
	record->inner_pid = innermost_id(BPF_CORE_READ(task, group_leader));
	record->uid = BPF_CORE_READ(task, cred, fsuid.val);
	bpf_core_read(record->comm, sizeof(record->comm), &task->comm);
	record->header.pid = traced->pid;
	record->header.tid = traced->tid;
	record->header.cpu = bpf_get_smp_processor_id();
	record->header.type = type;
	record->header.time_ns = bpf_ktime_get_ns();
}

/* The recorder is woken where it must reach the process's files while that lives. */
INLINE void send_task(struct task_record *record, __u64 size)
{
	__u8 type = record->header.type;

	if (!ring_write(&record->header, size, type != RECORD_FORK && type != RECORD_END))
		count_dropped(DROPPED_TASK_EVENTS);
}

INLINE void announce(enum record_type type, struct task_struct *task,
		     const struct traced_task *traced)
{
	struct task_record record = {};

	if (settings.lacks_call_hooks && BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		record.header.flags = RECORD_IN_CALL;
	describe_task(&record, type, task, traced);
	send_task(&record, sizeof(record));
}

INLINE struct traced_task *create_traced(struct task_struct *task)
{
	struct traced_task *traced =
		bpf_task_storage_get(&traced_tasks, task, 0, BPF_LOCAL_STORAGE_GET_F_CREATE);

	if (!traced)
		count_dropped(DROPPED_THREADS);
	return traced;
}

/* Starts to trace the current task, if it may be. */
GLOBAL int join_scope(void)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct traced_task *traced =
		task->flags & (PF_KTHREAD | PF_EXITING) ? NULL : create_traced(task);

	if (!traced || traced->mode == TASK_BARRED)
		return 0;
	if (!identify(task, traced)) {
		traced->mode = TASK_BARRED;
		return 0;
	}
	traced->call.state = CALL_NONE;
	traced->is_away = false;
	traced->held.state = 0;
	traced->candidate_id = candidate_id_of(task);
	announce(RECORD_JOIN, task, traced);
	traced->mode = TASK_TRACED;
	return 0;
}

GLOBAL int announce_current(__u32 type, const struct traced_task *traced)
{
	if (traced)
		announce(type, bpf_get_current_task_btf(), traced);
	return 0;
}

/* The recorder reads these at once, however far behind it is with the other rings. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 65536);
} new_roots SEC(".maps");

GLOBAL int announce_new_root(const struct traced_task *traced)
{
	struct catch_request request = { traced ? traced->tid : 0 };

	bpf_ringbuf_output(&new_roots, &request, sizeof(request), 0);
	return announce_current(RECORD_NEW_ROOT, traced);
}

/* The current task's state, once it has entered or left an open scope as its cgroup says. */
INLINE struct traced_task *settle_scope(struct task_struct *task)
{
	struct traced_task *traced = find_traced(task);

	if (!scope_is_open())
		return traced;

	bool is_traced = traced && traced->mode == TASK_TRACED;
	bool is_inside = in_scope_cgroup(task);

	if (is_traced) {
		if (is_inside && !has_left_candidate(task, traced))
			return traced;
		traced->mode = TASK_OFF;
		announce_current(RECORD_END, traced);
	}
	if (!is_inside || (traced && traced->mode == TASK_BARRED) || !is_recording())
		return NULL;
	join_scope();
	return find_traced(task);
}

SEC("tp_btf/sched_process_fork")
int on_fork(__u64 *args)
{
	struct task_struct *parent = (void *)args[0];
	struct task_struct *child = (void *)args[1];
	struct traced_task *forker = find_traced(parent);

	if (!forker || forker->mode < TASK_MUTED || !is_recording() || !in_scope_cgroup(child) ||
	    (forker->mode == TASK_MUTED && child->tgid != parent->tgid))
		return 0;

	ensure_entry(&forker->call);

	struct traced_task *traced = create_traced(child);

	if (!traced || !identify(child, traced))
		return 0;
	inherit_runtime(forker->pid, traced->pid);
	traced->first_exit = EXIT_OF_PARENTS_CLONE;
	traced->clone_number = regs_syscall(user_regs(parent));
	traced->is_away = true;
	traced->candidate_id = candidate_id_of(child);
	traced->mode = forker->mode;
	if (traced->mode == TASK_TRACED) {
		struct task_record record = { .parent_pid = forker->pid,
					      .parent_tid = forker->tid };

		describe_task(&record, RECORD_FORK, child, traced);
		send_task(&record, sizeof(record));
	}
	return 0;
}

/* With no hook on its execve, this is where a command or a container's program is first seen. */
INLINE struct traced_task *join_at_exec(struct task_struct *task)
{
	struct traced_task *traced = settle_scope(task);

	if (traced && traced->mode == TASK_ARMED && is_recording())
		join_scope();
	return traced;
}

SEC("tp_btf/sched_process_exec")
int on_exec(__u64 *args)
{
	struct task_struct *task = (void *)args[0];
	struct linux_binprm *program = (void *)args[2];
	struct traced_task *traced =
		settings.lacks_call_hooks ? join_at_exec(task) : find_traced(task);

	if (!traced || traced->mode < TASK_MUTED || !is_recording())
		return 0;

	__u32 former_tid = traced->tid;

	__sync_fetch_and_add(&shared.code_changes, 1);
	traced->runs_our_code = false;
	identify(task, traced);

	struct scratch *s = scratch_for(SCRATCH_EXEC, traced);

	if (!s || traced->mode != TASK_TRACED)
		return 0;

	if (!BPF_CORE_READ(program, file, f_inode, i_nlink))
		bpf_ringbuf_output(&new_roots, &(struct catch_request){ traced->tid, true },
				   sizeof(struct catch_request), 0);

	/* The path and the arguments may not have been readable at the entry. Here they are. */
	struct task_record *record = (void *)s->record;
	long path_bytes = bpf_probe_read_kernel_str(record->argv, TEXT_BYTES, program->filename);
	__u64 size = path_bytes > 0 ? path_bytes : 1;
	__u64 argv_bytes = task->mm->arg_end - task->mm->arg_start;

	record->header.flags = argv_bytes > TEXT_BYTES ? RECORD_CUT : 0;
	if (argv_bytes > TEXT_BYTES)
		argv_bytes = TEXT_BYTES;
	if (!bpf_probe_read_user(record->argv + bounded(size, 2 * TEXT_BYTES - 1),
				 bounded(argv_bytes, 2 * TEXT_BYTES - 1),
				 (void *)task->mm->arg_start))
		size += argv_bytes;
	record->header.number = traced->call.number;
	record->header.flags |= traced->call.flags & RECORD_COMPAT;
	record->unread_args = traced->call.state == CALL_HELD ? ~0U : traced->call.unread_args;
	traced->call.unread_args = 0;
	record->parent_tid = former_tid;
	record->program_key = file_key_of(task->mm->exe_file->f_inode) | PROGRAM_KEY;
	inherit_runtime(record->program_key, traced->pid);
	describe_task(record, RECORD_EXEC, task, traced);
	send_task(record, sizeof(*record) + bounded(size, 4 * TEXT_BYTES - 1));
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_end(__u64 *args)
{
	struct task_struct *task = (void *)args[0];
	struct traced_task *traced = find_traced(task);

	if (!traced || traced->mode != TASK_TRACED || !is_recording())
		return 0;
	traced->mode = TASK_BARRED;
	traced->has_ended = true;
	ensure_entry(&traced->call);
	if (holds_calls() && keeps_unfinished(&traced->call)) {
		struct scratch *s = scratch_for(SCRATCH_END, traced);

		if (s)
			send_bare_entry(s, &traced->call);
	}

	struct signal_struct *group = task->signal;
	struct task_record record = {
		.header.flags = group->live.counter ? 0 : RECORD_PROCESS_ENDS,
		.wait_status = task->exit_code,
	};

	if (group->flags & SIGNAL_GROUP_EXIT)
		record.wait_status = BPF_CORE_READ(group, group_exit_code);
	if (record.header.flags & RECORD_PROCESS_ENDS)
		explain_kill(task, traced, record.wait_status);
	describe_task(&record, RECORD_END, task, traced);
	send_task(&record, sizeof(record));
	return 0;
}

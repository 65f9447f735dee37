/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What is known of a signal when it is sent, kept until it arrives. */
#pragma once

#include "bpf/rings.h"

#define SIGNAL_NOTES 1024
#define SIGKILL 9
#define SI_KERNEL 0x80
#define MAX_CGROUP_LEVELS 8
#define LIMIT_SLACK_BYTES (4ULL << 20) /* a charge that fails can be for a huge page */

struct signal_note {
	__u32 pid; /* of the receiver */
	__u32 sender_pid, sender_tid;
	__u32 witness_tid; /* the thread that reports a death by it; 0 for the first to run */
	__u64 memory_limit_bytes;
	struct signal_info info;
};

/* A note lasts until another takes its slot. Each is written and read under its process's lock. */
static struct signal_note signal_notes[SIGNAL_NOTES];

INLINE struct signal_note *note_slot(__u32 pid, __u32 signal)
{
	return &signal_notes[bounded(mix(pid, (__u64)signal << 32), SIGNAL_NOTES - 1)];
}

INLINE struct signal_note *find_note(__u32 pid, __u32 signal)
{
	struct signal_note *note = note_slot(pid, signal);

	return note->pid == pid && note->info.number == (__s32)signal ? note : NULL;
}

/* The memory limit that the task's cgroup, or one above it, has reached; or 0. */
INLINE __u64 reached_memory_limit(struct task_struct *task)
{
	if (!bpf_core_enum_value_exists(enum cgroup_subsys_id, memory_cgrp_id))
		return 0;

	struct css_set *set = BPF_CORE_READ(task, cgroups);
	struct mem_cgroup *group = NULL;

	read_kernel(&group, sizeof(group),
		    (void *)set + bpf_core_field_offset(set->subsys) +
			    8 * bpf_core_enum_value(enum cgroup_subsys_id, memory_cgrp_id));

	struct page_counter *counter = (void *)group + bpf_core_field_offset(group->memory);

	for (int level = 0; level < MAX_CGROUP_LEVELS; level++) {
		__u64 max_pages = BPF_CORE_READ(counter, max);

		if (BPF_CORE_READ(counter, usage.counter) +
			    (LIMIT_SLACK_BYTES >> settings.page_shift) >=
		    max_pages)
			return max_pages << settings.page_shift;
		counter = BPF_CORE_READ(counter, parent);
	}
	return 0;
}

/* The record's other fields are filled in. */
INLINE void send_signal_record(struct signal_record *record, const struct traced_task *traced)
{
	record->header.time_ns = bpf_ktime_get_ns();
	record->header.pid = traced->pid;
	record->header.tid = traced->tid;
	record->header.cpu = bpf_get_smp_processor_id();
	record->header.type = RECORD_SIGNAL;
	if (!ring_write(&record->header, sizeof(*record), record->step == SIGNAL_STEP_FATAL))
		count_dropped(DROPPED_TASK_EVENTS);
}

/* The OOM killer marks its victim only after it has sent the signal, so we ask at the end. */
INLINE void explain_kill(struct task_struct *task, const struct traced_task *traced, __s32 status)
{
	if (status != SIGKILL || !BPF_CORE_READ(task, signal, oom_mm))
		return;

	struct signal_note *note = find_note(traced->pid, SIGKILL);
	struct signal_record record = { .step = SIGNAL_STEP_OUT_OF_MEMORY, .info.number = SIGKILL };

	/* It also marks a process that is already dying. */
	if (note && note->info.code != SI_KERNEL)
		return;
	record.memory_limit_bytes = note ? note->memory_limit_bytes : 0;
	send_signal_record(&record, traced);
}

/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The program on the kernel's counter of major faults, which fires as each one ends. */
#pragma once

#include "bpf/files.h"

static long read_file(struct task_struct *task, struct vm_area_struct *vma, __u64 *file)
{
	*file = (__u64)BPF_CORE_READ(vma, vm_file);
	return 0;
}

SEC("perf_event")
int on_major_fault(struct bpf_perf_event_data *context)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct traced_task *traced = find_traced(task);

	if (!traced || traced->mode != TASK_TRACED || !is_recording())
		return 0;

	/* The kernel runs one perf event's program at a time on a CPU. */
	struct scratch *s = scratch_for(SCRATCH_SAMPLE, traced);
	/* The context holds the registers, the period and then the address. */
	__u64 address = ((const __u64 *)context)[PT_REGS_BYTES / 8 + 1];
	struct fault_record record = {};
	struct file_table table;
	__u64 file = 0;

	if (!s || bpf_find_vma(task, address, read_file, &file, 0))
		return 0;
	if (file) {
		open_file_table(s, task, &table);
		record.file_id = file_id(s, file);
		if (!record.file_id)
			return 0;
	}
	set_header(&record.header, s, RECORD_FAULT, bpf_ktime_get_ns());
	send(s, &record.header, sizeof(record), false);
	return 0;
}

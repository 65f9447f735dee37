/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Follows the calls through which other code can come to lie at an address. */
#pragma once

#include "bpf/rings.h"
#include "bpf/scope.h"

#define PLAN_CHANGES_CODE (PLAN_CODE_IF_PROT_EXEC | PLAN_MOVES_MEMORY | PLAN_CODE_ALWAYS)

/* An unmapped address is no return address, so only the arrival of new code ends a generation. */
INLINE void end_generation(const struct traced_task *traced)
{
	__sync_fetch_and_add(&shared.code_changes, 1);
	__sync_fetch_and_add(&code_generations[traced->generation_slot % GENERATION_SLOTS], 1);
}

static long read_is_code(struct task_struct *task, struct vm_area_struct *vma, __u64 *is_code)
{
	*is_code = vma->vm_flags & VM_EXEC;
	return 0;
}

/* perf tells of every other new mapping, but not of one that mremap has made. */
GLOBAL int note_move(const struct traced_task *traced, __u64 to)
{
	__u64 is_code = true; /* unless the kernel can say otherwise just now */

	if (!traced || (__s64)to < 0)
		return 0;
	if (to)
		bpf_find_vma(bpf_get_current_task_btf(), to, read_is_code, &is_code, 0);
	if (!is_code)
		return 0;

	struct move_record record = {
		.header = { .time_ns = bpf_ktime_get_ns(),
			    .pid = traced->pid,
			    .tid = traced->tid,
			    .cpu = bpf_get_smp_processor_id(),
			    .type = RECORD_MOVE },
		.from = traced->call.args[0],
		.former_size = traced->call.args[1],
		.to = to,
		.size = traced->call.args[2],
	};

	if (!ring_write(&record.header, sizeof(record), false))
		count_dropped(DROPPED_TASK_EVENTS);
	end_generation(traced);
	return 0;
}

/* At the end of the current call. `ret` is 0 if the kernel skipped our program for that. */
INLINE void note_new_code(const struct traced_task *traced, __u64 ret)
{
	const struct current_call *call = &traced->call;
	__u16 flags = call->plan.flags;

	if (call->state == CALL_NONE || !(flags & PLAN_CHANGES_CODE))
		return;
	if (flags & PLAN_MOVES_MEMORY)
		note_move(traced, ret);
	else if (flags & PLAN_CODE_ALWAYS || call->args[2] & PROT_EXEC)
		end_generation(traced);
}

/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Adds the frames of a language runtime to a stack. See runtime_abi.h. */
#pragma once

#include "bpf/arch.h"
#include "bpf/readers/hotspot.h"
#include "bpf/readers/python.h"
#include "bpf/readers/v8.h"
#include "bpf/rings.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_RUNTIME_PROCESSES);
	__type(key, __u32);
	__type(value, struct runtime_layout);
} runtimes SEC(".maps");

INLINE bool reads(enum runtime_kind kind)
{
#ifndef __TARGET_ARCH_x86
	if (kind == RUNTIME_HOTSPOT || kind == RUNTIME_V8)
		return false;
#endif
	return settings.runtimes & 1 << kind;
}

INLINE bool has_runtimes(void)
{
	return settings.runtimes && shared.has_runtimes;
}

INLINE struct runtime_layout *layout_of(__u32 pid)
{
	return has_runtimes() ? bpf_map_lookup_elem(&runtimes, &pid) : NULL;
}

INLINE int ask_reader(struct scratch *s, struct runtime_layout *layout,
		      enum runtime_request request)
{
	struct code_record *record = (void *)s->window;

	if (reads(RUNTIME_PYTHON) && layout->kind == RUNTIME_PYTHON)
		return read_python(&s->runtime, layout, record, request);
	return 0;
}

GLOBAL int ask_for_stack(struct scratch *s, __u32 recall)
{
	if (!s)
		return 0;

	struct runtime_layout *layout = layout_of(s->pid);
	struct runtime_walk *walk = &s->runtime;

	walk->hash = 0;
	walk->frame_count = 0;
	walk->sees_frames = false;
	walk->recall = recall;
	if (!layout || s->walk.is_32_bit)
		return 0;
	walk->serial++;
	walk->space_seed = s->space_seed;
	walk->thread_pointer = thread_pointer(bpf_get_current_task_btf());
	walk->pc = s->walk.pc;
	walk->sees_frames = layout->sees_frames;
	if (reads(RUNTIME_HOTSPOT) && layout->kind == RUNTIME_HOTSPOT)
		return read_hotspot(s, (void *)layout->words);
	return ask_reader(s, layout, READ_STACK);
}

INLINE bool runtime_sees_frames(const struct scratch *s)
{
	return (reads(RUNTIME_HOTSPOT) || reads(RUNTIME_V8)) && s->runtime.sees_frames;
}

/* For a frame in anonymous memory. 0 unless it is one of CPython's trampolines. */
INLINE __u32 python_trampoline_bytes(const struct scratch *s)
{
	__u32 code;

	if (HAS_LINK_REGISTER || !has_runtimes() || !s->runtime.frame_count ||
	    s->runtime.sees_frames)
		return 0;
	bpf_probe_read_user(&code, sizeof(code), (void *)s->walk.pc);
	return trampoline_frame_bytes(code);
}

/* Returns an enum frame_answer for the frame that the walk is at, whose range has been found. */
GLOBAL int ask_about_frame(struct scratch *s)
{
	struct runtime_layout *layout = s ? layout_of(s->pid) : NULL;

	if (layout && reads(RUNTIME_HOTSPOT) && layout->kind == RUNTIME_HOTSPOT)
		return skip_java_run(s, (void *)layout->words);
	if (layout && reads(RUNTIME_V8) && layout->kind == RUNTIME_V8)
		return read_v8_frame(s, (void *)layout->words);
	return ANSWER_NATIVE;
}

/* After walk_begin() for the current task, and before the walk, whose window it overwrites. */
INLINE void read_runtime_stack(struct scratch *s)
{
	if (has_runtimes())
		ask_for_stack(s, RECALL_UNWANTED);
}

/* The same, where the hash may be all that is needed. */
INLINE void recall_runtime_stack(struct scratch *s)
{
	if (has_runtimes())
		ask_for_stack(s, RECALL_WANTED);
}

/* After that, before a walk. */
INLINE void need_runtime_frames(struct scratch *s)
{
	if (reads(RUNTIME_HOTSPOT) && s->runtime.recall == RECALL_DONE)
		ask_for_stack(s, RECALL_UNWANTED);
}

/* Two callers in a runtime often share one native stack. */
INLINE __u64 with_runtime(const struct scratch *s, __u64 stack_id)
{
	return has_runtimes() ? (stack_id ^ s->runtime.hash) | ID_IS_HASH : stack_id;
}

GLOBAL int send_code(struct scratch *s, __u32 index)
{
	if (!s)
		return 0;

	struct code_record *record = (void *)s->window;
	__u64 id = s->runtime.frames[bounded(index, MAX_RUNTIME_FRAMES - 1)].code_id;
	struct runtime_layout *layout = id && !was_sent(id) ? layout_of(s->pid) : NULL;

	if (!layout)
		return 0;
	s->runtime.wanted_frame = index;

	__u64 size = bounded(ask_reader(s, layout, READ_CODE), CODE_RECORD_BYTES - 1);

	if (!size || size > sizeof(record->data))
		return 0;
	record->id = id;
	set_header(&record->header, s, RECORD_CODE, bpf_ktime_get_ns());
	if (send(s, &record->header, sizeof(*record) - sizeof(record->data) + size, false))
		mark_sent(id);
	return 0;
}

static long send_next_code(__u32 index, void *context)
{
	send_code(*(struct scratch **)context, index);
	return 0;
}

/* Puts the runtime's frames after the first `size` bytes of a stack record. Returns its size. */
GLOBAL __u64 add_runtime_frames(struct scratch *s, __u64 size)
{
	if (!s)
		return size;

	struct stack_record *record = (void *)s->record;
	__u64 count = bounded(s->runtime.frame_count, 2 * MAX_RUNTIME_FRAMES - 1);
	struct scratch *context = s;

	asm volatile("" : "+r"(size));
	record->runtime_frame_count = 0;
	record->is_of_sleeper = false;
	if (!has_runtimes() || !count || count > MAX_RUNTIME_FRAMES ||
	    size > sizeof(s->record) - sizeof(s->runtime.frames))
		return size;
	record->runtime_frame_count = count;
	bpf_probe_read_kernel(s->record + size, count * sizeof(struct runtime_frame),
			      s->runtime.frames);
	bpf_loop(count, send_next_code, &context, 0);
	return size + count * sizeof(struct runtime_frame);
}

/* No reader can run for another task, so the recorder is told where to look by itself. */
INLINE __u64 add_sleeper(struct scratch *s, struct task_struct *task, __u64 size)
{
	struct stack_record *record = (void *)s->record;
	struct runtime_frame sleeper = { .code = thread_pointer(task), .extra = task->nvcsw };

	asm volatile("" : "+r"(size));
	if (size > sizeof(s->record) - sizeof(sleeper))
		return size;
	record->is_of_sleeper = true;
	record->runtime_frame_count = 1;
	__builtin_memcpy(s->record + size, &sleeper, sizeof(sleeper));
	return size + sizeof(sleeper);
}

/* From a parent or a program, so as not to wait for the recorder. The recorder removes the copy. */
INLINE void inherit_runtime(__u32 key, __u32 pid)
{
	struct runtime_layout *layout = pid != key ? layout_of(key) : NULL;

	if (layout)
		bpf_map_update_elem(&runtimes, &pid, layout, BPF_ANY);
}

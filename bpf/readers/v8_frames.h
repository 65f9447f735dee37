/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Tells what one of V8's x86-64 frames is running. The reader and the recorder both compile this.
 * All of V8's code keeps frame pointers, so there is nothing to unwind.
 */
#pragma once

#include "bpf/readers/peek.h"

/* A reference is the object's address plus 1. A small integer is in the upper half of its word. */
#define V8_TAG 1
#define V8_MAP_TYPE 12
#define V8_NO_TYPE 0xffff
#define V8_SCRIPT_ID 64
#define V8_SHARED_WORDS 9
#define V8_MAX_PADDING_BYTES 16384

struct v8_layout {
	/* The builtins, V8's interpreter among them, lie in the file. V8 may map them again. */
	__u64 builtins_start, builtins_size, builtins_file_offset;
	__u16 bytecode_type;
	__u16 function_shared, shared_data, shared_script, shared_literal_id;
	__u16 shared_unique_id; /* 0 in versions without one */
};

/* What lies below a frame pointer. */
struct v8_slots {
	__u64 bytecode_offset, bytecode, argument_count, function, context;
};

/*
 * A runtime_frame's `code` is the SharedFunctionInfo, which all closures of a function share.
 * `extra` has function_check() and, in its upper half, code_check(). `position` is the
 * interpreter's offset into the BytecodeArray, or 0. `flags` is the native frame's index.
 */

/* `file_offset` and `size` are those of the mapping that holds `pc`. */
INLINE int is_v8_builtin(const struct v8_layout *v8, __u64 pc, __u64 file_offset, __u64 size)
{
	return pc - v8->builtins_start < v8->builtins_size ||
	       (file_offset - v8->builtins_file_offset < V8_MAX_PADDING_BYTES &&
		size <= v8->builtins_size + V8_MAX_PADDING_BYTES && size > v8->builtins_size / 2);
}

INLINE __u64 v8_field(struct runtime_process *process, __u64 object, __u64 offset)
{
	return peek_word(process, object - V8_TAG + offset);
}

/* V8_NO_TYPE for what is no object. One that the collector has moved has an untagged first word. */
INLINE __u16 v8_type(struct runtime_process *process, __u64 object)
{
	__u64 map = (object & 3) == V8_TAG ? v8_field(process, object, 0) : 0;

	return (map & 3) == V8_TAG ? v8_field(process, map, V8_MAP_TYPE) : V8_NO_TYPE;
}

/* The start of a SharedFunctionInfo. */
struct v8_function {
	union {
		__u64 words[16];
		__u32 halves[32];
	};
};

/* The collector gives addresses to other objects. This tells one function from another. */
INLINE __u32 function_check(struct runtime_process *process, const struct v8_layout *v8,
			    __u64 address, struct v8_function *function)
{
	if (!process_read(process, address - V8_TAG, function, 8 * V8_SHARED_WORDS))
		return 0;

	__u64 id = function->halves[v8->shared_unique_id / 4 % 32];

	if (!v8->shared_unique_id)
		id = v8_field(process, function->words[v8->shared_script / 8 % 16], V8_SCRIPT_ID) >>
		     32;
	return mix(id << 32, function->halves[v8->shared_literal_id / 4 % 32]) | 1;
}

/* The same for code in the heap: it depends on the instruction before `pc`, and the one at it. */
INLINE __u32 code_check(struct runtime_process *process, __u64 pc)
{
	return mix(peek_word(process, pc - 5), 0);
}

/* Any other frame has its type, untagged, in place of a context. */
INLINE int runs_function(const struct v8_slots *slots, __u64 frame_bytes)
{
	return frame_bytes >= 16 && slots->context & slots->function & V8_TAG;
}

/* For a frame that runs a function; `heap_pc` is 0 in a builtin. Does not set `flags`. */
INLINE void v8_describe(struct runtime_process *process, const struct v8_layout *v8,
			const struct v8_slots *slots, __u64 heap_pc, __u64 frame_bytes,
			struct v8_function *function, struct runtime_frame *frame)
{
	frame->code_id = 0;
	frame->code = v8_field(process, slots->function, v8->function_shared);
	frame->extra = function_check(process, v8, frame->code, function);
	frame->position = 0;
	if (frame->extra && frame_bytes >= sizeof(*slots) && !(__u32)slots->bytecode_offset &&
	    (slots->bytecode == function->words[v8->shared_data / 8 % 16] ||
	     v8_type(process, slots->bytecode) == v8->bytecode_type) &&
	    slots->bytecode & V8_TAG)
		frame->position = slots->bytecode_offset >> 32;
	if (heap_pc)
		frame->extra |= (__u64)code_check(process, heap_pc) << 32;
}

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
#define V8_SCRIPT_ID 64
#define V8_FUNCTION_TYPES 17 /* functions, then the kinds of constructor */
#define V8_MAX_PADDING_BYTES 16384

struct v8_layout {
	/* The builtins, V8's interpreter among them, lie in the file. V8 may map them again. */
	__u64 builtins_start, builtins_size, builtins_file_offset;
	__u16 function_type, bytecode_type;
	__u16 function_shared, shared_script, shared_literal_id;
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

/* 0xffff for what is no object. One that the collector has moved has an untagged first word. */
INLINE __u16 v8_type(struct runtime_process *process, __u64 object)
{
	__u64 map = (object & 3) == V8_TAG ? v8_field(process, object, 0) : 0;

	return (map & 3) == V8_TAG ? v8_field(process, map, V8_MAP_TYPE) : 0xffff;
}

/* The collector gives addresses to other objects. This depends on the script and the function. */
INLINE __u32 function_check(struct runtime_process *process, const struct v8_layout *v8,
			    __u64 function)
{
	__u64 script = v8_field(process, function, v8->shared_script);

	return mix(v8_field(process, script, V8_SCRIPT_ID) >> 32 << 32,
		   (__u32)v8_field(process, function, v8->shared_literal_id));
}

/* The same for machine code: it depends on the instruction before `pc`, and the one at it. */
INLINE __u32 code_check(struct runtime_process *process, __u64 pc)
{
	return mix(peek_word(process, pc - 5), 0);
}

/* False for a frame that runs no JavaScript function. Does not set `flags`. */
INLINE int v8_describe(struct runtime_process *process, const struct v8_layout *v8,
		       const struct v8_slots *slots, __u64 pc, __u64 frame_bytes,
		       struct runtime_frame *frame)
{
	/* Any other frame has its type, untagged, in place of a context. */
	if (frame_bytes < 16 || !(slots->context & slots->function & V8_TAG))
		return 0;

	__u16 type = v8_type(process, slots->function);

	if (type != 0xffff && (__u16)(type - v8->function_type) >= V8_FUNCTION_TYPES)
		return 0;
	frame->code_id = 0;
	frame->code = v8_field(process, slots->function, v8->function_shared);
	frame->extra = function_check(process, v8, frame->code) | (__u64)code_check(process, pc)
									  << 32;
	frame->position = 0;
	if (frame_bytes >= sizeof(*slots) && !(__u32)slots->bytecode_offset &&
	    v8_type(process, slots->bytecode) == v8->bytecode_type)
		frame->position = slots->bytecode_offset >> 32;
	return 1;
}

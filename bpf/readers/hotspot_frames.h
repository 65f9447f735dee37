/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Steps from one of HotSpot's x86-64 frames to its caller. The reader and the recorder both compile
 * this; each defines the functions that are only declared here.
 *
 * A thread's Java frames form runs. A run begins where Java code called native code, or was
 * interrupted, and ends at the call stub through which native code called Java.
 */
#pragma once

#include "bpf/readers/peek.h"

#define CODE_HEAPS 3
#define BLOCK_HEAD_BYTES 512
#define FREE_SEGMENT 0xff
#define MAX_SEGMENT_HOPS 4096
#define NO_BYTECODE 0xffffffff

/* Slots of an interpreted frame, and of the call stub's, from the frame pointer. */
#define SENDER_SP_SLOT (-8)
#define METHOD_SLOT (-24)
#define MIRROR_SLOT (-32)
#define CALL_WRAPPER_SLOT (-48)
#define LOCALS_SLOT (-56)
#define BYTECODE_SLOT (-64)

/* The most that the interpreter pushes between noting its sp and calling native code. */
#define ANCHOR_SLACK_BYTES 64

/* Addresses in one JVM, and offsets of the fields that its own tables give these names. */
struct hotspot_layout {
	struct code_heap {
		__u64 start, size, segment_map;
	} heaps[CODE_HEAPS];
	__u64 interpreter_start, interpreter_size;
	__u64 call_stub_return;
	/* Counters, of which one rises before any code is replaced. The first is 0 if none is
	 * known. */
	__u64 collections, compilations;
	__u16 segment_shift;
	__u16 block_bytes, block_used; /* the header that the code heap puts before each blob */
	__u16 head_bytes;	       /* from that header to the last field that is needed */
	__u16 blob_size, blob_header_size, blob_frame_size, blob_frame_complete, blob_code;
	__u16 nmethod_bytes, compile_id, deopt_handler, deopt_mh_handler, original_pc;
	__u16 has_offsets; /* a blob points into itself by offsets, not by addresses */
	__u16 stack_base, anchor, wrapper_anchor; /* the stack's size follows its base */
	__u16 const_method, const_method_bytes, constant_pool, pool_holder, class_name;
};
_Static_assert(sizeof(struct hotspot_layout) <= sizeof(((struct runtime_layout *)0)->words),
	       "hotspot_layout");

/* A runtime_frame's flags, and what its `code`, `extra` and `position` then hold. */
enum hotspot_frame {
	HOTSPOT_COMPILED,    /* the blob, its compile id, the pc's offset from the blob */
	HOTSPOT_INTERPRETED, /* the Method, class_check() in 32 bits, the bytecode's index */
	HOTSPOT_STUB,	     /* the blob */
	HOTSPOT_RUN_END, /* the call stub's fp, or 0 if it was not reached; the run's first sp */
	HOTSPOT_KIND_MASK = 3,
	HOTSPOT_INTERRUPTED = 4, /* it made no call */
};

/* A JavaFrameAnchor: the last Java frame of a thread that is running native code. */
struct anchor {
	__u64 sp, pc, fp;
};

struct hotspot_cursor {
	__u64 pc, sp, fp;
	__u64 run_sp;
	__u64 segment; /* the address of a byte of the segment map */
	__u64 blob;
	__u8 head[BLOCK_HEAD_BYTES + 8]; /* that blob's start, with its block's header */
};

struct hotspot_memory;

INLINE struct runtime_process *process_of(struct hotspot_memory *memory);

/* 0 if unreadable. */
INLINE __u64 peek_stack(struct hotspot_memory *memory, __u64 address);

/* Where to keep the block that an address was last found in. Any value there is checked. */
INLINE __u64 *block_hint(struct hotspot_memory *memory, __u64 pc);

/* Calls hop_back() until it fails, at most MAX_SEGMENT_HOPS times. */
INLINE void hop_to_block(struct hotspot_memory *memory, struct hotspot_cursor *at);

INLINE const struct code_heap *heap_of(const struct hotspot_layout *vm, __u64 pc)
{
	if (pc - vm->heaps[0].start < vm->heaps[0].size)
		return &vm->heaps[0];
	if (pc - vm->heaps[1].start < vm->heaps[1].size)
		return &vm->heaps[1];
	return pc - vm->heaps[2].start < vm->heaps[2].size ? &vm->heaps[2] : 0;
}

INLINE int is_in_interpreter(const struct hotspot_layout *vm, __u64 pc)
{
	return pc - vm->interpreter_start < vm->interpreter_size;
}

INLINE __u32 head_u32(const struct hotspot_cursor *at, __u64 offset)
{
	typedef __u32 __attribute__((aligned(1), may_alias)) any_u32;

	return *(const any_u32 *)(at->head + (offset & (BLOCK_HEAD_BYTES - 1)));
}

INLINE __u32 blob_u32(const struct hotspot_layout *vm, const struct hotspot_cursor *at, __u64 field)
{
	return head_u32(at, vm->block_bytes + field);
}

/* A field that points into the blob, as an offset from its start. */
INLINE __u32 blob_offset(const struct hotspot_layout *vm, const struct hotspot_cursor *at,
			 __u64 field)
{
	return blob_u32(vm, at, field) - (vm->has_offsets ? 0 : (__u32)at->blob);
}

INLINE int is_nmethod(const struct hotspot_layout *vm, const struct hotspot_cursor *at)
{
	return (__u16)blob_u32(vm, at, vm->blob_header_size) == vm->nmethod_bytes;
}

/* Whether a block is in use and holds `pc`. A freed one can keep its blob's fields for long. */
GLOBAL int read_block(struct hotspot_memory *memory, const struct hotspot_layout *vm,
		      struct hotspot_cursor *at, __u64 block, __u64 pc)
{
	if (!memory || !vm || !at)
		return 0;
	at->blob = block + vm->block_bytes;
	if (!block || !process_read(process_of(memory), block, at->head,
				    vm->head_bytes & (BLOCK_HEAD_BYTES - 1)))
		return 0;

	__u64 size = blob_u32(vm, at, vm->blob_size);
	__u64 room = (__u64)head_u32(at, 0) << (vm->segment_shift & 31);

	return (__u8)head_u32(at, vm->block_used) == 1 && pc - at->blob < size && size < room &&
	       blob_offset(vm, at, vm->blob_code) < size;
}

/* Each byte of a heap's segment map says how far to go back towards its block's first segment. */
INLINE int hop_back(struct hotspot_memory *memory, struct hotspot_cursor *at)
{
	__u8 *hop = at->head;

	if (!process_read(process_of(memory), at->segment, hop, 1) || !*hop || *hop == FREE_SEGMENT)
		return 0;
	at->segment -= *hop;
	return 1;
}

/* Reads the head of the blob that holds the cursor's pc. */
GLOBAL int find_blob(struct hotspot_memory *memory, const struct hotspot_layout *vm,
		     struct hotspot_cursor *at)
{
	if (!memory || !vm || !at)
		return 0;

	__u64 *hint = block_hint(memory, at->pc);

	if (read_block(memory, vm, at, *hint, at->pc))
		return 1;

	const struct code_heap *heap = heap_of(vm, at->pc);

	if (!heap)
		return 0;

	__u64 start = heap->start, map = heap->segment_map;

	at->segment = map + ((at->pc - start) >> (vm->segment_shift & 31));
	hop_to_block(memory, at);

	__u64 block = start + ((at->segment - map) << (vm->segment_shift & 31));

	*hint = block;
	return read_block(memory, vm, at, block, at->pc);
}

/*
 * An unloaded class's Methods give their addresses to another's. This tells the two apart: it is
 * the random hash and the length of the Symbol that names the class. 0 if this is no Method.
 */
INLINE __u32 class_check(struct hotspot_memory *memory, const struct hotspot_layout *vm,
			 __u64 const_method)
{
	__u64 pool = peek_word(process_of(memory), const_method + vm->constant_pool);
	__u64 holder = peek_word(process_of(memory), pool + vm->pool_holder);

	return peek_word(process_of(memory),
			 peek_word(process_of(memory), holder + vm->class_name)) >>
	       16;
}

/* The caller's rbp is saved below the return address. Compiled code keeps any value in it. */
INLINE void return_to(struct hotspot_memory *memory, const struct hotspot_layout *vm,
		      struct hotspot_cursor *at, __u64 return_slot)
{
	at->pc = peek_stack(memory, return_slot);
	if (is_in_interpreter(vm, at->pc) || at->pc == vm->call_stub_return)
		at->fp = peek_stack(memory, return_slot - 8);
}

/* `bytecode` is the address of the one that the frame is at. */
INLINE int cross_interpreted(struct hotspot_memory *memory, const struct hotspot_layout *vm,
			     struct hotspot_cursor *at, __u64 bytecode, struct runtime_frame *frame)
{
	__u64 fp = at->fp;
	__u64 method = peek_stack(memory, fp + METHOD_SLOT);
	__u64 const_method = peek_word(process_of(memory), method + vm->const_method);
	__u64 index = bytecode - const_method - vm->const_method_bytes;

	frame->flags = HOTSPOT_INTERPRETED;
	frame->code = method;
	frame->extra = class_check(memory, vm, const_method);
	frame->position = index <= 0xffff ? index : NO_BYTECODE;
	if (fp <= at->sp || !frame->extra)
		return 0;
	/* The address of its Class object also tells apart two classes of one name. */
	frame->extra |= peek_stack(memory, fp + MIRROR_SLOT) >> 3 << 32;
	at->sp = peek_stack(memory, fp + SENDER_SP_SLOT);
	return_to(memory, vm, at, fp + 8);
	return 1;
}

/* After find_blob(). */
INLINE void describe_blob(struct hotspot_memory *memory, const struct hotspot_layout *vm,
			  const struct hotspot_cursor *at, struct runtime_frame *frame)
{
	__u32 offset = at->pc - at->blob;

	frame->flags = HOTSPOT_STUB;
	frame->code = at->blob;
	frame->extra = 0;
	frame->position = 0;
	if (!is_nmethod(vm, at))
		return;
	/* Deoptimisation sends the return to a handler, and keeps the true address in the frame. */
	if (offset == blob_offset(vm, at, vm->deopt_handler) ||
	    offset == blob_offset(vm, at, vm->deopt_mh_handler))
		offset = peek_stack(memory, at->sp + blob_u32(vm, at, vm->original_pc)) - at->blob;
	frame->flags = HOTSPOT_COMPILED;
	frame->extra = blob_u32(vm, at, vm->compile_id);
	frame->position = offset;
}

/* After find_blob(). Every whole frame ends in its caller's fp and the return address. */
GLOBAL int cross_blob(struct hotspot_memory *memory, const struct hotspot_layout *vm,
		      struct hotspot_cursor *at, struct runtime_frame *frame)
{
	if (!memory || !vm || !at || !frame)
		return 0;

	__s32 words = blob_u32(vm, at, vm->blob_frame_size);

	describe_blob(memory, vm, at, frame);
	if (words < 2)
		return 0;
	at->sp += 8ULL * words;
	return_to(memory, vm, at, at->sp - 8);
	return 1;
}

/*
 * After find_blob() for an interrupted pc: whether the frame is whole. It is not before the
 * prologue has ended, nor at these instructions, which follow the epilogue's `add rsp`:
 * `pop rbp`, `cmp rsp, [r15 + poll]`, `ja` and `ret`.
 */
INLINE int is_in_body(struct hotspot_memory *memory, const struct hotspot_layout *vm,
		      const struct hotspot_cursor *at)
{
	__s16 complete = blob_u32(vm, at, vm->blob_frame_complete);
	__u64 code = peek_word(process_of(memory), at->pc - 1);
	__u64 next = code >> 8;

	if (!is_nmethod(vm, at) || complete < 0 ||
	    at->pc - at->blob < blob_offset(vm, at, vm->blob_code) + complete)
		return 0;
	return (__u8)next != 0x5d && (__u8)next != 0xc3 && (next & 0x3fffff) != 0x273b49 &&
	       (next & 0xff00000000ffff) != 0xc300000000870f && (__u16)code != 0xe95d;
}

INLINE void end_run(const struct hotspot_cursor *at, __u64 stub_fp, struct runtime_frame *frame)
{
	frame->flags = HOTSPOT_RUN_END;
	frame->code = stub_fp;
	frame->extra = at->run_sp;
	frame->position = 0;
}

/* Describes the frame at the cursor, which made a call, and moves on. 0 at the end of the run. */
INLINE int hotspot_step(struct hotspot_memory *memory, const struct hotspot_layout *vm,
			struct hotspot_cursor *at, struct runtime_frame *frame)
{
	frame->code_id = 0;
	if (at->pc == vm->call_stub_return) {
		end_run(at, at->fp > at->sp ? at->fp : 0, frame);
		return 0;
	}
	if (is_in_interpreter(vm, at->pc)) {
		if (cross_interpreted(memory, vm, at, peek_stack(memory, at->fp + BYTECODE_SLOT),
				      frame))
			return 1;
	} else if (find_blob(memory, vm, at) && cross_blob(memory, vm, at, frame)) {
		return 1;
	}
	end_run(at, 0, frame);
	return 0;
}

/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The reader for HotSpot. It finds a thread's Java frames as the JVM does, from the anchor that the
 * thread leaves whenever it calls native code. The native walk then skips each run of them.
 */
#pragma once

#include "bpf/state.h"

#include "bpf/readers/hotspot_frames.h"

#define BLOCK_HINTS 8192
#define THREAD_KEYS 32
#define GLIBC_KEYS_OFFSET 784 /* from the thread pointer: a sequence number and a value each */
#define MUSL_KEYS_OFFSET 128  /* from the thread pointer: the address of the values */
#define MAX_RUNS 7

/* It lies in the scratch area's window. */
struct hotspot_memory {
	__u64 space_seed;
	struct hotspot_cursor cursor;
	__u64 chunk_address;
	__u64 chunk[CHUNK_BYTES / 8];
};

/* The reader's state. */
struct runs {
	__u64 count, next;
	struct {
		__u64 first_sp, stub_fp;
	} all[MAX_RUNS];
};
_Static_assert(sizeof(struct runs) <= sizeof(((struct runtime_walk *)0)->state), "runs");

static __u64 block_hints[BLOCK_HINTS];

INLINE struct runtime_process *process_of(struct hotspot_memory *memory)
{
	return NULL;
}

GLOBAL __u64 java_stack_word(struct hotspot_memory *memory, __u64 address)
{
	__u64 chunk = address & ~(CHUNK_BYTES - 1ULL);

	if (!memory)
		return 0;
	if (chunk != memory->chunk_address) {
		memory->chunk_address = chunk;
		process_read(NULL, chunk, memory->chunk, CHUNK_BYTES);
	}
	return memory->chunk[bounded(address / 8, CHUNK_BYTES / 8 - 1)];
}

INLINE __u64 peek_stack(struct hotspot_memory *memory, __u64 address)
{
	return java_stack_word(memory, address);
}

INLINE __u64 *block_hint(struct hotspot_memory *memory, __u64 pc)
{
	return &block_hints[bounded(mix(memory->space_seed, pc), BLOCK_HINTS - 1)];
}

static long next_hop(__u32 index, struct hotspot_memory **memory)
{
	return stop_if(!hop_back(*memory, &(*memory)->cursor));
}

INLINE void hop_to_block(struct hotspot_memory *memory, struct hotspot_cursor *at)
{
	bpf_loop(MAX_SEGMENT_HOPS, next_hop, &memory, 0);
}

INLINE struct hotspot_memory *memory_in(struct scratch *s)
{
	return (void *)s->window;
}

/* Moves the cursor to the frame of an anchor. False if the thread has none there. */
INLINE bool start_at_anchor(struct hotspot_cursor *at, __u64 address, __u64 lowest_sp)
{
	struct anchor *anchor = (void *)at->head;

	if (!process_read(NULL, address, anchor, sizeof(*anchor)) || anchor->sp < lowest_sp)
		return false;
	at->run_sp = at->sp = anchor->sp;
	at->fp = anchor->fp;
	at->pc = anchor->pc ? anchor->pc : peek_word(NULL, anchor->sp - 8);
	return true;
}

struct hotspot_search {
	struct scratch *s;
	const struct hotspot_layout *vm;
};

/* The JVM keeps its Thread under a pthread key. It is the value that describes this stack. */
static long try_key(__u32 index, struct hotspot_search *search)
{
	struct hotspot_memory *memory = memory_in(search->s);
	struct hotspot_cursor *at = &memory->cursor;
	__u64 thread = memory->chunk[bounded(index, CHUNK_BYTES / 8 - 1)];
	__u64 *stack = (void *)at->head; /* its base and its size */

	if (thread < PAGE_BYTES ||
	    !process_read(NULL, thread + search->vm->stack_base, stack, 16) ||
	    stack[0] - search->s->walk.sp >= stack[1] || stack[1] >> 32)
		return 0;
	at->blob = thread;
	return 1;
}

GLOBAL __u64 find_java_thread(struct scratch *s, const struct hotspot_layout *vm, __u64 keys)
{
	if (!s || !vm)
		return 0;

	struct hotspot_memory *memory = memory_in(s);
	struct hotspot_search search = { s, vm };

	memory->cursor.blob = 0;
	if (process_read(NULL, keys, memory->chunk, THREAD_KEYS * 16))
		bpf_loop(THREAD_KEYS * 2, try_key, &search, 0);
	return memory->cursor.blob;
}

/* Returns whether more frames may follow. */
GLOBAL int take_java_frame(struct scratch *s, const struct hotspot_layout *vm)
{
	if (!s || !vm)
		return false;

	struct runtime_walk *found = &s->runtime;
	struct hotspot_memory *memory = memory_in(s);
	struct hotspot_cursor *at = &memory->cursor;
	struct runs *runs = (void *)found->state;
	struct runtime_frame *frame =
		&found->frames[bounded(found->frame_count, MAX_RUNTIME_FRAMES - 1)];

	/* The last frame that fits must end its run. */
	if (found->frame_count >= MAX_RUNTIME_FRAMES - 1)
		at->pc = 0;

	int goes_on = hotspot_step(memory, vm, at, frame);
	__u64 run = bounded(runs->count, 7);

	keep_runtime_frame(found, frame);
	if (goes_on || run >= MAX_RUNS)
		return goes_on;
	runs->all[run].first_sp = frame->extra;
	runs->all[run].stub_fp = frame->code;
	runs->count = run + 1;
	if (!frame->code || run + 1 == MAX_RUNS || found->frame_count >= MAX_RUNTIME_FRAMES)
		return false;
	/* The call stub's caller has put the thread's earlier anchor aside. */
	return start_at_anchor(
		at, peek_word(NULL, frame->code + CALL_WRAPPER_SLOT) + vm->wrapper_anchor, at->sp);
}

static long next_java_frame(__u32 index, struct hotspot_search *search)
{
	return stop_if(!take_java_frame(search->s, search->vm));
}

/* Most interrupted code is in the body of a compiled method. The recorder sees to the rest. */
GLOBAL int start_in_java(struct scratch *s, const struct hotspot_layout *vm)
{
	if (!s || !vm)
		return false;

	struct hotspot_memory *memory = memory_in(s);
	struct hotspot_cursor *at = &memory->cursor;
	struct runtime_frame *frame = s->runtime.frames;

	memory->chunk_address = 1;
	at->pc = s->walk.pc;
	at->run_sp = at->sp = s->walk.sp;
	if (!find_blob(memory, vm, at) || !is_in_body(memory, vm, at) ||
	    !cross_blob(memory, vm, at, frame) || !heap_of(vm, at->pc))
		return false;
	frame->code_id = 0;
	frame->flags |= HOTSPOT_INTERRUPTED;
	keep_runtime_frame(&s->runtime, frame);
	return true;
}

INLINE bool start_in_native(struct scratch *s, const struct hotspot_layout *vm)
{
	struct hotspot_memory *memory = memory_in(s);
	__u64 pointer = s->runtime.thread_pointer;
	__u64 thread = find_java_thread(s, vm, pointer + GLIBC_KEYS_OFFSET);

	if (!thread)
		thread = find_java_thread(s, vm, peek_word(NULL, pointer + MUSL_KEYS_OFFSET));
	memory->chunk_address = 1;
	/* A thread that runs no Java has other fields there. */
	return thread && start_at_anchor(&memory->cursor, thread + vm->anchor, s->walk.sp) &&
	       heap_of(vm, memory->cursor.pc);
}

INLINE int read_hotspot(struct scratch *s, const struct hotspot_layout *vm)
{
	struct runs *runs = (void *)s->runtime.state;
	struct hotspot_search search = { s, vm };

	runs->count = runs->next = 0;
	memory_in(s)->space_seed = s->runtime.space_seed;
	if (vm->call_stub_return &&
	    (heap_of(vm, s->walk.pc) ? start_in_java(s, vm) : start_in_native(s, vm)))
		bpf_loop(MAX_RUNTIME_FRAMES, next_java_frame, &search, 0);
	return 0;
}

/* At the first frame of a run, gives the native walk the frame pointer of the call stub. */
INLINE enum frame_answer skip_java_run(struct scratch *s, const struct hotspot_layout *vm)
{
	struct runs *runs = (void *)s->runtime.state;
	struct walk *walk = &s->walk;
	__u64 run = bounded(runs->next, 7);

	/* While the JVM starts, the recorder may know more than this layout. */
	if (!vm->call_stub_return)
		return walk->range.file_key ? ANSWER_NATIVE : ANSWER_ASK;
	if (!heap_of(vm, walk->pc))
		return ANSWER_NATIVE;
	if (run >= MAX_RUNS || run >= runs->count)
		return ANSWER_ASK;
	runs->next = run + 1;
	if (!runs->all[run].stub_fp || walk->sp + ANCHOR_SLACK_BYTES < runs->all[run].first_sp)
		return ANSWER_STOP;
	/* The runtime's hash covers it. */
	walk->fp = walk->fp_slot = runs->all[run].stub_fp;
	walk->fp_is_folded = true;
	return ANSWER_FRAME_POINTER;
}

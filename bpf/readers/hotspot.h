/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The reader for HotSpot. It finds a thread's Java frames as the JVM does, from the anchor that the
 * thread leaves whenever it calls native code. The native walk then skips each run of them.
 */
#pragma once

#include "bpf/readers/hotspot_memo.h"

#define BLOCK_HINTS 8192
#define THREAD_HINTS 4096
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
	struct java_trail trail;
};

/* The reader's state. */
struct runs {
	__u64 count, next;
	struct {
		__u64 first_sp, stub_fp;
	} all[MAX_RUNS];
};
_Static_assert(sizeof(struct runs) <= sizeof(((struct runtime_walk *)0)->state), "runs");

static __u64 block_hints[BLOCK_HINTS], thread_hints[THREAD_HINTS];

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

	__u64 value = memory->chunk[bounded(address / 8, CHUNK_BYTES / 8 - 1)];

	note_word(&memory->trail, address, value);
	return value;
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

/* Moves the cursor to the frame of an anchor. Its pc may have been left on the stack. */
INLINE void start_at_anchor(struct hotspot_memory *memory, struct anchor anchor)
{
	struct hotspot_cursor *at = &memory->cursor;

	at->run_sp = at->sp = anchor.sp;
	at->fp = anchor.fp;
	at->pc = anchor.pc ? anchor.pc : peek_stack(memory, anchor.sp - 8);
}

/* Reads a Thread from its stack's base to its anchor. False unless that stack is ours. */
INLINE bool read_thread(struct scratch *s, const struct hotspot_layout *vm, __u64 thread)
{
	__u64 *stack = (void *)memory_in(s)->cursor.head; /* its base and its size */
	__u64 bytes = bounded(vm->anchor - vm->stack_base, 0xff) + sizeof(struct anchor);

	return thread >= PAGE_BYTES && process_read(NULL, thread + vm->stack_base, stack, bytes) &&
	       stack[0] - s->walk.sp < stack[1] && !(stack[1] >> 32);
}

INLINE __u64 *thread_hint(const struct scratch *s)
{
	return &thread_hints[s->tid % THREAD_HINTS];
}

struct hotspot_search {
	struct scratch *s;
	const struct hotspot_layout *vm;
};

static long try_key(__u32 index, struct hotspot_search *search)
{
	struct hotspot_memory *memory = memory_in(search->s);
	__u64 thread = memory->chunk[bounded(index, CHUNK_BYTES / 8 - 1)];

	if (!read_thread(search->s, search->vm, thread))
		return 0;
	*thread_hint(search->s) = memory->cursor.blob = thread;
	return 1;
}

/* The JVM keeps its Thread under a pthread key. It is the value that describes this stack. */
GLOBAL int find_java_thread(struct scratch *s, const struct hotspot_layout *vm, __u64 keys)
{
	if (!s || !vm)
		return false;

	struct hotspot_memory *memory = memory_in(s);
	struct hotspot_search search = { s, vm };

	memory->cursor.blob = 0;
	if (process_read(NULL, keys, memory->chunk, THREAD_KEYS * 16))
		bpf_loop(THREAD_KEYS * 2, try_key, &search, 0);
	return memory->cursor.blob != 0;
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
	__u64 saved = peek_stack(memory, frame->code + CALL_WRAPPER_SLOT) + vm->wrapper_anchor;
	__u64 sp = peek_stack(memory, saved);

	if (sp <= at->sp)
		return false;
	start_at_anchor(memory, (struct anchor){ sp, peek_stack(memory, saved + 8),
						 peek_stack(memory, saved + 16) });
	return true;
}

static long next_java_frame(__u32 index, struct hotspot_search *search)
{
	return stop_if(!take_java_frame(search->s, search->vm));
}

/* With a key of 0, no shape is kept. */
INLINE void begin_reading(struct scratch *s, __u64 key, __u64 base, __u64 digest)
{
	struct hotspot_memory *memory = memory_in(s);

	memory->space_seed = s->runtime.space_seed;
	memory->chunk_address = 1;
	memory->trail.base = base;
	memory->trail.digest = digest;
	memory->trail.shape.key = key;
	memory->trail.shape.count = memory->trail.shape.last_word = 0;
}

/* Most interrupted code is in the body of a compiled method. The recorder sees to the rest. */
GLOBAL int start_in_java(struct scratch *s, const struct hotspot_layout *vm)
{
	if (!s || !vm)
		return false;

	struct hotspot_memory *memory = memory_in(s);
	struct hotspot_cursor *at = &memory->cursor;
	struct runtime_frame *frame = s->runtime.frames;

	begin_reading(s, 0, 0, 0);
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

/* False also if the frames' hash could be recalled. */
GLOBAL int start_in_native(struct scratch *s, const struct hotspot_layout *vm)
{
	if (!s || !vm)
		return false;

	struct hotspot_memory *memory = memory_in(s);
	__u64 pointer = s->runtime.thread_pointer;

	if (!read_thread(s, vm, *thread_hint(s)) &&
	    !find_java_thread(s, vm, pointer + GLIBC_KEYS_OFFSET) &&
	    !find_java_thread(s, vm, peek_word(NULL, pointer + MUSL_KEYS_OFFSET)))
		return false;

	struct anchor anchor = *(struct anchor *)(memory->cursor.head +
						  bounded(vm->anchor - vm->stack_base, 0xf8));
	__u64 key = 0, digest = 0, base = anchor.sp - 16;

	if (anchor.sp < s->walk.sp)
		return false;
	if (vm->collections && s->runtime.recall == RECALL_WANTED) {
		key = mix(mix(mix(s->runtime.space_seed, anchor.sp), anchor.pc), anchor.fp);
		digest = mix(key, code_epoch(vm));
		if (recall_java_stack(s, key, base, digest)) {
			s->runtime.recall = RECALL_DONE;
			return false;
		}
	}
	begin_reading(s, key, base, digest);
	start_at_anchor(memory, anchor);
	/* A thread that runs no Java has other fields there. */
	return heap_of(vm, memory->cursor.pc) != NULL;
}

INLINE int read_hotspot(struct scratch *s, const struct hotspot_layout *vm)
{
	struct runs *runs = (void *)s->runtime.state;
	struct hotspot_search search = { s, vm };

	runs->count = runs->next = 0;
	if (!vm->call_stub_return ||
	    !(heap_of(vm, s->walk.pc) ? start_in_java(s, vm) : start_in_native(s, vm)))
		return 0;
	bpf_loop(MAX_RUNTIME_FRAMES, next_java_frame, &search, 0);
	return keep_java_shape(&memory_in(s)->trail, s->runtime.hash, s->runtime.serial);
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

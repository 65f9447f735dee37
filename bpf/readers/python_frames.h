/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Reads CPython's frames and code objects. The kernel runs this for the current thread, and the
 * recorder for threads that sleep, so whoever includes it first defines read_memory().
 */
#pragma once

#include "bpf/compiler.h"
#include "bpf/readers/python_abi.h"

#define HEADER_BYTES 256 /* room for the fields of a thread state, a frame or a code object */
#define FRAME_WINDOW_BYTES 2048
#define SMALLEST_PAGE_BYTES 4096
#define HASHED_WORDS 32 /* of a name or a line table */

/* The layout of the working memory. */
struct python_buffers {
	__u8 frames[FRAME_WINDOW_BYTES + HEADER_BYTES];
	__u8 header[2 * HEADER_BYTES];
	__u64 text[HASHED_WORDS];
};

struct python_walk {
	__u64 next_frame;
	__u64 window_start, window_bytes;
	__u64 code, code_id, header_hash; /* of the frame before */
	struct {
		__u64 address, bytes, width;
	} text;
	struct {
		__u64 length, hash, flags;
	} string; /* the header of the object that holds that text */
};

INLINE struct python_walk *state_of(struct runtime_walk *walk)
{
	_Static_assert(sizeof(struct python_walk) <= sizeof(walk->state), "python_walk");
	return (struct python_walk *)walk->state;
}

INLINE __u64 word_at(const __u8 *header, __u8 offset)
{
	return *(const __u64 *)(header + offset);
}

INLINE __u32 int_at(const __u8 *header, __u8 offset)
{
	return *(const __u32 *)(header + offset);
}

INLINE __u64 read_word(struct runtime_walk *walk, __u64 address)
{
	__u64 word = 0;

	return read_memory(walk, &word, sizeof(word), address) ? word : 0;
}

/* ---- The thread state ---- */

/*
 * CPython clears its current-thread variable when it releases the GIL, but keeps the thread state
 * under a pthread key too. Neither the key nor the C library's layout is published, so these are
 * the places to try: words near the thread pointer for glibc, and an array for musl.
 */
#if defined(__TARGET_ARCH_x86) || defined(__x86_64__)
#define GLIBC_FIRST_SLOT 792
#define GLIBC_SLOT_BYTES 16
#define GLIBC_SLOTS 32
#define MUSL_ARRAY 128
#define PTHREAD_REACH_BYTES 0 /* how far a pthread_t can lie below the thread pointer */
#else
#define GLIBC_FIRST_SLOT (-2048)
#define GLIBC_SLOT_BYTES 8
#define GLIBC_SLOTS 128
#define MUSL_ARRAY (-88)
#define PTHREAD_REACH_BYTES 4096
#endif
#define KEY_SLOTS (GLIBC_SLOTS + 32)

/* If a slot leads to this thread's state, reads that and returns true. */
GLOBAL int read_thread_state(struct runtime_walk *walk, const struct python_layout *layout,
			     struct python_buffers *buffers, __u64 slot)
{
	if (!walk || !layout || !buffers)
		return false;

	__u64 base = walk->thread_pointer;
	__u64 place = slot < GLIBC_SLOTS
			      ? base + GLIBC_FIRST_SLOT + slot * GLIBC_SLOT_BYTES
			      : read_word(walk, base + MUSL_ARRAY) + (slot - GLIBC_SLOTS) * 8;
	/* A read that faults is slow, so what is plainly no pointer is not tried. */
	__u64 state = place < SMALLEST_PAGE_BYTES ? 0 : read_word(walk, place);

	return state >= SMALLEST_PAGE_BYTES && state % 8 == 0 && state >> 56 == 0 &&
	       read_memory(walk, buffers->header, layout->thread.id + 8, state) &&
	       base - word_at(buffers->header, layout->thread.id) <= PTHREAD_REACH_BYTES;
}

/* ---- Code objects ---- */

/* Finds the characters of a string or the contents of a bytes object, for the walk's `text`. */
GLOBAL int locate_text(struct runtime_walk *walk, const struct python_layout *layout, __u64 address,
		       int is_string)
{
	if (!walk || !layout)
		return false;

	struct python_walk *state = state_of(walk);
	int is_read = read_memory(walk, &state->string, sizeof(state->string),
				  address + layout->object.size);
	__u64 flags = state->string.flags >> layout->string.flags_shift;

	state->text.address = address + layout->object.bytes_data;
	state->text.width = 1;
	if (is_string) {
		state->text.address =
			address + (flags & STRING_IS_ASCII ? layout->string.ascii_data
							   : layout->string.wide_data);
		/* Only an instance of a subclass keeps them elsewhere. */
		if (is_read && !(flags & STRING_IS_COMPACT))
			state->text.address = read_word(walk, address + layout->string.wide_data);
		state->text.width = flags & 7;
	}
	state->text.bytes = state->string.length * state->text.width;
	return is_read;
}

/* A hash of such an object's length and last bytes. */
GLOBAL __u64 hash_text(struct runtime_walk *walk, struct python_buffers *buffers)
{
	if (!walk || !buffers)
		return 0;

	const struct python_walk *state = state_of(walk);
	__u64 size = state->text.bytes;
	__u64 hash = size;

	if (size > sizeof(buffers->text) - 1)
		size = sizeof(buffers->text) - 1;
	__builtin_memset(buffers->text, 0, sizeof(buffers->text));
	read_memory(walk, buffers->text, bounded(size, sizeof(buffers->text) - 1),
		    state->text.address + hash - size);
	for (int i = 0; i < HASHED_WORDS; i++)
		hash = mix(hash, buffers->text[i]);
	return hash;
}

/* Reads a code object's header, and hashes the fields that never change. 0 if unreadable. */
INLINE __u64 read_code_header(struct runtime_walk *walk, const struct python_layout *layout,
			      __u8 *header, __u64 code)
{
	if (!read_memory(walk, header, layout->code.header_bytes, code))
		return 0;

	__u64 version = layout->code.version ? int_at(header, layout->code.version) : 0;
	__u64 numbers = version << 32 | int_at(header, layout->code.first_line);
	__u64 pointers =
		mix(word_at(header, layout->code.name) << 16, word_at(header, layout->code.file)) +
		mix(word_at(header, layout->code.lines) << 16,
		    word_at(header, layout->code.constants));

	return mix(mix(code << 16 ^ word_at(header, layout->object.size), numbers), pointers) | 1;
}

/* Before 3.12 nothing in a header is unique, so what it points to must be part of the id. */
INLINE __u64 hash_contents(struct runtime_walk *walk, const struct python_layout *layout,
			   struct python_buffers *buffers)
{
	locate_text(walk, layout, word_at(buffers->header, layout->code.name), true);

	__u64 hash = mix(0, hash_text(walk, buffers));

	locate_text(walk, layout, word_at(buffers->header, layout->code.file), true);
	hash = mix(hash, hash_text(walk, buffers));
	locate_text(walk, layout, word_at(buffers->header, layout->code.lines), false);
	return mix(hash, hash_text(walk, buffers));
}

/* The includer's: hash_contents(), or what it gave before for this code object. */
GLOBAL __u64 recall_contents(struct runtime_walk *walk, const struct python_layout *layout,
			     struct python_buffers *buffers);

/* Copies a name or a line table, or its first `limit` bytes: one below a power of 2. */
INLINE void copy_text(struct runtime_walk *walk, const struct python_layout *layout, __u64 address,
		      bool is_string, __u8 *to, __u64 limit, struct python_text *out)
{
	const struct python_walk *state = state_of(walk);
	__u32 is_read = locate_text(walk, layout, address, is_string);
	__u64 bytes = state->text.bytes;

	out->is_cut = !is_string && bytes > limit;
	if (bytes > limit)
		bytes = limit;
	is_read &= read_memory(walk, to, bounded(bytes, limit), state->text.address);
	out->bytes = bytes * is_read;
	out->width = state->text.width;
	out->is_cut |= is_read ^ 1;
	asm volatile("" ::: "memory");
}

/*
 * Describes a frame's code object, with up to `lines_limit` bytes of its line table. Returns the
 * size of that, or 0 if the object is no longer the frame's.
 */
INLINE __u64 describe_code(struct runtime_walk *walk, const struct python_layout *layout,
			   const struct runtime_frame *frame, struct python_code *out,
			   __u64 lines_limit)
{
	if (read_code_header(walk, layout, out->data, frame->code) != frame->extra)
		return 0;

	__u64 name = word_at(out->data, layout->code.name);
	__u64 file = word_at(out->data, layout->code.file);
	__u64 lines = word_at(out->data, layout->code.lines);

	out->first_line = int_at(out->data, layout->code.first_line);
	out->is_final = false;
	copy_text(walk, layout, name, true, out->data, PYTHON_NAME_BYTES, &out->name);

	__u64 used = bounded(out->name.bytes, PYTHON_NAME_BYTES);

	copy_text(walk, layout, file, true, out->data + used, PYTHON_FILE_BYTES, &out->file);
	used += bounded(out->file.bytes, PYTHON_FILE_BYTES);
	copy_text(walk, layout, lines, false, out->data + used, lines_limit, &out->lines);
	return sizeof(*out) + used + out->lines.bytes;
}

/* ---- Frames ---- */

/* From 3.11 a frame's callers mostly lie just below it, so one read covers many. */
INLINE const __u8 *read_frame(struct runtime_walk *walk, const struct python_layout *layout,
			      struct python_buffers *buffers)
{
	struct python_walk *state = state_of(walk);
	__u64 frame = state->next_frame;

	if (frame - state->window_start >= state->window_bytes) {
		__u64 below = frame % SMALLEST_PAGE_BYTES;

		if (below > layout->frame.window_bytes)
			below = layout->frame.window_bytes;
		state->window_start = frame - below;
		state->window_bytes = below + 1;
		if (!read_memory(walk, buffers->frames,
				 bounded(below, FRAME_WINDOW_BYTES - 1) +
					 layout->frame.header_bytes,
				 frame - below))
			return NULL;
	}
	return buffers->frames + bounded(frame - state->window_start, FRAME_WINDOW_BYTES - 8);
}

/* The offset in bytes of the frame's instruction. It is negative before the first. */
INLINE __u32 position_in(struct runtime_walk *walk, const struct python_layout *layout,
			 const __u8 *frame, __u64 code)
{
	if (layout->frame.position_scale)
		return int_at(frame, layout->frame.position) * layout->frame.position_scale;

	__u64 start = code + layout->code.header_bytes;
	__u64 copy = layout->frame.copy_index ? int_at(frame, layout->frame.copy_index) : 0;

	/* Without a GIL, each thread but one runs its own copy of the bytecode. */
	if (copy)
		start = read_word(walk, read_word(walk, code + layout->code.copies) + 8 + 8 * copy);
	return word_at(frame, layout->frame.position) - start;
}

/* A code object's type has the size of its header, as no other has. */
INLINE bool is_code(struct runtime_walk *walk, struct python_layout *layout, const __u8 *header)
{
	__u64 type = word_at(header, layout->object.size - 8);

	if (type != layout->code_type &&
	    read_word(walk, type + layout->object.size + 16) != layout->code.header_bytes)
		return false;
	if (type != layout->code_type)
		layout->code_type = type;
	return true;
}

/* False if it is something else. One that is not in RAM gets the id 0. */
INLINE bool identify_code(struct runtime_walk *walk, struct python_layout *layout,
			  struct python_buffers *buffers, __u64 code)
{
	struct python_walk *state = state_of(walk);

	if (code == state->code)
		return code;
	state->code = code;
	state->header_hash = read_code_header(walk, layout, buffers->header, code);
	state->code_id = 0;
	if (!state->header_hash)
		return true;
	if (!is_code(walk, layout, buffers->header))
		return false;

	__u64 contents = layout->code.version ? 0 : recall_contents(walk, layout, buffers);

	state->code_id = mix(state->header_hash ^ walk->space_seed, contents) | ID_IS_HASH;
	return true;
}

/* Adds the next frame. False when there is no other. */
GLOBAL int take_frame(struct runtime_walk *walk, struct python_layout *layout,
		      struct python_buffers *buffers)
{
	if (!walk || !layout || !buffers)
		return false;

	struct python_walk *state = state_of(walk);
	const __u8 *header = read_frame(walk, layout, buffers);

	if (!header)
		return false;

	struct runtime_frame *frame =
		&walk->frames[bounded(walk->frame_count, MAX_RUNTIME_FRAMES - 1)];
	bool is_entry = header[layout->frame.mark] >= layout->frame.entry_mark;
	__u64 code = word_at(header, layout->frame.code) & ~3ULL;

	state->next_frame = word_at(header, layout->frame.previous);
	*frame = (struct runtime_frame){ .flags = (is_entry ? PYTHON_ENTRY : 0) |
						  (is_entry && !state->next_frame ? PYTHON_OUTERMOST
										  : 0) };
	if (is_entry && layout->frame.entry_is_shim) {
		frame->flags |= PYTHON_SHIM;
	} else {
		if (!identify_code(walk, layout, buffers, code))
			return false;
		frame->code = code;
		frame->position = position_in(walk, layout, header, code);
		frame->code_id = state->code_id;
		frame->extra = state->header_hash;
	}
	walk->frame_count++;
	walk->hash = mix(walk->hash + ((__u64)frame->position << 8 | frame->flags),
			 frame->code_id ^ frame->code);
	return state->next_frame != 0;
}

/* From `thread.frame` of the thread state. False if the thread runs no Python code. */
INLINE bool begin_frames(struct runtime_walk *walk, const struct python_layout *layout, __u64 start)
{
	struct python_walk *state = state_of(walk);

	state->next_frame = layout->thread.has_cframe
				    ? read_word(walk, start + layout->thread.cframe_frame)
				    : start;
	state->window_bytes = 0;
	state->code = 0;
	walk->frame_count = 0;
	walk->hash = 0;
	return state->next_frame;
}

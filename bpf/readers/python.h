/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The reader for CPython. */
#pragma once

#include "bpf/state.h"

/* Copies the current task's memory. False if any of it is not in RAM. */
INLINE bool read_memory(struct runtime_walk *walk, void *to, __u64 size, __u64 from)
{
	return bpf_probe_read_user(to, size, (void *)from) == 0;
}

#include "bpf/readers/python_frames.h"

#define PROLOGUE_BYTES 1024 /* of the interpreter's loop, at most */
#define RECALLED_CODES 8192
#define TRUSTED_USES 4096
#define CHECK_PERIOD 64

/*
 * Hashing a code object's contents takes six more reads, where a frame otherwise needs one.
 * So they are trusted once they have stayed the same for many uses, and are then checked only in
 * one walk of CHECK_PERIOD. An address at which two code objects were seen is never trusted again.
 */
static struct recalled_code {
	__u64 place;
	__u64 check; /* the header's hash xor `contents`, so that half of an update matches none */
	__u64 contents;
	__s64 uses; /* negative if the address has been reused */
} recalled_codes[RECALLED_CODES];

GLOBAL __u64 recall_contents(struct runtime_walk *walk, const struct python_layout *layout,
			     struct python_buffers *buffers)
{
	if (!walk || !layout || !buffers)
		return 0;

	const struct python_walk *state = state_of(walk);
	__u64 place = mix(state->code, walk->space_seed);
	volatile struct recalled_code *recalled = &recalled_codes[place % RECALLED_CODES];
	__u64 before = recalled->contents;
	bool is_known = recalled->place == place;
	bool is_same = is_known && (recalled->check ^ before) == state->header_hash;

	if (is_same && recalled->uses >= TRUSTED_USES && walk->serial % CHECK_PERIOD)
		return before;

	__u64 contents = hash_contents(walk, layout, buffers);

	if (is_same && contents == before) {
		if ((__u64)recalled->uses < TRUSTED_USES)
			recalled->uses++;
		return contents;
	}
	/* A page that was not in RAM before also changes the hash, but only in the first uses. */
	recalled->uses = is_known && (!is_same || (__u64)recalled->uses > CHECK_PERIOD) ? -1 : 0;
	recalled->place = place;
	recalled->check = state->header_hash ^ contents;
	recalled->contents = contents;
	return contents;
}

struct python_reading {
	struct runtime_walk *walk;
	struct python_layout *layout;
	struct python_buffers *buffers;
};

static long try_slot(__u32 slot, struct python_reading *reading)
{
	if (!read_thread_state(reading->walk, reading->layout, reading->buffers, slot))
		return 0;
	reading->layout->key_slot = slot + 1;
	return 1;
}

static long take_next_frame(__u32 index, struct python_reading *reading)
{
	return stop_if(!take_frame(reading->walk, reading->layout, reading->buffers));
}

/* Returns whether they lead to the thread's outermost frame. */
INLINE bool take_frames(struct runtime_walk *walk, struct python_layout *layout,
			struct python_buffers *buffers, __u64 start)
{
	struct python_reading reading = { walk, layout, buffers };

	if (!begin_frames(walk, layout, start))
		return false;
	bpf_loop(MAX_RUNTIME_FRAMES, take_next_frame, &reading, 0);
	return walk->frame_count &&
	       walk->frames[bounded(walk->frame_count - 1, MAX_RUNTIME_FRAMES - 1)].flags &
		       PYTHON_OUTERMOST;
}

INLINE int read_python_stack(struct runtime_walk *walk, struct python_layout *layout,
			     struct python_buffers *buffers)
{
	struct python_reading reading = { walk, layout, buffers };

	if (!layout->key_slot)
		bpf_loop(KEY_SLOTS, try_slot, &reading, 0);
	if (!layout->key_slot || !read_thread_state(walk, layout, buffers, layout->key_slot - 1))
		return 0;

	__u64 start = word_at(buffers->header, layout->thread.frame);

	if (take_frames(walk, layout, buffers, start) || !layout->thread.has_cframe ||
	    walk->pc - layout->loop[0].start > PROLOGUE_BYTES)
		return 0;
	/* The loop publishes its _PyCFrame before it fills it in. The one before it is whole. */
	take_frames(walk, layout, buffers,
		    read_word(walk, start + layout->thread.cframe_frame + 8));
	return 0;
}

GLOBAL int read_python_code(struct runtime_walk *walk, const struct python_layout *layout,
			    struct code_record *record)
{
	if (!walk || !layout || !record)
		return 0;
	return describe_code(walk, layout,
			     &walk->frames[bounded(walk->wanted_frame, MAX_RUNTIME_FRAMES - 1)],
			     (void *)record->data, PYTHON_LINES_BYTES);
}

INLINE int read_python(struct runtime_walk *walk, struct runtime_layout *layout,
		       struct code_record *record, enum runtime_request request)
{
	if (request == READ_CODE)
		return read_python_code(walk, (void *)layout->words, record);
	if (request == READ_STACK)
		return read_python_stack(walk, (void *)layout->words, (void *)record->data);
	return 0;
}

/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The reader for V8. JavaScript's frames are native ones, so it looks at each as the walk meets it.
 */
#pragma once

#include "bpf/state.h"

#include "bpf/readers/v8_frames.h"

/* They mostly lie in the part of the stack that the walk has just read. */
INLINE void read_slots(struct scratch *s, struct v8_slots *slots)
{
	__u64 address = s->walk.fp - sizeof(*slots);
	__u64 offset = address - s->walk.window_address;

	if (offset <= CHUNK_BYTES - sizeof(*slots))
		*slots = *(struct v8_slots *)(s->window + bounded(offset, CHUNK_BYTES - 8));
	else
		process_read(NULL, address, slots, sizeof(*slots));
}

INLINE enum frame_answer read_v8_frame(struct scratch *s, const struct v8_layout *v8)
{
	struct runtime_walk *found = &s->runtime;
	struct walk *walk = &s->walk;
	const struct range *range = &walk->range;
	struct runtime_frame *frame =
		&found->frames[bounded(found->frame_count, MAX_RUNTIME_FRAMES - 1)];
	struct v8_slots slots;
	struct v8_function *function = (void *)found->state;

	if (range->file_key && !is_v8_builtin(v8, walk->pc, range->file_offset, range->size))
		return ANSWER_NATIVE;
	/* Which function a frame runs is not on the stack, so the memo cannot tell. */
	walk->fits_shape = false;
	if (found->frame_count >= MAX_RUNTIME_FRAMES)
		return ANSWER_STOP;
	read_slots(s, &slots);
	if (runs_function(&slots, walk->fp - walk->sp)) {
		v8_describe(NULL, v8, &slots, range->file_key ? 0 : walk->pc, walk->fp - walk->sp,
			    function, frame);
		frame->flags = walk->frame_count;
		keep_runtime_frame(found, frame);
	}
	return ANSWER_FRAME_POINTER;
}

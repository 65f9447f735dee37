/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The reader for V8. JavaScript's frames are native ones, so it looks at each as the walk meets it.
 */
#pragma once

#include "bpf/state.h"

#include "bpf/readers/v8_frames.h"

INLINE enum frame_answer read_v8_frame(struct scratch *s, const struct v8_layout *v8)
{
	struct runtime_walk *found = &s->runtime;
	struct walk *walk = &s->walk;
	const struct range *range = &walk->range;
	struct runtime_frame *frame =
		&found->frames[bounded(found->frame_count, MAX_RUNTIME_FRAMES - 1)];
	struct v8_slots slots;

	if (range->file_key && !is_v8_builtin(v8, walk->pc, range->file_offset, range->size))
		return ANSWER_NATIVE;
	/* Which function a frame runs is not on the stack, so the memo cannot tell. */
	walk->fits_shape = false;
	if (found->frame_count >= MAX_RUNTIME_FRAMES)
		return ANSWER_STOP;
	process_read(NULL, walk->fp - sizeof(slots), &slots, sizeof(slots));
	if (v8_describe(NULL, v8, &slots, walk->pc, walk->fp - walk->sp, frame)) {
		frame->flags = walk->frame_count;
		keep_runtime_frame(found, frame);
	}
	return ANSWER_FRAME_POINTER;
}

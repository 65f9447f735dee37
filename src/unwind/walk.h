/* The walk over a copied stack. */
#pragma once

#include "unwind/unwinder.h"

struct walk {
	struct unwinder *unwinder;
	const struct process *process; /* may be NULL */
	/* Unless NULL, is told each rule that was used in a file; never FRAME_UNDESCRIBED. */
	void (*used)(void *context, const struct unwind_file *file, const struct machine *machine,
		     uint64_t offset, bool is_exact, const struct frame_rule *rule);
	void *context;
	/* The walk appends to these, as struct chain describes them. */
	uint64_t *frames;
	uint32_t frame_count;
};

/*
 * Takes the snapshot's frame and all its callers, up to MAX_USER_FRAMES in all. `is_exact` says
 * that its pc was interrupted. Returns STACK_COMPLETE or STACK_INCOMPLETE.
 */
enum stack_state walk_snapshot(struct walk *walk, const struct snapshot *snapshot, bool is_exact);

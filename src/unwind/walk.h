/* The walk over a copied stack. */
#pragma once

#include "unwind/unwinder.h"

/* What Go's runtime has noted of a thread's two stacks. All zeroes if nothing is known. */
struct go_position {
	uint64_t sp; /* where the goroutine's stack goes on; 0 once the walk is on it */
	uint64_t pc;
	uint64_t link;
	uint64_t system_sp; /* where the system stack goes on, above a callback from C */
	bool is_in_scheduler;
};

struct walk;

/* Knows the frames of a runtime's generated code. */
struct walk_guide {
	/*
	 * Unless NULL, is asked about each frame, and may set the frame's frame pointer. True if it
	 * has set `rule`. The frames before this one are in `walk`.
	 */
	bool (*find_rule)(void *context, const struct walk *walk, const struct mapping *mapping,
			  struct snapshot *frame, bool is_exact, struct frame_rule *rule);
	void *context;
};

struct walk {
	struct unwinder *unwinder;
	const struct process *process; /* may be NULL */
	/* Unless NULL, is told each rule that was used in a file; never FRAME_UNDESCRIBED. */
	void (*used)(void *context, const struct unwind_file *file, const struct machine *machine,
		     uint64_t offset, bool is_exact, const struct frame_rule *rule);
	void *context;
	struct go_position go;
	struct walk_guide guide;
	/* The walk appends to these, as struct chain describes them. */
	uint64_t *frames;
	uint32_t frame_count;
};

/*
 * Takes the snapshot's frame and all its callers, up to MAX_USER_FRAMES in all. `is_exact` says
 * that its pc was interrupted. Returns STACK_COMPLETE or STACK_INCOMPLETE.
 */
enum stack_state walk_snapshot(struct walk *walk, const struct snapshot *snapshot, bool is_exact);

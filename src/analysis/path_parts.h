/* The critical path, added up by thread and by what each did. */
#pragma once

#include "analysis/waits.h"

struct path_part {
	const struct traced_thread *thread;
	enum path_state state;
	enum waker_kind waker;		       /* for PATH_BLOCKED */
	const struct stack *stack;	       /* likewise; else one without frames */
	const struct traced_thread *polls_for; /* see struct path_step */
	uint64_t first_ns;
	uint64_t ns;
	uint64_t count;
};

struct path_thread {
	const struct traced_thread *thread;
	uint64_t ns;
	uint64_t state_ns[PATH_BLOCKED + 1];
	uint64_t longest_ns; /* of its stretches on the path */
	uint64_t longest_from_ns;
	const struct path_part *longest_wait;  /* its heaviest blocked part, or NULL */
	const struct traced_thread *polls_for; /* the last for which it did, or NULL */
};

/* The parts, and also the threads, add up to `until_ns` - `from_ns`. */
struct path_parts {
	const struct traced_process *process; /* whose end it leads to; NULL without a path */
	uint64_t from_ns;
	uint64_t until_ns;
	struct intern parts;		 /* of struct path_part, from the last to appear */
	VEC(struct path_thread) threads; /* in the order of their longest stretches */
};

/* `out` starts as all zeroes. False when out of memory. */
bool path_parts_find(const struct wait_analysis *analysis, struct path_parts *out);
void cleanup_path_parts(struct path_parts *path);

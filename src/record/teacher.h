/* Finishes the stacks that the kernel could not, and teaches it the rules that this took. */
#pragma once

#include "bpf/abi.h"
#include "unwind/walk.h"

union finished_stack {
	struct stack_record record;
	uint8_t room[sizeof(struct stack_record) + MAX_USER_FRAMES * sizeof(uint64_t)];
};

/* All zeroes but for these two is a new teacher. */
struct teacher {
	struct shared *shared;
	struct unwinder *unwinder;
	struct map shadows; /* by the index of their scratch area */
	uint8_t stack[STACK_COPY_BYTES];
};

void teacher_deinit(struct teacher *teacher);

/* Takes each record that is WALKED_MEMORY, in order. It goes no further. */
int teacher_keep_memory(struct teacher *teacher, const struct stack_record *record,
			struct cb_error *err);

/*
 * Takes each record that is WALKED_TO_MISS, in order. `process` has the mappings of that moment,
 * or is NULL.
 */
int teacher_finish(struct teacher *teacher, const struct process *process, struct walk_guide guide,
		   const struct stack_record *miss, union finished_stack *out,
		   struct cb_error *err);

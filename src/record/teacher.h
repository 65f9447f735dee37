/* Finishes the stacks that the kernel could not, and teaches it the rules that this took. */
#pragma once

#include "bpf/abi.h"
#include "unwind/codes.h"

union finished_stack {
	struct stack_record record;
	uint8_t room[sizeof(struct stack_record) + MAX_USER_FRAMES * sizeof(uint64_t)];
};

/* `miss` is WALKED_TO_MISS, and `process` has the mappings of that moment, or is NULL. */
void teacher_finish(struct shared *shared, struct codes *codes, const struct process *process,
		    const struct stack_record *miss, union finished_stack *out);

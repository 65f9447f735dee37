/*
 * With --sampled the kernel does not see code being mapped, and goes on unwinding an address by the
 * rules of the file that was there. So the recorder tells it, and cuts short the stacks that were
 * walked through such an address in between.
 */
#pragma once

#include "record/teacher.h"

/* Of one process. All zeroes is none. */
struct replaced_code {
	uint64_t start;
	uint64_t end;
	uint64_t until_ns; /* when the kernel had been told */
};

/* Takes an mmap event before the table does. */
void replaced_code_follow(struct replaced_code *replaced, struct processes *table,
			  const struct event *event, struct shared *shared);

/* Returns the stack, or a copy in `room` without the callers of such code. They may be the same. */
const struct stack_record *replaced_code_cut(const struct replaced_code *replaced,
					     const struct stack_record *stack,
					     union finished_stack *room);

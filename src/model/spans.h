/* Turns the entries and exits of one thread's instrumented functions into span events. */
#pragma once

#include "base/vec.h"
#include "model/event.h"

struct open_span {
	uint64_t address;
	uint64_t begin_ns;
	uint64_t inner_ns;
};

/* Set `pid` and `tid`, and zero the rest. Times must not decrease. */
struct span_stack {
	uint32_t pid;
	uint32_t tid;
	uint32_t cpu;
	VEC(struct open_span) open; /* outermost first */
};

/* `address` stands for the function in the events' chains. */
int span_begin(struct span_stack *stack, uint64_t address, uint64_t time_ns,
	       const struct sink *sink, struct cb_error *err);

/* Ends the innermost span, which must exist. */
int span_end(struct span_stack *stack, bool is_finished, uint64_t time_ns, const struct sink *sink,
	     struct cb_error *err);

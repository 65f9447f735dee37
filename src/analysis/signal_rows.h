/* The signals that arrived, counted, and the processes that they killed. */
#pragma once

#include "base/intern.h"
#include "model/consumer.h"
#include "model/deaths.h"

/* The signals of one process that are alike in kind, effect, stack and sender. */
struct signal_row {
	uint32_t pid;
	uint32_t tid; /* this and the next three are of the first */
	const char *comm;
	uint64_t time_ns;
	struct signal_info info;
	bool was_seen; /* otherwise only the wait status tells of it, and `info` has just a number
			*/
	enum signal_step step;
	const struct stack *stack; /* NULL unless it was seen */
	struct signal_sender sender;
	uint64_t count;
	/* Once it has killed the process: */
	bool has_killed;
	bool is_grave; /* a crash, or the OOM killer */
	struct death death;
	struct death_text cause;
};

/* Starts as all zeroes. Its stacks and names are the correlator's. */
struct signal_rows {
	struct intern rows;
	VEC(struct signal_row *) sorted; /* deaths, the gravest first; then the most frequent */
};

struct consumer signal_rows_consumer(struct signal_rows *signals);
void signal_rows_sort(struct signal_rows *signals);
void signal_rows_deinit(struct signal_rows *signals);

/* What the agent tells Prometheus: the sum of one report after another. See docs/agent.md. */
#pragma once

#include "agent/counters.h"
#include "analysis/causes.h"

struct metrics {
	struct counters table;
	uint64_t forget_after_ns;
	uint64_t start_time_ns; /* since 1970 */
	uint64_t recorded_ns;
	uint64_t lost[LOSS_KINDS];
	uint64_t complete_stacks;
	uint64_t incomplete_stacks;
};

/* `has_counts` is for a summary. A container's series go `forget_after_ns` after it has. */
void metrics_init(struct metrics *metrics, bool has_counts, size_t max_series,
		  uint64_t forget_after_ns);
void metrics_deinit(struct metrics *metrics);

/* For the report of the next `length_ns`. Keeps nothing that points into it. */
int metrics_add(struct metrics *metrics, struct report *report, const struct causes *causes,
		uint64_t length_ns, struct cb_error *err);

/* In Prometheus's text format, version 0.0.4. */
void metrics_print(const struct metrics *metrics, FILE *out);

/* Puts records in time order. perf writes them as it drains each CPU's buffer in turn. */
#pragma once

#include "formats/perf/container/record_reader.h"

struct sorted_record {
	uint64_t time_ns;
	size_t position; /* in the arena, which also tells the order of arrival */
};

/* All zeroes, but for the first three fields, is empty. */
struct sorter {
	int (*deliver)(void *context, const struct perf_record *record, struct cb_error *err);
	void *context;
	bool swap;

	VEC(struct sorted_record) waiting;
	struct blob arena;
	struct blob spare_arena;
	uint64_t newest_ns;
	uint64_t last_round_ns; /* the newest time when the last round ended */
};

void sorter_deinit(struct sorter *sorter);

int sorter_add(struct sorter *sorter, const struct perf_record *record, uint64_t time_ns,
	       struct cb_error *err);

/* No later record is older than those before the previous round's end, so these are delivered. */
int sorter_end_round(struct sorter *sorter, struct cb_error *err);

/* Delivers the older half, for a file whose rounds are too long to hold. */
int sorter_release_half(struct sorter *sorter, struct cb_error *err);

int sorter_finish(struct sorter *sorter, struct cb_error *err);

static inline size_t sorter_bytes(const struct sorter *sorter)
{
	return sorter->arena.bytes.count + sorter->waiting.count * sizeof(struct sorted_record);
}

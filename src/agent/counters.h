/*
 * Counters by container, of which there are never more than a set number, and their text for
 * Prometheus. What has no room is added to the container "(other)", so that sums stay right.
 */
#pragma once

#include <stdio.h>

#include "base/intern.h"

/* Less would not hold the last resort of each metric. */
#define MIN_SERIES 100

struct metric {
	const char *name;
	const char *help;
	bool is_time; /* it is added up in nanoseconds, and written in seconds */
	/* For a histogram of times: the upper bounds of its buckets, but for the last one. */
	const uint64_t *bounds_ns;
	size_t bound_count;
};

/* Zero it and set the fields of the first paragraph. */
struct counters {
	const struct metric *metrics; /* at most 255 */
	size_t metric_count;
	size_t limit; /* on `count`; at least MIN_SERIES */

	struct map containers;
	size_t count;	    /* as Prometheus counts: each bucket is a series */
	uint64_t overflows; /* additions that went to "(other)" */
	uint64_t time_ns;   /* the caller's present */
	bool is_out_of_memory;
};

/*
 * Adds to a counter one value; or to a histogram the count of each bucket alone, and then the sum.
 * `container` and `labels` are lists of labels as Prometheus reads them. Only `labels` may be "".
 */
void counters_add(struct counters *table, const char *container, size_t metric, const char *labels,
		  const uint64_t *values);

/* The container is still there, though it may have added nothing. */
void counters_keep(struct counters *table, const char *container);

/* Drops the containers that have not been added to or kept for this long. */
void counters_forget(struct counters *table, uint64_t age_ns);

void counters_print(const struct counters *table, FILE *out);
void counters_print_heading(FILE *out, const char *name, const char *type, const char *help);
void counters_print_seconds(FILE *out, uint64_t ns);

void counters_deinit(struct counters *table);

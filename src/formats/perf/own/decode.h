/*
 * Turns records into events. The event borrows from the record and from the space. Each function
 * returns 1 for an event, 0 for a record that makes none, or -EBADMSG for a damaged one.
 */
#pragma once

#include "formats/perf/container/sample.h"
#include "formats/perf/own/schema.h"

struct decode_space {
	uint64_t kernel[MAX_KERNEL_FRAMES];
	uint64_t user[MAX_USER_FRAMES];
	uint32_t histogram[SUM_BUCKETS];
	struct source_location locations[MAX_NAME_LOCATIONS];
};

/* A sample of our own recordings. */
int decode_own_sample(enum own_event own, enum abi abi, const struct perf_record *record,
		      const struct perf_sample *sample, struct decode_space *space,
		      struct event *out, struct cb_error *err);

/* The items of an OWN_INFO sample; none if it is damaged. */
struct cursor decode_own_info(const struct perf_record *record, const struct perf_sample *sample);

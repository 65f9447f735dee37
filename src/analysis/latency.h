/*
 * A histogram of durations in at most 8 KB, however many there are. A bucket is at most 1/16 of
 * its lower bound wide. All zeroes is an empty one.
 */
#pragma once

#include "model/event.h"

struct latency {
	uint64_t count;
	uint64_t total_ns;
	uint64_t min_ns; /* or less */
	uint64_t max_ns;
	uint64_t *buckets; /* buckets[i] counts bucket number first_bucket + i */
	uint16_t first_bucket;
	uint16_t bucket_count;
	bool is_coarse; /* it took in a sum, whose durations are known to a factor of 2 */
};

/* Each of these is false when out of memory. */
bool latency_add(struct latency *latency, uint64_t ns);
bool latency_add_sum(struct latency *latency, const struct sum_event *sum);
bool latency_merge(struct latency *into, const struct latency *from);

/* The duration that `percent` of them do not exceed, to within 3%; 0 if there are none. */
uint64_t latency_percentile(const struct latency *latency, unsigned percent);

/* The least duration in a bucket. */
uint64_t latency_bucket_ns(unsigned bucket);

void latency_deinit(struct latency *latency);

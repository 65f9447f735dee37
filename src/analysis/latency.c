#include "analysis/latency.h"

#include <stdlib.h>

#include "base/numbers.h"

#define STEP_BITS 4
#define STEPS (1U << STEP_BITS) /* buckets for each power of two */

static unsigned bucket_of(uint64_t ns)
{
	if (ns < STEPS)
		return ns;

	unsigned shift = 63 - __builtin_clzll(ns) - STEP_BITS;

	return shift * STEPS + (ns >> shift);
}

uint64_t latency_bucket_ns(unsigned bucket)
{
	return bucket < STEPS ? bucket : (uint64_t)(STEPS + bucket % STEPS) << (bucket / STEPS - 1);
}

static bool widen(struct latency *latency, unsigned bucket)
{
	unsigned old_first = latency->bucket_count ? latency->first_bucket : bucket;
	unsigned first = min_u64(old_first, bucket);
	unsigned count = max_u64(old_first + latency->bucket_count, bucket + 1) - first;
	uint64_t *buckets = calloc(max_u64(count, 1), sizeof(*buckets));

	if (!buckets)
		return false;
	if (latency->buckets)
		memcpy(buckets + (old_first - first), latency->buckets,
		       latency->bucket_count * sizeof(*buckets));
	free(latency->buckets);
	latency->buckets = buckets;
	latency->first_bucket = first;
	latency->bucket_count = count;
	return true;
}

static bool add_to_bucket(struct latency *latency, unsigned bucket, uint64_t count)
{
	if (bucket - latency->first_bucket >= latency->bucket_count && !widen(latency, bucket))
		return false;
	latency->buckets[bucket - latency->first_bucket] += count;
	latency->count += count;
	return true;
}

bool latency_add(struct latency *latency, uint64_t ns)
{
	latency->min_ns = latency->count ? min_u64(latency->min_ns, ns) : ns;
	latency->total_ns += ns;
	latency->max_ns = max_u64(latency->max_ns, ns);
	return add_to_bucket(latency, bucket_of(ns), 1);
}

bool latency_add_sum(struct latency *latency, const struct sum_event *sum)
{
	latency->total_ns += sum->total_ns;
	latency->max_ns = max_u64(latency->max_ns, sum->max_ns);
	latency->min_ns = 0;
	latency->is_coarse = true;
	for (unsigned i = 0; i < SUM_BUCKETS; i++) {
		uint64_t middle_ns = min_u64((3ULL << i) / 2, sum->max_ns);

		if (sum->histogram[i] &&
		    !add_to_bucket(latency, bucket_of(middle_ns), sum->histogram[i]))
			return false;
	}
	return true;
}

bool latency_merge(struct latency *into, const struct latency *from)
{
	if (from->count)
		into->min_ns = into->count ? min_u64(into->min_ns, from->min_ns) : from->min_ns;
	into->total_ns += from->total_ns;
	into->max_ns = max_u64(into->max_ns, from->max_ns);
	into->is_coarse |= from->is_coarse;
	for (unsigned i = 0; i < from->bucket_count; i++)
		if (from->buckets[i] &&
		    !add_to_bucket(into, from->first_bucket + i, from->buckets[i]))
			return false;
	return true;
}

uint64_t latency_percentile(const struct latency *latency, unsigned percent)
{
	uint64_t rank = (latency->count * percent + 99) / 100;
	uint64_t seen = 0;

	for (unsigned i = 0; rank < latency->count && i < latency->bucket_count; i++) {
		unsigned bucket = latency->first_bucket + i;
		uint64_t low_ns = latency_bucket_ns(bucket);

		seen += latency->buckets[i];
		if (seen >= rank)
			return min_u64(
				max_u64(low_ns + (latency_bucket_ns(bucket + 1) - low_ns) / 2,
					latency->min_ns),
				latency->max_ns);
	}
	return latency->max_ns;
}

void latency_deinit(struct latency *latency)
{
	free(latency->buckets);
	*latency = (struct latency){};
}

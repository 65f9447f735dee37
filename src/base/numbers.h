/* Arithmetic and units. */
#pragma once

#include <stdint.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL
#define KIB 1024ULL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static inline uint64_t less_or_zero(uint64_t a, uint64_t b)
{
	return a - min_u64(a, b);
}

/* For qsort: negative, zero or positive. */
static inline int compare_u64(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/* A reading of a clock with this frequency, in nanoseconds; INT64_MAX at most. */
static inline uint64_t ticks_to_ns(uint64_t ticks, uint64_t ticks_per_s)
{
	unsigned __int128 ns = (unsigned __int128)ticks * NS_PER_S / ticks_per_s;

	return ns < INT64_MAX ? ns : INT64_MAX;
}

/* `alignment` is a power of two. */
static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
	return (value + alignment - 1) & ~(alignment - 1);
}

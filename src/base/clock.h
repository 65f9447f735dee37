/* The clocks, in nanoseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#include "base/numbers.h"

static inline uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* The clock of every event. */
static inline uint64_t monotonic_ns(void)
{
	return clock_ns(CLOCK_MONOTONIC);
}

static inline uint64_t thread_cpu_ns(void)
{
	return clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

/* What to add to a time of monotonic_ns() for nanoseconds since 1970. */
static inline int64_t wall_offset_ns(void)
{
	return clock_ns(CLOCK_REALTIME) - monotonic_ns();
}

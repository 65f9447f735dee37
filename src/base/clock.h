/* The clock that every recording uses. */
#pragma once

#include <time.h>

#include "base/numbers.h"

static inline uint64_t monotonic_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec;
}

/* What to add to a time of monotonic_ns() for nanoseconds since 1970. */
static inline int64_t wall_offset_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	return now.tv_sec * NS_PER_S + now.tv_nsec - monotonic_ns();
}

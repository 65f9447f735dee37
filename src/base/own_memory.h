/* How much memory this process has. */
#pragma once

#include <stdint.h>

#include "base/scoped.h"

/* All zeroes without /proc. */
struct own_memory {
	uint64_t resident_bytes;
	uint64_t data_bytes; /* private and writable, whether resident or not */
};

static inline struct own_memory own_memory(void)
{
	scoped(file) FILE *statm = fopen("/proc/self/statm", "re");
	unsigned long resident, data;

	if (!statm || fscanf(statm, "%*u %lu %*u %*u %*u %lu", &resident, &data) != 2)
		return (struct own_memory){};
	return (struct own_memory){ resident * getpagesize(), data * getpagesize() };
}

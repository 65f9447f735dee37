#pragma once

#include <stddef.h>
#include <stdint.h>

/* In an array that is sorted by `field`, how many items have it at or below `limit`. */
#define count_up_to_in(items, count, field, limit)             \
	({                                                     \
		size_t low_ = 0;                               \
		size_t high_ = (count);                        \
		while (low_ < high_) {                         \
			size_t middle_ = (low_ + high_) / 2;   \
			if ((items)[middle_].field <= (limit)) \
				low_ = middle_ + 1;            \
			else                                   \
				high_ = middle_;               \
		}                                              \
		low_;                                          \
	})

/* The same for a VEC. */
#define count_up_to(vec, field, limit) count_up_to_in((vec)->items, (vec)->count, field, limit)

/* A growable array: `VEC(struct row) rows = {};`. Growing moves the items. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#define VEC(type)                \
	struct {                 \
		type *items;     \
		size_t count;    \
		size_t capacity; \
	}

bool vec_grow(void *items_pointer, size_t *capacity, size_t count, size_t more, size_t item_size);

/* Makes room for `more` items beyond the count. False when out of memory. */
#define vec_reserve(vec, more)                                                 \
	(((vec)->items && (vec)->capacity - (vec)->count >= (size_t)(more)) || \
	 vec_grow(&(vec)->items, &(vec)->capacity, (vec)->count, more, sizeof(*(vec)->items)))

/* Appends a value. False when out of memory. */
#define vec_push(vec, ...) \
	(vec_reserve(vec, 1) && ((vec)->items[(vec)->count++] = (__VA_ARGS__), true))

/* Appends `n` items copied from `source`. False when out of memory. */
#define vec_append(vec, source, n)                                                               \
	({                                                                                       \
		size_t n_ = (n);                                                                 \
		bool room_ = vec_reserve(vec, n_);                                               \
		if (room_ && n_) {                                                               \
			memcpy((vec)->items + (vec)->count, source, n_ * sizeof(*(vec)->items)); \
			(vec)->count += n_;                                                      \
		}                                                                                \
		room_;                                                                           \
	})

/* Adds zeroed items until `index` is one. False when out of memory. */
#define vec_cover(vec, index)                                                                  \
	({                                                                                     \
		size_t more_ = (index) < (vec)->count ? 0 : (index) + 1 - (vec)->count;        \
		bool room_ = vec_reserve(vec, more_);                                          \
		if (room_ && more_) {                                                          \
			memset((vec)->items + (vec)->count, 0, more_ * sizeof(*(vec)->items)); \
			(vec)->count += more_;                                                 \
		}                                                                              \
		room_;                                                                         \
	})

#define vec_for_each(item, vec) \
	for (__auto_type item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)

#define vec_sort(vec, compare) \
	((vec)->items ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) : (void)0)

#define vec_deinit(vec) cleanup_vec(vec)

/* For `scoped(vec) VEC(type) name = {};`. */
void cleanup_vec(void *vec);

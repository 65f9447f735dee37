/*
 * A table that keeps one entry for each distinct key of any length. An entry has a dense index
 * and a zeroed value of `value_size` bytes; neither it nor its key moves until intern_deinit().
 *
 *	struct intern rows = { .value_size = sizeof(struct row) };
 *	struct row *row = intern(&rows, &key, sizeof(key), &is_new);
 *
 * Keys are compared as bytes: a struct used as a key must have no padding.
 */
#pragma once

#include "base/map.h"
#include "base/vec.h"

struct intern {
	size_t value_size;
	struct map by_hash;
	VEC(void *) values; /* in the order of first use */
};

/* The value for a key, made on first use. NULL when out of memory. `is_new` may be NULL. */
void *intern(struct intern *table, const void *key, size_t key_size, bool *is_new);

/* The value for a key, or NULL. */
void *intern_find(const struct intern *table, const void *key, size_t key_size);

/* The table's copy of a value's key: aligned to 8 bytes and followed by a NUL. */
const void *intern_key(const void *value);
size_t intern_key_size(const void *value);
size_t intern_index(const void *value);

/* The table's one copy of a string, or NULL when out of memory. */
const char *intern_string(struct intern *table, const char *string);

/* Empties the table, which keeps its value size. */
void intern_deinit(struct intern *table);

static inline void cleanup_intern(struct intern *table)
{
	intern_deinit(table);
}

#define intern_for_each(type, value, table)                                                       \
	for (type * value, **at_##value = (void *)(table)->values.items;                          \
	     at_##value && (void **)at_##value < (table)->values.items + (table)->values.count && \
	     (value = *at_##value);                                                               \
	     at_##value++)

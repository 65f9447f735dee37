/* A hash map from 64-bit keys to pointers that are not NULL. All zeroes is an empty map. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/hash.h"

struct map_slot {
	uint64_t key;
	void *value;
};

struct map {
	struct map_slot *slots;
	size_t capacity;
	size_t count;
};

/* The slot that holds `key`, or the free one where it would go. The map must have slots. */
static inline struct map_slot *map_probe(const struct map *map, uint64_t key)
{
	size_t mask = map->capacity - 1;
	size_t i = hash_add(0, key) & mask;

	while (map->slots[i].value && map->slots[i].key != key)
		i = (i + 1) & mask;
	return &map->slots[i];
}

static inline void *map_get(const struct map *map, uint64_t key)
{
	return map->count ? map_probe(map, key)->value : NULL;
}

/* Adds or replaces. False when out of memory. */
bool map_put(struct map *map, uint64_t key, void *value);

/* Adds a zeroed value from calloc(). NULL when out of memory. */
void *map_add_zeroed(struct map *map, uint64_t key, size_t size);

static inline void *map_get_or_add(struct map *map, uint64_t key, size_t size)
{
	return map_get(map, key) ?: map_add_zeroed(map, key, size);
}

/* Returns the value that was removed, or NULL. */
void *map_remove(struct map *map, uint64_t key);

/* Empties the map. `destroy`, unless NULL, is called on each value. */
void map_deinit(struct map *map, void (*destroy)(void *value));

/* Visits each `struct map_slot *` in use. The map must not change meanwhile. */
#define map_for_each(slot, map)                                                                   \
	for (struct map_slot *slot = (map)->slots; slot && slot < (map)->slots + (map)->capacity; \
	     slot++)                                                                              \
		if (slot->value)

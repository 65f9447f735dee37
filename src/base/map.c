#include "base/map.h"

#include <stdlib.h>

static bool grow(struct map *map)
{
	struct map bigger = { .capacity = map->capacity ? 2 * map->capacity : 16,
			      .count = map->count };

	bigger.slots = calloc(bigger.capacity, sizeof(*bigger.slots));
	if (!bigger.slots)
		return false;
	map_for_each(slot, map)
		*map_probe(&bigger, slot->key) = *slot;
	free(map->slots);
	*map = bigger;
	return true;
}

bool map_put(struct map *map, uint64_t key, void *value)
{
	if (2 * map->count >= map->capacity && !grow(map))
		return false;

	struct map_slot *slot = map_probe(map, key);

	map->count += !slot->value;
	*slot = (struct map_slot){ key, value };
	return true;
}

void *map_add_zeroed(struct map *map, uint64_t key, size_t size)
{
	void *value = calloc(1, size);

	if (value && map_put(map, key, value))
		return value;
	free(value);
	return NULL;
}

void *map_remove(struct map *map, uint64_t key)
{
	void *value = map_get(map, key);

	if (!value)
		return NULL;

	size_t mask = map->capacity - 1;
	size_t hole = map_probe(map, key) - map->slots;

	/* Pull back each later entry of the run that could not be found across the hole. */
	for (size_t i = (hole + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
		size_t home = hash_add(0, map->slots[i].key) & mask;

		if (((i - home) & mask) >= ((i - hole) & mask)) {
			map->slots[hole] = map->slots[i];
			hole = i;
		}
	}
	map->slots[hole].value = NULL;
	map->count--;
	return value;
}

void map_deinit(struct map *map, void (*destroy)(void *value))
{
	if (destroy)
		map_for_each(slot, map)
			destroy(slot->value);
	free(map->slots);
	*map = (struct map){};
}

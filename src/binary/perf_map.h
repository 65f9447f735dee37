/*
 * A perf map: the lines "START SIZE name" in which a JIT names its code. It is untrusted, and may
 * grow or be written anew at any time. A later line wins. The names stay in the file.
 */
#pragma once

#include "base/vec.h"
#include "binary/location.h"

struct perf_map_line {
	uint64_t start;
	uint32_t size;
	uint32_t name_offset;
	uint32_t name_hash; /* shows that the file still has this name there */
};

/* The addresses that a run of lines spans. A JIT mostly fills its memory in order. */
struct perf_map_block {
	uint64_t lowest;
	uint64_t highest;
};

/* All zeroes is a map that has not been read. */
struct perf_map {
	VEC(struct perf_map_line) lines;
	VEC(struct perf_map_block) blocks;
	uint64_t lines_dropped;
	uint64_t read_bytes;
	uint64_t tail_hash; /* of what came just before `read_bytes` */
	bool is_in_long_line;
};

void perf_map_deinit(struct perf_map *map);

/*
 * Reads what has been added, at most `max_bytes` of it, and starts over if the file was rewritten.
 * A last line without its newline counts only if `is_final`. False if there is more to read.
 */
bool perf_map_update(struct perf_map *map, int fd, uint64_t max_bytes, bool is_final);

/* The number that the next line will get. It never falls. */
static inline uint64_t perf_map_line_count(const struct perf_map *map)
{
	return map->lines_dropped + map->lines.count;
}

static inline size_t perf_map_bytes(const struct perf_map *map)
{
	return map->lines.capacity * sizeof(struct perf_map_line);
}

/* Forgets the older half of the lines. */
void perf_map_shrink(struct perf_map *map);

/* The last line, from number `first` on, that covers `address`; or NULL. */
const struct perf_map_line *perf_map_find(const struct perf_map *map, uint64_t address,
					  uint64_t first);

bool perf_map_read_name(const struct perf_map_line *line, int fd, char name[MAX_NAME_BYTES]);

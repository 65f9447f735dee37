#include "binary/perf_map.h"

#include <unistd.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "binary/hex.h"

#define MAX_FILE_BYTES GIB
#define MAX_LINES (512 * KIB)
#define BLOCK_LINES 128
#define CHUNK_BYTES (64 * KIB)
#define TAIL_BYTES 256

void perf_map_deinit(struct perf_map *map)
{
	vec_deinit(&map->lines);
	vec_deinit(&map->blocks);
}

void perf_map_shrink(struct perf_map *map)
{
	size_t blocks = map->blocks.count / 2;
	size_t lines = blocks * BLOCK_LINES;
	struct perf_map kept = *map;

	kept.lines = (typeof(kept.lines)){};
	kept.blocks = (typeof(kept.blocks)){};
	kept.lines_dropped += lines;
	if (!blocks ||
	    !vec_append(&kept.lines, map->lines.items + lines, map->lines.count - lines) ||
	    !vec_append(&kept.blocks, map->blocks.items + blocks, map->blocks.count - blocks)) {
		perf_map_deinit(&kept);
		return;
	}
	perf_map_deinit(map);
	*map = kept;
}

static uint32_t hash_name(const char *name, size_t *length)
{
	*length = min_u64(strcspn(name, "\r\n"), MAX_NAME_BYTES - 1);
	while (*length && (name[*length - 1] == ' ' || name[*length - 1] == '\t'))
		--*length;
	return hash_bytes(name, *length);
}

static void add_line(struct perf_map *map, const char *text, uint64_t offset)
{
	const char *name = text + strspn(text, " \t");
	struct perf_map_line line;
	uint64_t size;
	size_t length;

	if (!take_hex_field(&name, &line.start) || !take_hex_field(&name, &size) || !size ||
	    size > UINT32_MAX || line.start + size < size)
		return;
	line.size = size;
	line.name_offset = offset + (name - text);
	line.name_hash = hash_name(name, &length);
	if (map->lines.count == MAX_LINES)
		perf_map_shrink(map);
	if (!length || !vec_reserve(&map->blocks, 1) || !vec_push(&map->lines, line))
		return;
	if (map->lines.count % BLOCK_LINES == 1)
		map->blocks.items[map->blocks.count++] = (struct perf_map_block){ UINT64_MAX, 0 };

	struct perf_map_block *block = &map->blocks.items[map->blocks.count - 1];

	block->lowest = min_u64(block->lowest, line.start);
	block->highest = max_u64(block->highest, line.start + size - 1);
}

/* Returns how many bytes it used. Of a line that is longer than a chunk, the start counts. */
static size_t add_chunk(struct perf_map *map, const char *chunk, size_t size, bool is_final)
{
	size_t used = 0;

	while (used < size) {
		const char *newline = memchr(chunk + used, '\n', size - used);
		bool is_long = !newline && !used && size == CHUNK_BYTES;

		if (!newline && !is_long && !(is_final && size < CHUNK_BYTES))
			break;
		if (!map->is_in_long_line)
			add_line(map, chunk + used, map->read_bytes + used);
		map->is_in_long_line = !newline;
		used = newline ? (size_t)(newline + 1 - chunk) : size;
	}
	return used;
}

static uint64_t hash_tail(const struct perf_map *map, int fd)
{
	char tail[TAIL_BYTES];
	size_t size = min_u64(map->read_bytes, sizeof(tail));

	if (!size || pread(fd, tail, size, map->read_bytes - size) != (ssize_t)size)
		return 0;
	return hash_bytes(tail, size);
}

bool perf_map_update(struct perf_map *map, int fd, uint64_t max_bytes, bool is_final)
{
	char chunk[CHUNK_BYTES + 1];
	size_t used = 1;

	if (hash_tail(map, fd) != map->tail_hash) {
		uint64_t count = perf_map_line_count(map);

		perf_map_deinit(map);
		*map = (struct perf_map){ .lines_dropped = count };
	}
	for (uint64_t done = 0; used && done < max_bytes; done += used) {
		ssize_t size = map->read_bytes < MAX_FILE_BYTES
				       ? pread(fd, chunk, CHUNK_BYTES, map->read_bytes)
				       : 0;

		size = size < 0 ? 0 : size;
		chunk[size] = '\0';
		used = add_chunk(map, chunk, size, is_final);
		map->read_bytes += used;
	}
	map->tail_hash = hash_tail(map, fd);
	return !used;
}

const struct perf_map_line *perf_map_find(const struct perf_map *map, uint64_t address,
					  uint64_t first)
{
	size_t oldest = less_or_zero(first, map->lines_dropped);

	for (size_t i = map->lines.count; i-- > oldest;) {
		const struct perf_map_block *block = &map->blocks.items[i / BLOCK_LINES];
		const struct perf_map_line *line = &map->lines.items[i];

		if (address < block->lowest || address > block->highest)
			i -= i % BLOCK_LINES;
		else if (address - line->start < line->size)
			return line;
	}
	return NULL;
}

bool perf_map_read_name(const struct perf_map_line *line, int fd, char name[MAX_NAME_BYTES])
{
	ssize_t size = pread(fd, name, MAX_NAME_BYTES - 1, line->name_offset);
	size_t length;

	if (size <= 0)
		return false;
	name[size] = '\0';

	uint32_t hash = hash_name(name, &length);

	name[length] = '\0';
	return hash == line->name_hash;
}

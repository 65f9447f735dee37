#include "formats/perf/container/compressor.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "formats/perf/container/zstd_block.h"

#define WINDOW_LOG 21
#define WINDOW_BYTES (1UL << WINDOW_LOG)
#define KEPT_BYTES (384 * KIB) /* of a full window, for later records to refer to */
#define KEY_BITS 13
#define HASH_BITS 14
#define MAX_HINTS (COMPRESSOR_ROOM_BYTES / 32)

/* The magic number, no optional field, and the size of the window. */
static const uint8_t frame_header[] = { 0x28, 0xb5, 0x2f, 0xfd, 0, (WINDOW_LOG - 10) << 3 };

struct hint {
	uint32_t start;	   /* in the window */
	uint32_t distance; /* back to what it resembles */
};

/* A position counts from the start of the stream, and wraps. Every match is checked by its bytes.
 */
struct compressor {
	uint32_t window_position;
	uint32_t used; /* of the window */
	size_t hint_count;
	uint32_t last_of_kind[UINT8_MAX + 1];
	uint32_t last_of_key[1 << KEY_BITS];
	uint32_t last_of_hash[1 << HASH_BITS];
	struct hint hints[MAX_HINTS + 1];
	struct zstd_sequence sequences[ZSTD_BLOCK_MAX_BYTES / ZSTD_BLOCK_MIN_MATCH];
	uint8_t packed[COMPRESSOR_ROOM_BYTES + ZSTD_BLOCK_ROOM_BYTES];
	_Alignas(8) uint8_t window[WINDOW_BYTES + 64];
};

struct compressor *compressor_create(void)
{
	return calloc(1, sizeof(struct compressor));
}

void compressor_destroy(struct compressor *compressor)
{
	free(compressor);
}

uint8_t *compressor_room(const struct compressor *compressor)
{
	return (uint8_t *)compressor->window + compressor->used;
}

/* Puts a place of the window in a table. Returns how far back the one before is; 0 if too far. */
static inline uint32_t replace(const struct compressor *compressor, uint32_t *entry, uint32_t at)
{
	uint32_t distance = compressor->window_position + at - *entry;

	*entry = compressor->window_position + at;
	return distance < at ? distance : 0;
}

void compressor_hint(struct compressor *compressor, size_t offset, uint8_t kind, uint64_t key)
{
	uint32_t at = compressor->used + offset;
	uint64_t slot = top_bits(key + kind, KEY_BITS);
	uint32_t by_key = replace(compressor, &compressor->last_of_key[slot], at);
	uint32_t by_kind = replace(compressor, &compressor->last_of_kind[kind], at);

	if (compressor->hint_count < MAX_HINTS)
		compressor->hints[compressor->hint_count++] =
			(struct hint){ at, by_key ?: by_kind };
}

/* A bit is set where the 8 bytes at `at` differ from those `distance` before them. */
static inline uint64_t difference(const uint8_t *at, uint32_t distance)
{
	uint64_t here, there;

	memcpy(&here, at, sizeof(here));
	memcpy(&there, at - distance, sizeof(there));
	return here ^ there;
}

static inline uint32_t match_length(const uint8_t *start, uint32_t distance, const uint8_t *end)
{
	const uint8_t *at = start;
	uint64_t different = 0;

	for (; at + 32 <= end; at += 32) {
		uint64_t __attribute__((vector_size(16))) here[2], there[2], any;

		memcpy(here, at, sizeof(here));
		memcpy(there, at - distance, sizeof(there));
		any = (here[0] ^ there[0]) | (here[1] ^ there[1]);
		if (any[0] | any[1])
			break;
	}
	while (at < end && !(different = difference(at, distance)))
		at += 8;
	return min_u64(at - start + (different ? __builtin_ctzll(different) / 8 : 0), end - start);
}

/* For bytes that the hint does not explain. Returns the distance of a match at `at`, or 0. */
static inline uint32_t search(struct compressor *compressor, uint32_t at, uint32_t last_distance)
{
	const uint8_t *bytes = compressor->window + at;
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));

	uint64_t slot = top_bits(word << 16, HASH_BITS);
	uint32_t distance = replace(compressor, &compressor->last_of_hash[slot], at);

	if (last_distance && !(uint32_t)difference(bytes, last_distance))
		return last_distance;
	return distance && !(difference(bytes, distance) << 16) ? distance : 0;
}

/* Finds the sequences of the block from `at` to `end`, and returns their count. */
static size_t find_matches(struct compressor *compressor, uint32_t at, uint32_t end,
			   const struct hint **next_hint)
{
	const uint8_t *window = compressor->window;
	const struct hint *next = *next_hint;
	struct zstd_sequence *sequence = compressor->sequences;
	uint32_t literals_start = at, last_distance = 0;

	while (at + 8 <= end) {
		while (next->start <= at)
			next++;

		uint32_t distance = next > compressor->hints ? next[-1].distance : 0;
		uint64_t different = distance ? difference(window + at, distance) : UINT64_MAX;

		/* The usual case is a number of which only the low half has changed. */
		if (!(different >> 32))
			at += different ? 8 - __builtin_clzll(different) / 8 : 0;
		else if ((uint32_t)different)
			distance = search(compressor, at, last_distance);
		if (!distance) {
			at += 1 + (at - literals_start) / 64;
			continue;
		}
		while (at > literals_start && at > distance &&
		       window[at - 1] == window[at - 1 - distance])
			at--;

		uint32_t length = match_length(window + at, distance, window + end);

		*sequence++ = (struct zstd_sequence){ at - literals_start, length, distance };
		literals_start = at += length;
		last_distance = distance;
	}
	*next_hint = next;
	return sequence - compressor->sequences;
}

static void slide_window(struct compressor *compressor)
{
	uint32_t dropped = compressor->used - KEPT_BYTES;

	memcpy(compressor->window, compressor->window + dropped, KEPT_BYTES);
	compressor->window_position += dropped;
	compressor->used = KEPT_BYTES;
}

const uint8_t *compressor_run(struct compressor *compressor, size_t size, size_t *packed_bytes)
{
	const struct hint *next_hint = compressor->hints;
	uint8_t *out = compressor->packed;

	if (!compressor->used && size)
		out = mempcpy(out, frame_header, sizeof(frame_header));
	compressor->hints[compressor->hint_count].start = UINT32_MAX;
	while (size) {
		uint32_t at = compressor->used;
		uint32_t bytes = min_u64(size, ZSTD_BLOCK_MAX_BYTES);
		size_t count = find_matches(compressor, at, at + bytes, &next_hint);

		out = zstd_block_write(out, compressor->window + at, bytes, compressor->sequences,
				       count);
		compressor->used += bytes;
		size -= bytes;
	}
	compressor->hint_count = 0;
	if (compressor->used + COMPRESSOR_ROOM_BYTES > WINDOW_BYTES)
		slide_window(compressor);
	*packed_bytes = out - compressor->packed;
	return compressor->packed;
}

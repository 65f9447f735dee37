/*
 * Writes zstd blocks (RFC 8878) from matches that the caller has found. libzstd's stable interface
 * takes none from outside, and its own search is most of what compressing a recording would cost.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define ZSTD_BLOCK_MAX_BYTES (128 * 1024UL)
#define ZSTD_BLOCK_HEADER_BYTES 3
#define ZSTD_BLOCK_MIN_MATCH 4
/* More than any block takes while it is being written, before it is found to be too large. */
#define ZSTD_BLOCK_ROOM_BYTES (4 * ZSTD_BLOCK_MAX_BYTES)

/* Some bytes as they are, and then a copy of earlier ones. */
struct zstd_sequence {
	uint32_t literal_bytes;
	uint32_t match_bytes;
	uint32_t distance; /* below 2^22 */
	uint8_t codes[3];  /* for zstd_block_write(), which also changes the fields above */
};

/*
 * Writes the block for `size` bytes at `in`, and returns its end. It is never the frame's last.
 * What the sequences leave at the end are literals. 16 bytes past the input must be readable.
 */
uint8_t *zstd_block_write(uint8_t *out, const uint8_t *in, size_t size,
			  struct zstd_sequence *sequences, size_t count);

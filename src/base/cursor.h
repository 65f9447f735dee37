/*
 * The checked reader for binary input. Reading past the end yields zeroes and sticks, so a
 * parser reads all its fields and calls cursor_check() once.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"

struct cursor {
	const uint8_t *bytes;
	size_t size;
	size_t position;
	uint64_t file_offset;	/* of bytes[0], for messages */
	uint64_t missing_bytes; /* how far the first overrun went; 0 without one */
	bool swap;		/* the input's byte order is not ours */
};

static inline struct cursor cursor_over(const void *bytes, size_t size, uint64_t file_offset,
					bool swap)
{
	return (struct cursor){
		.bytes = bytes, .size = size, .file_offset = file_offset, .swap = swap
	};
}

static inline size_t cursor_left(const struct cursor *in)
{
	return in->size - in->position;
}

static inline uint64_t cursor_offset(const struct cursor *in)
{
	return in->file_offset + in->position;
}

/* The next `size` bytes, in place and perhaps unaligned; NULL on an overrun. */
static inline const void *cursor_take(struct cursor *in, uint64_t size)
{
	if (__builtin_expect(size > cursor_left(in), 0)) {
		if (!in->missing_bytes)
			in->missing_bytes = size - cursor_left(in);
		in->position = in->size;
		return NULL;
	}
	if (!in->bytes)
		return NULL;
	in->position += size;
	return in->bytes + in->position - size;
}

/* The same for `count` items, whatever their product. */
static inline const void *cursor_take_array(struct cursor *in, uint64_t count, uint64_t item_size)
{
	uint64_t size;

	return cursor_take(in, __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

static inline uint8_t cursor_u8(struct cursor *in)
{
	const uint8_t *byte = cursor_take(in, 1);

	return byte ? *byte : 0;
}

#define DEFINE_CURSOR_READ(bits)                                        \
	static inline uint##bits##_t cursor_u##bits(struct cursor *in)  \
	{                                                               \
		uint##bits##_t value = 0;                               \
		const void *bytes = cursor_take(in, sizeof(value));     \
		if (bytes)                                              \
			memcpy(&value, bytes, sizeof(value));           \
		return in->swap ? __builtin_bswap##bits(value) : value; \
	}

DEFINE_CURSOR_READ(16)
DEFINE_CURSOR_READ(32)
DEFINE_CURSOR_READ(64)

/* A cursor over the next `size` bytes; an empty one on an overrun. */
struct cursor cursor_split(struct cursor *in, uint64_t size);

/* A NUL-terminated string, in place; "" on an overrun. */
const char *cursor_string(struct cursor *in);

/* Fails with "WHAT at offset 0x1a40 ends 8 bytes early" if a read overran. */
int cursor_check(const struct cursor *in, const char *what, struct cb_error *err);

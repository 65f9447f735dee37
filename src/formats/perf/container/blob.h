/* Bytes being put together, in our byte order. All zeroes is empty. A lack of memory sticks. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/scoped.h"
#include "base/vec.h"

struct blob {
	VEC(uint8_t) bytes;
	bool failed;
};

void blob_deinit(struct blob *blob);

static inline void cleanup_blob(struct blob *blob)
{
	blob_deinit(blob);
}

void blob_put(struct blob *blob, const void *bytes, size_t size);
void blob_u32(struct blob *blob, uint32_t value);
void blob_u64(struct blob *blob, uint64_t value);
void blob_zeroes(struct blob *blob, size_t size);

/* Adds zeroes up to a multiple of 8 bytes. */
void blob_align(struct blob *blob);

/* Text without its NUL. */
PRINTF_LIKE(2) void blob_printf(struct blob *blob, const char *format, ...);

/* A string as perf's features have it: a length, the text and at least one NUL. */
void blob_string(struct blob *blob, const char *text);

/* Adds all of `other`, and its failure. */
void blob_append(struct blob *blob, const struct blob *other);

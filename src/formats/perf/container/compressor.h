/*
 * Compresses records into one endless zstd frame. Most records differ in a few bytes from the last
 * one with the same stack, and the caller says which those are, so little has to be searched for.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The most that may be added between two calls of compressor_run(). */
#define COMPRESSOR_ROOM_BYTES (400 * 1024UL)

struct compressor;

/* NULL when out of memory. */
struct compressor *compressor_create(void);
void compressor_destroy(struct compressor *compressor);

/* Where the caller puts its records. It is aligned as the size of all earlier ones is. */
uint8_t *compressor_room(const struct compressor *compressor);

/*
 * Says that what starts `offset` bytes into the room probably resembles the last that had this
 * `key`, which is a hash, or else the last of its `kind`. Offsets ascend. A wrong hint costs only
 * space.
 */
void compressor_hint(struct compressor *compressor, size_t offset, uint8_t kind, uint64_t key);

/* Continues the frame with the room's first `size` bytes. The result lasts until the next call. */
const uint8_t *compressor_run(struct compressor *compressor, size_t size, size_t *packed_bytes);

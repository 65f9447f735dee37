#pragma once

#include <stddef.h>
#include <stdint.h>
#include <xxhash.h>

static inline uint64_t hash_bytes(const void *bytes, size_t size)
{
	return XXH3_64bits(bytes, size);
}

/* Folds `value` into `hash`. The order of folding matters. */
static inline uint64_t hash_add(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * 0x9e3779b97f4a7c15;
	hash = (hash ^ (hash >> 32)) * 0xd6e8feb86659fd93;
	return hash ^ (hash >> 32);
}

/* A quick hash of `bits` bits, for a slot in a small table. */
static inline uint64_t top_bits(uint64_t key, int bits)
{
	return key * 0x9e3779b97f4a7c15 >> (64 - bits);
}

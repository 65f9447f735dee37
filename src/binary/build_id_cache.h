/* perf's build-id cache, ~/.debug/.build-id/xx/REST/KIND, in the invoking user's home. */
#pragma once

#include "binary/binary.h"

/* `kind` is "elf", "debug" or "vdso". NULL unless that file is there and has this build id. */
struct binary *build_id_cache_open(const uint8_t *id, size_t size, const char *kind);

/* Copies files into the cache from a thread of its own, with that user's rights. */
struct cache_writer;

struct cache_writer *cache_writer_create(void); /* NULL on failure */

/* Waits for the copies that are under way. Accepts NULL. */
void cache_writer_destroy(struct cache_writer *writer);

/*
 * Copies a file that has a build id, unless it is there already or too large. It waits only when
 * many are queued. A failure is dropped: recordings hold their names themselves. The symbols of
 * a language's module only grow, so a larger file of those replaces a smaller one.
 */
void cache_writer_add(struct cache_writer *writer, struct binary *binary, const char *kind);

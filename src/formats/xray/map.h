/*
 * An instrumentation map: the ELF file that gives the function ids of an XRay log their names.
 * It is the instrumented program, or a small stand-in with the same sections.
 */
#pragma once

#include <stdint.h>
#include <stdio.h>

#include "base/error.h"
#include "base/vec.h"

#define XRAY_MAP_SUFFIX ".map"

/* All zeroes is an empty map. */
struct xray_map {
	VEC(char *) names; /* symbols, of id 1 first; NULL where the file has no symbol */
};

/* The bytes are not needed afterwards. Call xray_map_deinit() after a failure too. */
int xray_map_read(struct xray_map *map, void *bytes, size_t size, struct cb_error *err);
void xray_map_deinit(struct xray_map *map);

/* NULL if unknown. */
static inline const char *xray_map_name(const struct xray_map *map, uint64_t id)
{
	return id - 1 < map->names.count ? map->names.items[id - 1] : NULL;
}

/* Writes a stand-in in which `names[i]` has the id i + 1. */
void xray_map_write(FILE *out, const char *const *names, size_t count);

/* Source lines and inlined functions from DWARF. A unit is parsed when an address first hits it. */
#pragma once

#include "binary/debuginfod.h"
#include "binary/location.h"
#include "binary/sections.h"

struct lines;

/*
 * NULL if the file has no DWARF that fits in `max_bytes`: see dwarf_image_init(). The file must
 * outlive the result. `debuginfod` may be NULL.
 */
struct lines *lines_open(const struct sections *sections, uint64_t max_bytes,
			 struct debuginfod *debuginfod);
void lines_close(struct lines *lines); /* accepts NULL */

/* An estimate of the memory in use, which grows with the units that have been parsed. */
size_t lines_bytes(const struct lines *lines);

/*
 * Adds the functions at `address`. The outermost is called `symbol` unless that is NULL. After a
 * failure, `out` may hold a part of them.
 */
bool lines_find(struct lines *lines, uint64_t address, const char *symbol,
		struct code_locations *out);

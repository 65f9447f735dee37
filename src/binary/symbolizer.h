/* Names the addresses of one binary, from all that it and its debug file hold. For one thread. */
#pragma once

#include "binary/debuginfod.h"
#include "binary/location.h"
#include "binary/sandbox.h"

struct symbolizer;

/* Holds a reference. The other two are borrowed, and may be NULL. NULL when out of memory. */
struct symbolizer *symbolizer_create(struct binary *binary, struct sandbox *sandbox,
				     struct debuginfod *debuginfod);
void symbolizer_destroy(struct symbolizer *symbolizer); /* accepts NULL */

/*
 * The functions at a file offset; none if no table covers it. Tables are read on first need. DWARF
 * that would take more than `max_dwarf_bytes` is not read, and with 0 there are no lines at all.
 */
void symbolizer_find(struct symbolizer *symbolizer, uint64_t offset, uint64_t max_dwarf_bytes,
		     struct code_locations *out);

/*
 * Names the variable `distance` bytes after the start of the code that is mapped from `offset`, as
 * "table" or "table+0x10". `name` stays as it is if no symbol covers that.
 */
void symbolizer_find_variable(struct symbolizer *symbolizer, uint64_t offset, uint64_t distance,
			      char name[MAX_NAME_BYTES]);

/* The separate debug file, if one has been found; borrowed. */
struct binary *symbolizer_debug_file(const struct symbolizer *symbolizer);

/* The memory in use, roughly: in all, and for DWARF alone. */
size_t symbolizer_bytes(const struct symbolizer *symbolizer);
size_t symbolizer_dwarf_bytes(const struct symbolizer *symbolizer);

/* Frees the DWARF, which the next call that wants lines reads again. */
void symbolizer_drop_dwarf(struct symbolizer *symbolizer);

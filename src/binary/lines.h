/*
 * Source lines and inlined functions from DWARF. A unit is parsed when an address first hits it.
 * A file can make libdw hang or crash, so this is used through line_parser.h.
 */
#pragma once

#include "binary/binary.h"
#include "binary/location.h"

struct lines;

/*
 * NULL if the file has no DWARF that fits in `max_bytes`: see dwarf_image_init(). `shared` is the
 * file that dwz moved some of it to, or NULL. Both must outlive the result.
 */
struct lines *lines_open(const struct binary *binary, const struct binary *shared,
			 uint64_t max_bytes);
void lines_close(struct lines *lines); /* accepts NULL */

/* An estimate of the memory in use, which grows with the units that have been parsed. */
size_t lines_bytes(const struct lines *lines);

/*
 * To be called before lines_find(). True, once for each unit, if the unit at `address` has its
 * functions in a .dwo file: `out` then has the build's folder and the file's name, in place of a
 * function and a source file. The next call may bring that file. `is_function` says that a
 * symbol covers the address.
 */
bool lines_want_split_file(struct lines *lines, uint64_t address, bool is_function,
			   const struct binary *split_file, struct code_locations *out);

/*
 * Adds the functions at `address`. The outermost is called `symbol` unless that is NULL. After a
 * failure, `out` may hold a part of them.
 */
bool lines_find(struct lines *lines, uint64_t address, const char *symbol,
		struct code_locations *out);

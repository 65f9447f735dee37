/* Finds the files that hold what was stripped from a binary. Each is proven to belong to it. */
#pragma once

#include "binary/debuginfod.h"
#include "binary/sections.h"

/*
 * Looks by build id and by .gnu_debuglink, beneath the binary's root and then beneath ours, then
 * in perf's build-id cache, then asks `debuginfod` unless that is NULL. NULL if there is none.
 */
struct binary *debug_file_find(const struct sections *sections, struct debuginfod *debuginfod);

/* The file in which dwz put the DWARF that `debug` shares with others; NULL if there is none. */
struct binary *debug_file_find_shared(const struct sections *debug, struct debuginfod *debuginfod);

/* The .dwo file that a unit names, where it was built or beside `debug`. It is not proven. */
struct binary *debug_file_find_split(const struct binary *debug, const char *folder,
				     const char *name);

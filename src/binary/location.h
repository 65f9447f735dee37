/* The functions at one address, as they are collected from a file's tables. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define MAX_NAME_BYTES 4096 /* with the NUL; a longer name is cut */
#define MAX_LOCATIONS 64

struct code_location {
	const char *function;
	const char *file; /* "" if unknown */
	uint32_t line;
};

/* Inlined functions, innermost first; the last holds the code. The strings are in `text`. */
struct code_locations {
	struct code_location items[MAX_LOCATIONS];
	uint32_t count;
	uint32_t text_bytes;
	char text[32 * 1024]; /* one name must fit in a perf.data record */
};

static inline void locations_clear(struct code_locations *locations)
{
	locations->count = 0;
	locations->text_bytes = 0;
}

/* Copies the strings. False if there is no room. */
bool locations_add(struct code_locations *locations, const char *function, const char *file,
		   uint32_t line);

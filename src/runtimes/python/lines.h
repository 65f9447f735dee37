/* CPython's line tables, in the three encodings that it has had. They are untrusted input. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct python_lines {
	unsigned minor_version;
	uint32_t first_line;
	const uint8_t *table;
	size_t bytes;
	bool is_cut; /* the table goes on */
};

#define LINE_BEYOND_CUT UINT32_MAX

/*
 * The line of the instruction at an offset in bytes, which is negative before the first. 0 if it
 * has none.
 */
uint32_t python_line(const struct python_lines *lines, int32_t position);

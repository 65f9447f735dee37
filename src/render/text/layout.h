/* Tables for a terminal. Every cell is escaped as it is printed. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/units.h"

#define SCREEN_COLUMNS 100 /* unless a terminal says otherwise */
#define LEAST_COLUMNS 60

/* A table is an array of these that ends in one without a title. */
struct column {
	const char *title;
	int width;     /* negative to align to the left; 0 for a last column, which is not padded */
	bool is_minor; /* a narrow screen may do without it */
	bool is_hidden; /* its cells are passed over */
};

#define MAX_COLUMNS 16
#define MINOR .is_minor = true

/* Where the last column begins. */
size_t last_column_start(const struct column *columns);

/* The columns that `text` takes once it is escaped. */
size_t shown_width(const char *text);

void print_titles(FILE *out, const struct column *columns);

/* Prints cells up to the first NULL, without ending the line. Returns the columns used. */
size_t print_cells(FILE *out, const struct column *columns, const char *const *cells);

#define PRINT_CELLS(out, columns, ...) \
	print_cells(out, columns, (const char *const[]){ __VA_ARGS__, NULL })
#define PRINT_ROW(out, columns, ...) (PRINT_CELLS(out, columns, __VA_ARGS__), fputc('\n', out))

/* "88%", "0.4%"; never 0% or 100% unless it is. */
struct quantity format_share(uint64_t part, uint64_t whole);

/* These are empty for 0. */
struct quantity some_count(uint64_t count);
struct quantity some_duration(uint64_t ns);
struct quantity some_size(uint64_t bytes);
struct quantity some_share(uint64_t part, uint64_t whole);

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

int count_lines(const char *text);

/* How many bytes of `text` to keep for at most `most_bytes`, without cutting a character. */
int whole_prefix(const char *text, size_t most_bytes);

/* Prints escaped text with its longer lines broken, between words where that is possible. */
void print_wrapped(FILE *out, const char *text, size_t columns);

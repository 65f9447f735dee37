/* Text that a traced program chose, made safe to show. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static inline bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

/*
 * Writes `text` as valid UTF-8 with nothing that a terminal acts on. Control characters,
 * direction overrides, invalid bytes, the backslash and the ASCII characters in `also` become C
 * escapes (\n, \\, \", \x1b).
 */
void text_print(FILE *out, const char *text, const char *also);

/* The same as a string that the caller frees; NULL when out of memory. */
char *text_escape(const char *text, const char *also);

/* Writes a JSON string with its quotes, in ASCII. A byte that is not UTF-8 reads as \xNN. */
void text_print_json(FILE *out, const char *text);

/* For JSON and other formats with their own quoting: escapes only bytes that are not UTF-8. */
char *text_to_utf8(const char *text);

/* Writes `count` Latin-1 or UTF-16 units, of `width` bytes each, as UTF-8 that is cut to fit. */
void text_from_units(const void *units, size_t count, size_t width, char *text, size_t size);

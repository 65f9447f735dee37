/* Prints nested fields as they come, either as an indented listing or as one JSON document. */
#pragma once

#include <stdio.h>

#include "base/cursor.h"

#define LISTING_MAX_DEPTH 12

/* The parts of a file to list. */
struct dump_options {
	bool header; /* the header, the events and the features */
	bool records;
	bool stats;
	bool json;
};

/* All zeroes, but for the first two fields, is the start. */
struct listing {
	FILE *out;
	bool json;
	int depth;
	bool has_sibling;
	bool is_item_start; /* the next line is the first of an object in a list */
	char closers[LISTING_MAX_DEPTH];
};

/* A key is NULL in a list, and for the object that holds everything. */
void listing_open_object(struct listing *listing, const char *key);
void listing_open_list(struct listing *listing, const char *key);
void listing_close(struct listing *listing);

void listing_unsigned(struct listing *listing, const char *key, uint64_t value);
void listing_signed(struct listing *listing, const char *key, int64_t value);
void listing_text(struct listing *listing, const char *key, const char *text);

/* In JSON these two are strings, since few of its readers have 64-bit integers. */
void listing_hex(struct listing *listing, const char *key, uint64_t value);
void listing_bytes(struct listing *listing, const char *key, struct cursor bytes);

/* Text that ends at its first NUL, or with the cursor. */
void listing_chars(struct listing *listing, const char *key, struct cursor chars);

/* `names` has a word for each bit from the lowest on, with spaces between. */
void listing_bits(struct listing *listing, const char *key, uint64_t value, const char *names);

/*
 * Lists binary fields by a layout of words with spaces between, each KEY:TYPE. The types:
 *   b h u U   unsigned, of 1, 2, 4 and 8 bytes    i I   signed, of 4 and 8 bytes
 *   x X       hexadecimal, of 4 and 8 bytes       z s   a string with a NUL; one with a length
 *   cN yN     N characters or bytes; without N, the rest        _N   N bytes that mean nothing
 *   [T ... ]  a list whose count has type T, or * for as many as there are
 * A list's only field has no key. The word ? ends a layout for input that has no more.
 */
void listing_layout(struct listing *listing, struct cursor *in, const char *layout);

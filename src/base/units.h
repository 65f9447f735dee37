/* Quantities as people type and read them. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* "5ms", "1.5 s", "2min", "10 Seconds". A bare number other than 0 is refused: it has no unit. */
int parse_duration(const char *text, uint64_t *ns, struct cb_error *err);

/* The same, but a bare number is seconds. */
int parse_duration_or_seconds(const char *text, uint64_t *ns, struct cb_error *err);

/* "16M", "16mb", "1.5GiB", "4096". Multiples are powers of 1024. */
int parse_size(const char *text, uint64_t *bytes, struct cb_error *err);

/* A decimal number in [min, max]. */
int parse_count(const char *text, uint64_t min, uint64_t max, uint64_t *count,
		struct cb_error *err);

struct quantity {
	char text[32];
};

struct quantity format_duration(uint64_t ns);	    /* "90.2 µs", "10.0 s" */
struct quantity format_exact_duration(uint64_t ns); /* "1500us", for parse_duration() */
struct quantity format_size(uint64_t bytes);	    /* "1.5 MB" */
struct quantity format_count(uint64_t count);	    /* "2,622" */

/* The TRACING_DATA feature: the formats of a file's tracepoints, as tracefs prints them. */
#pragma once

#include "base/cursor.h"
#include "formats/perf/container/blob.h"

struct tracepoint_format {
	const char *system;
	const char *text;
	size_t text_bytes;
};

/* What every format has between its ID and its own fields. */
extern const char tracepoint_common_fields[];

/* Reads the formats in turn. All zeroes but for `in`, which is over the feature, is the start. */
struct tracing_data_reader {
	struct cursor in;
	const char *version; /* NULL before the first format */
	uint8_t long_bytes;
	uint32_t page_bytes;
	uint32_t systems_left;
	uint32_t formats_left;
	const char *system;
};

/* False at the end, or at damage, which then shows in `in`. The format lies in the feature. */
bool tracing_data_next(struct tracing_data_reader *reader, struct tracepoint_format *out);

void tracing_data_write(struct blob *out, const struct tracepoint_format *formats, size_t count);

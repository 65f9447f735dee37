/* The TRACING_DATA feature: the formats of a file's tracepoints, as tracefs prints them. */
#pragma once

#include "base/cursor.h"
#include "formats/perf/blob.h"

struct tracepoint_format {
	const char *system;
	const char *text;
	size_t text_bytes;
};

/* What every format has between its ID and its own fields. */
extern const char tracepoint_common_fields[];

void tracing_data_write(struct blob *out, const struct tracepoint_format *formats, size_t count);

/* What each of a file's events is: its name and, for a tracepoint, its fields. */
#pragma once

#include <traceevent/event-parse.h>

#include "formats/perf/container/sample.h"
#include "formats/perf/container/tracing_data.h"

/* All zeroes is empty. */
struct event_types {
	struct tep_handle *tep;
	struct map formats; /* struct tep_event by ID */
	bool has_read_formats;
	size_t named_count;
};

void event_types_deinit(struct event_types *types);

/* Catches up with the metadata, and names every attribute that the file gave no name. */
int event_types_update(struct event_types *types, struct perf_metadata *metadata,
		       struct cb_error *err);

/* NULL unless it is a tracepoint whose format the file has. */
struct tep_event *event_types_format(const struct event_types *types, const struct perf_attr *attr);

/* The bytes of a field in a sample's RAW, through its `__data_loc`; empty if it lies outside. */
struct cursor field_bytes(const struct tep_format_field *field, struct cursor raw);

/* A number of 1, 2, 4 or 8 bytes; 0 for any other size. */
uint64_t take_number(struct cursor *in, size_t size, bool is_signed);

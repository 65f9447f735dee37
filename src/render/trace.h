/* A line for each call, as it ends. */
#pragma once

#include <stdio.h>
#include <time.h>

#include "model/consumer.h"

struct trace_options {
	FILE *out;
	FILE *notes; /* for losses and hints; may be `out` */
	bool as_json;
	bool with_stacks; /* JSON always has them */
	bool with_events; /* JSON has lines for more than calls */
	bool with_colour;
	int64_t wall_offset_ns; /* unless 0, lines start with the time of day */
	bool is_live;		/* show calls that stay blocked */
};

/* Set `options` and zero the rest. */
struct trace {
	struct trace_options options;
	uint64_t origin_ns; /* times in the text count from here */
	bool has_origin;
	time_t shown_second; /* of the next text */
	char time_of_day[16];
	bool has_io_uring;
	bool has_told_of_operations; /* by showing one, or by a note that there are none */
	struct map running;	     /* calls, by their thread's index */
	struct map announced;	     /* the same, once shown as unfinished */
	FILE *scratch;		     /* a memory stream over the next two */
	char *scratch_text;
	size_t scratch_bytes;
};

/* Its callbacks fail with -EPIPE when the reader has gone. */
struct consumer trace_consumer(struct trace *trace);
int trace_flush(struct trace *trace, struct cb_error *err);
void cleanup_trace(struct trace *trace);

/* For trace.c. */
int trace_print_json(struct trace *trace, const struct call *call, struct cb_error *err);
void trace_print_signal_json(struct trace *trace, const struct signal *signal);
void trace_print_operation_json(struct trace *trace, const struct operation *operation);

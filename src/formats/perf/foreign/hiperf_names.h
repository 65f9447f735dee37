/* Names frames from the symbols that hiperf puts in its files, whose binaries are on a device. */
#pragma once

#include "formats/perf/container/metadata.h"
#include "model/processes.h"

/* All zeroes has no symbols. */
struct hiperf_names {
	struct intern files; /* struct hiperf_file by path */
	struct processes processes;
	struct map named; /* the frames that have been looked up */
};

/* The names stay in the metadata. */
int hiperf_names_read(struct hiperf_names *names, const struct perf_metadata *metadata,
		      struct cb_error *err);
void hiperf_names_deinit(struct hiperf_names *names);

/* Sends an event, after the names of those of its frames that are new. */
int hiperf_names_write(struct hiperf_names *names, const struct event *event,
		       const struct sink *sink, struct cb_error *err);

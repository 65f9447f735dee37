/* Names frames from the symbols that hiperf puts in its files, whose binaries are on a device. */
#pragma once

#include "base/intern.h"
#include "formats/perf/container/metadata.h"

/* All zeroes has no symbols. */
struct hiperf_names {
	struct intern files; /* struct hiperf_file by path */
};

/* The names stay in the metadata. */
int hiperf_names_read(struct hiperf_names *names, const struct perf_metadata *metadata,
		      struct cb_error *err);
void hiperf_names_deinit(struct hiperf_names *names);

/* A stream's `find_symbol`. */
const char *hiperf_names_find(const void *names, const char *path, bool is_kernel, uint64_t offset);

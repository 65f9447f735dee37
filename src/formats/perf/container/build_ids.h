/* The BUILD_ID feature: which binary was at which path. */
#pragma once

#include "base/intern.h"
#include "formats/perf/container/metadata.h"

struct perf_build_id {
	uint16_t misc;
	int32_t pid;
	struct build_id id;
	const char *path;
};

/* Takes an entry of the feature. False at the end or at a damaged one. */
bool build_ids_next(struct cursor *in, struct perf_build_id *out);

/* Adds the file of an mmap event to a table whose keys are entries. False when out of memory. */
bool build_ids_note(struct intern *entries, const struct event *event);

/* Makes the entries the feature, if there are any. */
void build_ids_write(const struct intern *entries, struct perf_metadata *metadata);

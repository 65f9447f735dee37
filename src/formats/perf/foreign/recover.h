/* Stands in for the features that perf had no chance to write. */
#pragma once

#include "formats/perf/container/metadata.h"

/*
 * Gives a file with tracepoints but without their formats those that have the same IDs in this
 * machine's tracefs, and this machine's architecture. A tracepoint that is not there gets a format
 * without fields. `note` is set to what the user must be told, or to NULL.
 */
int recover_formats(struct perf_metadata *metadata, const char **note, struct cb_error *err);

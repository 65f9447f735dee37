/* Reads a perf.data, ours or another tool's, as a stream of events in time order. */
#pragma once

#include "base/input.h"
#include "base/scoped.h"
#include "model/event.h"

struct perf_reader;

/* `input` stays the caller's. */
int perf_reader_create(struct input *input, struct perf_reader **out, struct cb_error *err);
void perf_reader_destroy(struct perf_reader *reader);
DEFINE_SCOPED(perf_reader, struct perf_reader *, perf_reader_destroy)

const struct stream_info *perf_reader_info(const struct perf_reader *reader);

/*
 * Delivers every event, with a tick where the recording is known to start or end. Another tool's
 * events may have snapshots, and their frames have no names unless the file holds them.
 */
int perf_reader_run(struct perf_reader *reader, const struct sink *sink, struct cb_error *err);

/* What was wrong with the file and at which offset, or NULL. */
const char *perf_reader_warning(const struct perf_reader *reader);

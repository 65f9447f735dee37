/* Writes a stream of events as a perf.data. docs/format.md describes the result. */
#pragma once

#include "base/scoped.h"
#include "model/event.h"

struct perf_writer_options {
	const struct stream_info *info;
	char *const *command_line; /* the recorder's own argv, ending in NULL */
	bool pipe_mode;
	bool compress;
	/* Unless NULL: the user has asked for the end, so a stalled reader is not waited for. */
	bool (*is_ending)(void);
};

struct perf_writer;

/* Writes the header. `fd` stays the caller's. */
int perf_writer_create(int fd, const struct perf_writer_options *options, struct perf_writer **out,
		       struct cb_error *err);
void perf_writer_destroy(struct perf_writer *writer);
DEFINE_SCOPED(perf_writer, struct perf_writer *, perf_writer_destroy)

/* A tick sends what is buffered to the file. */
int perf_writer_write(void *writer, const struct event *event, struct cb_error *err);
struct sink perf_writer_sink(struct perf_writer *writer);

/* Completes the file. After a failed write, such as on a full disk, it is valid up to there. */
int perf_writer_finish(struct perf_writer *writer, struct cb_error *err);

/* The size of a finished file; before that, no less than it would have if it were finished now. */
uint64_t perf_writer_bytes(const struct perf_writer *writer);

/* Where a live recording goes: a file, a pipe, a flight recorder or a series of files. */
#pragma once

#include "base/scoped.h"
#include "model/event.h"

/* Everything that it points to must outlast the output. */
struct output_options {
	const char *path; /* "-" is `stream_fd` */
	int stream_fd;
	bool compress;
	char *const *command_line; /* the recorder's own argv, ending in NULL */
};

struct output;

/*
 * A file gets mode 0600 and, under sudo, belongs to the invoking user. An existing one is kept
 * as PATH.old. A pipe or a device is written in pipe mode.
 */
int output_open(const struct output_options *options, const struct stream_info *info,
		struct output **out, struct cb_error *err);
void output_destroy(struct output *output);
DEFINE_SCOPED(output, struct output *, output_destroy)

/* It fails with -EPIPE when the reader has gone, and with -ECANCELED to end the run cleanly. */
struct sink output_sink(struct output *output);

/* Completes the recording, also after a failed write. */
int output_close(struct output *output, struct cb_error *err);

/* How much has been written. */
uint64_t output_bytes(const struct output *output);

/* Where a live recording goes: a file, a pipe, a flight recorder or a series of files. */
#pragma once

#include "store/options.h"

struct output;

/*
 * A file gets mode 0600 and, under sudo, belongs to the invoking user. An existing one is kept
 * as PATH.old. A pipe or a device is written in pipe mode.
 */
int output_open(const struct output_options *options, const struct stream_info *info,
		struct output **out, struct cb_error *err);
void output_destroy(struct output *output);
DEFINE_SCOPED(output, struct output *, output_destroy)

/*
 * It fails with -EPIPE when the reader has gone, and with -ECANCELED to end the run cleanly. No
 * event may follow a failure.
 */
struct sink output_sink(struct output *output);

/* Completes the recording, also after a failed write, and says what was written. */
int output_close(struct output *output, struct cb_error *err);

/* Where a live recording goes: a file, a pipe, a flight recorder or a series of files. */
#pragma once

#include <signal.h>

#include "base/scoped.h"
#include "resolve/resolver.h"
#include "store/trigger.h"

/* A length of time, a size, or whichever comes first. 0 is no limit. */
struct extent {
	uint64_t ns;
	uint64_t bytes;
};

static inline bool extent_is_set(struct extent extent)
{
	return extent.ns || extent.bytes;
}

/* Everything that it points to must outlast the output. docs/production.md has the meanings. */
struct output_options {
	const char *path; /* "-" is `stream_fd` */
	int stream_fd;
	bool compress;
	char *const *command_line; /* the recorder's own argv, ending in NULL */

	uint64_t max_bytes;
	struct extent rotate;
	struct extent last;	   /* not with the two above */
	struct resolver *resolver; /* for those two: the one that sends the events, with parts */
	struct triggers triggers;
	uint64_t trigger_interval_ns;
	/* These four are for the dated files of `rotate` and `last`. */
	uint32_t keep; /* 0 keeps all */
	const char *on_rotate;
	int hook_niceness;		       /* the recorder's own, before it put itself ahead */
	const volatile sig_atomic_t *requests; /* each increase asks for a file now; or NULL */

	/* Tells the user something that is no failure of the run. It is called from the sink. */
	PRINTF_LIKE(1) void (*say)(const char *format, ...);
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

/* Completes the recording, also after a failed write, and says what was written. */
int output_close(struct output *output, struct cb_error *err);

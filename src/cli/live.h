/* What `record` and `trace` share: the scope's flags, signals, the run and the exit status. */
#pragma once

#include <argp.h>

#include "record/options.h"

struct live_args {
	struct record_options options; /* the command fills in the filter and the summary */
	bool has_scope;		       /* a command or a scope flag was given */
};

/* A child parser whose input is a zeroed struct live_args. It takes the command too, so parse
 * with ARGP_IN_ORDER. */
extern const struct argp live_flags;

/* Where the named events go. */
struct live_output {
	/* Called when all else is ready and before the command starts. */
	int (*open)(void *context, const struct stream_info *info, struct sink *out,
		    struct cb_error *err);
	/* Called after the last event, also of a failed run, if `open` succeeded. */
	int (*close)(void *context, struct cb_error *err);
	void *context;
	bool is_recording; /* it is a file for later: save binaries for perf, and sum up at the end
			    */
};

/* Traces, prints any error or loss, and returns the exit status. -EPIPE is a quiet end. */
int live_run(struct live_args *args, const struct live_output *output);

/* What `record` and `trace` share: the scope's flags, signals, the run and the exit status. */
#pragma once

#include <argp.h>

#include "api/tracer.h"

/* `check` takes this flag of `record` too. */
#define KEY_PATCHED_KERNEL 0x3ff
#define PATCHED_KERNEL_HELP \
	"Take timer samples although this kernel's version is one that they can lock up"

struct live_args {
	struct record_options options; /* the command fills in the filter and the summary */
	bool has_scope;		       /* a command or a scope flag was given */
	bool shows_time_of_day;	       /* -tt. A recording always can. */
	char *id_list; /* the scope's value, if that came as several words; live_run() frees it */
};

/* A child parser whose input is a zeroed struct live_args. It takes the command too, so parse
 * with ARGP_IN_ORDER. */
extern const struct argp live_flags;

/* What a command does with the tracer. */
struct live_job {
	/* Opens its output, and then runs the tracer, which starts the traced command. */
	int (*run)(void *context, struct cb_tracer *tracer, struct cb_error *err);
	/* Unless NULL, completes the output, also after a failed run. */
	int (*finish)(void *context, struct cb_error *err);
	void *context;
	bool prints_totals;
	/* Unless NULL, says in place of cli_say() what the user should know from the start. */
	PRINTF_LIKE(1) void (*say)(const char *format, ...);
};

/* Traces, prints any error or loss, and returns the exit status. -EPIPE is a quiet end. */
int live_run(struct live_args *args, const struct live_job *job);

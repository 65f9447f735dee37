/* The inside of a struct cb_tracer: a recorder and a namer, and a count of what they deliver. */
#pragma once

#include "base/scoped.h"
#include "callboard/tracer.h"
#include "record/options.h"

DEFINE_SCOPED(tracer, struct cb_tracer *, cb_tracer_close)

struct tally {
	uint64_t calls;
	uint64_t samples;
	uint64_t stacks[STACK_UNVERIFIED + 1];
	uint64_t lost[LOSS_KINDS];
	uint64_t first_ns;
	uint64_t last_ns;
	bool command_failed; /* its exec did */
};

/* cb_tracer_open() with every option. The options are copied. See recorder_create() for the flag.
 */
int tracer_open(const struct record_options *options, struct cb_tracer **out,
		bool *is_commands_fault, struct cb_error *err);

const struct stream_info *tracer_info(const struct cb_tracer *tracer);
const struct tally *tracer_tally(const struct cb_tracer *tracer);

/* cb_tracer_run() for the named events themselves. See struct namer_options for the flag. */
int tracer_stream(struct cb_tracer *tracer, struct sink sink, bool save_binaries,
		  struct cb_error *err);

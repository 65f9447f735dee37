/* The inside of a struct cb_tracer: a recorder, and a count of what it delivers. */
#pragma once

#include "base/scoped.h"
#include "callboard/tracer.h"
#include "live/intervals.h"
#include "model/correlator.h"
#include "model/deaths.h"
#include "record/options.h"
#include "resolve/resolver.h"

DEFINE_SCOPED(tracer, struct cb_tracer *, cb_tracer_close)

#define MAX_DEATHS 5

struct killed_process {
	uint32_t pid;
	bool is_grave; /* a crash or the OOM killer */
	char comm[16];
	struct death_text cause;
};

struct stream_counts {
	uint64_t calls;
	uint64_t samples;
	uint64_t waits; /* of a sampled stream, which has no calls */
	uint64_t stacks[STACK_UNVERIFIED + 1];
	uint64_t lost[LOSS_KINDS];
	uint64_t first_ns;
	uint64_t last_ns;
	uint64_t death_count;			  /* by a signal */
	struct killed_process deaths[MAX_DEATHS]; /* the first, but grave ones displace others */
	bool command_failed;			  /* its exec did */
};

/* cb_tracer_open() with every option. The options are copied. See recorder_create() for the flag.
 */
int tracer_open(const struct record_options *options, struct cb_tracer **out,
		bool *is_commands_fault, struct cb_error *err);

const struct stream_info *tracer_info(const struct cb_tracer *tracer);
const struct stream_counts *tracer_counts(const struct cb_tracer *tracer);

/* Makes the resolver for the tracer's stream. */
int tracer_resolve(const struct cb_tracer *tracer, struct resolver_options options,
		   struct resolver **out, struct cb_error *err);

/* cb_tracer_run() for the resolver's events themselves. */
int tracer_stream(struct cb_tracer *tracer, struct resolver *resolver, struct sink sink,
		  struct cb_error *err);

/* cb_tracer_run() for the correlator's own consumers. The filter has been applied already. */
int tracer_consume(struct cb_tracer *tracer, const struct consumer *consumers, size_t count,
		   struct cb_error *err);

/* cb_tracer_run() for one report after another. The last is delivered when the run ends. */
int tracer_watch(struct cb_tracer *tracer, const struct interval_options *options,
		 struct cb_error *err);

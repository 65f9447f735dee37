/*
 * Joins a resolver's events into calls and wall time: see model/consumer.h.
 * Its memory follows the number of distinct stacks and of live threads.
 */
#pragma once

#include "base/scoped.h"
#include "model/consumer.h"
#include "syscalls/filter.h"

struct correlator_options {
	const struct syscall_filter *filter; /* copied; NULL keeps everything */
	const struct consumer *consumers;    /* copied; called in this order */
	size_t consumer_count;
	/* Threads and processes last as long as the correlator, and not only until their end. */
	bool keeps_tasks;
	bool shows_native; /* stacks keep an interpreter's own frames */
	uint64_t start_ns; /* unless 0, the totals' start, whatever the first event is */
};

/* Of the stream so far, whatever the filter. */
struct stream_totals {
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t calls; /* those in sums too */
	uint64_t samples;
	uint64_t lost[LOSS_KINDS];
	uint32_t threads;
	uint32_t processes;
};

struct correlator;

/* Refuses --failed and --slower-than for a summary, which has no single calls to test. */
int correlator_create(const struct stream_info *info, const struct correlator_options *options,
		      struct correlator **out, struct cb_error *err);
void correlator_destroy(struct correlator *correlator);
DEFINE_SCOPED(correlator, struct correlator *, correlator_destroy)

/* These two are for the resolver, which fills the tables and sends it the events. */
void correlator_lend_tables(struct correlator *correlator, struct processes **processes,
			    struct stacks **stacks);
struct sink correlator_sink(struct correlator *correlator);

/* After the last event: ends every open call, thread and process. */
int correlator_finish(struct correlator *correlator, struct cb_error *err);

const struct stream_totals *correlator_totals(const struct correlator *correlator);
const struct stacks *correlator_stacks(const struct correlator *correlator);

/* Only with `keeps_tasks`, for an index below the count in the totals. */
const struct traced_thread *correlator_thread(const struct correlator *correlator, uint32_t index);
const struct traced_process *correlator_process(const struct correlator *correlator,
						uint32_t index);

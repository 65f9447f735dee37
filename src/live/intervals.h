/*
 * Turns a live stream into one finished report for each interval of time.
 *
 * Each interval is read like a rotated file: it has a correlator and a report of its own, and opens
 * with the tasks, calls and waits that are under way. So nothing outlasts the interval that needed
 * it. Only what is known of live threads and connections is passed on: see analysis/handover.h.
 *
 * Time is never in two intervals. A wait that spans several is in each with its part, and counts
 * there as a call; in all but the last also as unfinished. Sums and sampled waits go whole to the
 * interval in which the stream tells of them, which may be a second late.
 */
#pragma once

#include "analysis/report.h"
#include "resolve/resolver.h"

/* It owns its names, stacks and tasks. Any one thread at a time may use or destroy it. */
struct interval {
	uint64_t start_ns; /* the last one's `end_ns` */
	uint64_t end_ns;
	bool is_last;
	struct stream_info info;
	struct correlator *correlator; /* it has kept its tasks; its totals are the interval's */
	struct report report;	       /* an open call has its whole length so far */
};

void interval_destroy(struct interval *interval); /* accepts NULL */
DEFINE_SCOPED(interval, struct interval *, interval_destroy)

struct interval_options {
	uint64_t length_ns; /* each ends with the first tick after a multiple of this */
	bool by_thread;	    /* see struct profile */
	bool shows_native;
	/* On the stream's thread, so it must be quick. It owns the interval even if it fails. */
	int (*take)(void *context, struct interval *interval, struct cb_error *err);
	void *context;
	const struct overrulings *overrulings; /* or NULL */
};

struct intervals;

/* `resolver` sends the events. It has parts and no correlator. It and `info` must outlive this. */
int intervals_create(const struct stream_info *info, struct resolver *resolver,
		     const struct interval_options *options, struct intervals **out,
		     struct cb_error *err);
void intervals_destroy(struct intervals *intervals); /* accepts NULL */
DEFINE_SCOPED(intervals, struct intervals *, intervals_destroy)

struct sink intervals_sink(struct intervals *intervals);

/* After the stream: delivers the rest, which may be short or empty, as the last interval. */
int intervals_finish(struct intervals *intervals, struct cb_error *err);

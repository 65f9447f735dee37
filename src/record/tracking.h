/*
 * The recorder's second thread. It puts the collector's items through the tracker, which opens
 * files and teaches the kernel its rules, and it ends the recording when the scope is gone.
 */
#pragma once

#include "record/collector.h"
#include "record/tracker.h"

/* The recorder fills in the first five fields and leaves the rest zero. */
struct tracking {
	struct tracker *tracker;
	struct queue *in, *out;
	struct collector *collector; /* NULL in a replay */
	int capture_fd;		     /* see `capture_fd` in record/options.h */
	uint64_t missed_binaries;    /* as last reported */
};

/* Takes items until `in` is closed, even after a failure, and then closes `out`. */
int tracking_run(struct tracking *tracking, struct cb_error *err);

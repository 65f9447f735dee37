/* All that is made of a stream's waits: locks, deadlocks, faults and the critical path. */
#pragma once

#include "analysis/critical_path.h"
#include "analysis/deadlocks.h"
#include "analysis/reason.h"

/* Zero it and set `keeps_graph`. It needs the correlator's `keeps_tasks`, and points into that. */
struct wait_analysis {
	bool keeps_graph; /* for the critical path */
	struct wait_graph graph;
	VEC(struct process_leads) leads;      /* by process index */
	struct map by_tid;		      /* the last thread with each id */
	const struct traced_thread *given_up; /* killed by the first process after a timeout */
	struct locks locks;
	deadlock_list deadlocks;
	const struct correlator *correlator;
};

/* It must come before the consumer that uses the explainer. */
struct consumer wait_analysis_consumer(struct wait_analysis *analysis);
struct explainer wait_analysis_explainer(struct wait_analysis *analysis);

/* After correlator_finish(). False when out of memory. */
bool wait_analysis_finish(struct wait_analysis *analysis, const struct correlator *correlator);
void wait_analysis_deinit(struct wait_analysis *analysis);

/*
 * Where the critical path ends: the thread that ended the recording's first process, or else its
 * first thread; or a child that it gave up on. NULL without a graph. The path covers the first
 * process's life.
 */
const struct traced_thread *path_last_thread(const struct wait_analysis *analysis);

/* path_walk() from there. It does nothing without a graph. */
bool path_walk_to_exit(const struct wait_analysis *analysis, path_visitor *visit, void *context);

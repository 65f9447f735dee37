/* The one sum of calls and time, by who, where and what, behind every report, page and export. */
#pragma once

#include "analysis/purposes.h"

/* The target of calls on files for which there was no room. */
extern const char OTHER_TARGETS[];

/*
 * Zero it and set the options. Its rows point into the correlator. Visit them with
 * `intern_for_each(struct profile_row, row, &profile.rows)`.
 */
struct profile {
	bool by_thread;		      /* needs the correlator's `keeps_tasks` */
	struct profile_row *last_row; /* for later consumers: it took what is being delivered */
	bool is_filtered;	      /* the correlator drops some calls */
	struct purposes purposes;     /* its explainer is an option too */

	uint64_t queued_ns[2]; /* waits for a CPU, by their `follows_recorded` */

	struct intern rows;
	struct intern operations; /* see analysis/operations.h */

	/* By a stack's index: its last call's row, which mostly is that of its next. */
	struct profile_row *recent_rows[256];
	bool has_other_targets;
	struct intern targets;
	struct candidate {
		uint32_t hash;
		uint32_t votes;
	} candidates[256];	      /* for a place among the targets, once those are many */
	struct profile_row *call_row; /* of the call whose charges are arriving */
};

struct consumer profile_consumer(struct profile *profile, const struct stream_info *info);
/* After the stream: settles what only the whole recording tells. False when out of memory. */
bool profile_finish(struct profile *profile);
void profile_deinit(struct profile *profile);

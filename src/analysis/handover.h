/*
 * A report that starts in the middle of a stream cannot tell what a wait is for: it did not see the
 * query being sent, the request arrive or the lock being taken. The report before it did.
 */
#pragma once

#include "analysis/report.h"

/* A report that is being filled. Its correlator keeps its tasks. */
struct open_report {
	struct report *report;
	struct correlator *correlator;
};

/*
 * Copies what `from` knows of the live tasks: their roles, their connections with any open exchange
 * or request, which futexes are locks, and who holds a file's lock. It copies no sum. `from` has
 * had the stream up to `time_ns`, and `to` only the opening of its part. False when out of memory.
 */
bool report_hand_over(struct open_report from, struct open_report to, uint64_t time_ns);

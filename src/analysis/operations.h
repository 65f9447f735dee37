/*
 * io_uring's and aio's operations have rows of their own in the profile: counts, bytes and latency,
 * and no wall time. That stays with the call in which a thread waited, whose target is the file.
 */
#pragma once

#include "analysis/groups.h"

/* By operation and file, and by stack too with `by_site`. The heaviest by latency come first. */
struct groups group_operations(struct report *report, bool by_site);

/*
 * Calls and operations by their target. A call that only waited for operations adds its wall time,
 * and leaves the count and the latency to them.
 */
struct groups group_files(struct report *report);

/* Puts the parts of causes that are time in submitting down to the file of what was submitted. */
void name_submitted_files(struct report *report, struct parts *parts);

/* The operations that a cause's calls submitted or awaited, if any. Free its latency. */
struct tally cause_operations(struct report *report, const struct group *cause);

/* Whether there is a ring, and no operation: the recording's mode or release leaves them out. */
bool report_lacks_operations(const struct report *report);

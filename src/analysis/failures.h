/* Tells the failures that may explain a problem from those that every program makes. */
#pragma once

#include "analysis/groups.h"

enum gravity {
	FAILURE_ROUTINE, /* EAGAIN, a step of a search that succeeded, and the like */
	FAILURE_PROBE,	 /* a look for something that need not be there */
	FAILURE_REAL,
};

enum gravity failure_gravity(const struct profile_row *row);

/* Whether it belongs on the first screen. */
bool failure_may_matter(const struct report *report, const struct profile_row *row);

/* Appends the rows with errors, weighed by those: also connects that failed after they returned. */
void select_failures(struct report *report, struct parts *parts);

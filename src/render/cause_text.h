/* A cause in the words of the problem. The results are labels, and are not yet escaped. */
#pragma once

#include "analysis/causes.h"

/* Without figures, so that it reads the same in two recordings: "replies from 10.0.0.5:5432". */
const char *cause_title(struct report *report, const struct group *cause);

/* The same for one row's time of one kind. `on` is as in struct part. */
const char *cause_title_of(struct report *report, const struct profile_row *row,
			   enum cause_kind kind, const char *on);

/* "mutex accounts", but "GIL" and "mutex at 0x5500". */
const char *lock_title(struct report *report, const struct lock *lock);

/* What follows the title: "7,960 round trips, 194 a request, median 0.9 ms". It may be "". */
const char *cause_details(struct report *report, const struct causes *causes,
			  const struct group *cause);

/* "What requests waited for", or what says that the scope was idle. */
const char *causes_heading(struct report *report, const struct causes *causes);

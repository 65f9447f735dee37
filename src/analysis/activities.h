/* Wall time by what it was spent on: a syscall, user code, or a wait outside any call. */
#pragma once

#include "analysis/groups.h"

/* The activities of time on a CPU outside calls: the second if the recording shows no calls. */
extern const char USER_CODE[];
extern const char RUNNING[];

enum cpu_waits {
	CPU_WAITS_IN_CALLS, /* a wait for a CPU inside a call is that call's time */
	CPU_WAITS_APART,
};

/* All wall time but the waiting for work, each part under its activity. */
void select_activities(struct report *report, enum cpu_waits cpu_waits, struct parts *parts);

/* The part of a row's wait for a CPU that CPU_WAITS_IN_CALLS gives to its syscall. */
uint64_t cpu_wait_in_call_ns(const struct profile_row *row);

/* The names by which a monitoring system knows a report's containers. */
#pragma once

#include "analysis/report.h"

/* Each is a label of the report, and "" if it does not apply. */
struct container_names {
	const char *namespace;
	const char *pod;
	const char *container; /* without its pod, runtime and id, unless it has no name */
};

/*
 * A struct container_names for the container of each of the report's processes, and for "". The
 * correlator must have kept its tasks. Free it as an intern.
 */
struct intern container_names_list(struct report *report);

/* For the `container` of a process or of a row. */
struct container_names container_names_find(const struct intern *list, const char *container);

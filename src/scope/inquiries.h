/*
 * Looks new cgroups up on threads of their own. A runtime knows a name only while its container
 * lives, which may be for milliseconds, so one cgroup's slow answer must not hold up the next.
 */
#pragma once

#include "scope/search.h"

struct answer {
	uint64_t cgroup_id; /* of the awaited cgroup, if the one asked about lies in it; else 0 */
	char *path;	    /* for the caller to free */
	char description[DESCRIPTION_BYTES];
};

/* Runs on many threads at once. */
typedef void inquirer(const struct scope *scope, uint64_t cgroup_id, struct answer *out);

struct inquiries *inquiries_create(inquirer *inquire);
void inquiries_destroy(struct inquiries *inquiries);

/* Asks in the background, once for each cgroup. The scope must stay where it is. */
void inquiries_start(struct inquiries *inquiries, const struct scope *scope, uint64_t cgroup_id);

/* Waits for that answer, or asks now. For one thread. */
void inquiries_finish(struct inquiries *inquiries, const struct scope *scope, uint64_t cgroup_id,
		      struct answer *out);

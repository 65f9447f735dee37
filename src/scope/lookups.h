/*
 * Looks new cgroups up on threads of their own. A runtime knows a name only while its container
 * lives, which may be for milliseconds, so one cgroup's slow answer must not hold up the next.
 */
#pragma once

#include "scope/search.h"

struct lookup_result {
	uint64_t cgroup_id; /* of the awaited cgroup, if the one asked about lies in it; else 0 */
	char *path;	    /* for the caller to free */
	char description[DESCRIPTION_BYTES];
};

/* Runs on many threads at once. */
typedef void lookup_function(const void *context, uint64_t cgroup_id, struct lookup_result *out);

struct lookups *lookups_create(lookup_function *look_up, const void *context);
void lookups_destroy(struct lookups *lookups);

/* Starts a lookup in the background, once for each cgroup. For any thread. */
void lookups_start(struct lookups *lookups, uint64_t cgroup_id);

/* Waits for that lookup, or does it now if none was started. For one thread. */
void lookups_finish(struct lookups *lookups, uint64_t cgroup_id, struct lookup_result *out);

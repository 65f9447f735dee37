/* Where a process writes its perf map: in its own /tmp, under the pid that it sees. */
#pragma once

#include <sys/types.h>
#include <time.h>

#include "binary/locator.h"

struct perf_map_owner {
	uint32_t inner_pid; /* 0 if nothing is known */
	uid_t uid;
};

struct perf_map_home {
	struct root_folder root;
	int namespace_fd; /* keeps the mounts beneath the root attached; may be -1 */
	struct perf_map_owner owner;
	time_t started; /* an older file is that of an earlier process with this pid */
};

/*
 * Takes note while the process lives, since Java writes its map as it exits. If it has gone
 * already, this goes by `owner`, by the time `seen_ns` at which it was seen, and by the root that
 * `locator` has kept of it. Without a locator, that is our own. NULL when out of memory.
 */
struct perf_map_home *perf_map_home_create(const struct locator *locator, uint32_t pid,
					   uint64_t seen_ns, struct perf_map_owner owner);
struct perf_map_home *perf_map_home_copy(const struct perf_map_home *home);
void perf_map_home_destroy(struct perf_map_home *home); /* accepts NULL */

/* -1 unless it is a regular file, no link, fresh, and owned by the process's user or by root. */
int perf_map_home_open(const struct perf_map_home *home);

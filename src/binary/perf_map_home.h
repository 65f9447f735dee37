/* Where a process writes its perf map: in its own /tmp, under the pid that it sees. */
#pragma once

#include <stdint.h>
#include <sys/types.h>
#include <time.h>

struct perf_map_home {
	int root_fd;
	uint32_t inner_pid;
	uid_t owner;
	time_t started; /* an older file is that of an earlier process with this pid */
};

/*
 * Takes note while the process lives, since Java writes its map as it exits. One that has gone
 * already, and that was seen at `seen_ns`, is taken to have been ours and on the host.
 */
void perf_map_home_init(struct perf_map_home *home, uint32_t pid, uint64_t seen_ns);
void perf_map_home_deinit(struct perf_map_home *home);

/* -1 unless it is a regular file, no link, fresh, and owned by the process's user or by root. */
int perf_map_home_open(const struct perf_map_home *home);

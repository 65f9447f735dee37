/*
 * For --wait, on the decoder's thread. The kernel traces every new cgroup until we have learnt its
 * name, which can take a while, and the collector must go on teaching rules meanwhile. So the
 * events of the wrong cgroups come as far as here, and no further.
 */
#pragma once

#include "base/map.h"
#include "record/programs.h"

struct waiting {
	struct programs *programs;
	struct scope *scope;
	struct sink next;
	uint64_t unsure_until_ns; /* events up to then may be of the wrong cgroups */
	struct map verdicts;	  /* by cgroup id */
	struct map strangers;	  /* a set of pids */
};

void waiting_init(struct waiting *waiting, struct programs *programs, struct scope *scope);
void waiting_deinit(struct waiting *waiting);

/* Before a process's first event. It may take seconds, and may end the wait. */
int waiting_judge(struct waiting *waiting, const struct event *first, uint64_t cgroup_id,
		  struct cb_error *err);

static inline bool waiting_is_stranger(const struct waiting *waiting, uint32_t pid)
{
	return map_get(&waiting->strangers, pid);
}

/* After a process's last event. */
static inline void waiting_forget(struct waiting *waiting, uint32_t pid)
{
	map_remove(&waiting->strangers, pid);
}

/* A sink that passes on to `next` what belongs to the scope. */
struct sink waiting_sink(struct waiting *waiting, const struct sink *next);

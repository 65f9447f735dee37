/*
 * Puts the critical path's time down to the profile's rows. A blocked step goes to the row of its
 * wait. Time on a CPU, or waiting for one, is shared among what its thread did within 50 ms.
 */
#pragma once

#include "analysis/critical_path.h"
#include "analysis/profile.h"

struct path_share {
	struct path_share_key {
		const struct profile_row *row;
		const struct traced_process *process;
		uint64_t kind; /* enum cause_kind */
	} key;
	uint64_t ns;
	uint64_t count;
};

/* All zeroes to begin with. */
struct path_shares {
	struct profile *profile;
	VEC(struct thread_log) threads; /* by index */
	struct intern shares;		/* of struct path_share; none if there is no path */
	uint64_t idle_ns; /* of the path, in which a server waited for work; it has no share */
};

/* It must come after the profile's consumer, in a correlator that keeps its tasks. */
struct consumer path_shares_consumer(struct path_shares *path, struct profile *profile);

/* After the profile is finished: takes each step of the path, in any order. */
void path_shares_add(struct path_shares *path, const struct path_step *step);

/* Makes the shares, and makes causes of the waits on the path. False when out of memory. */
bool path_shares_finish(struct path_shares *path);
void path_shares_deinit(struct path_shares *path);

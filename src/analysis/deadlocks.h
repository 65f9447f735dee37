/* Finds the threads that were still waiting for each other when they or the recording ended. */
#pragma once

#include "analysis/locks.h"
#include "model/correlator.h"

struct deadlock_link {
	struct lock_user waiter;
	const struct lock *lock; /* NULL if it waits for `holder` to end */
	struct lock_user holder; /* with the stack in which that waits; empty if it is not known */
	uint64_t ns;
};

enum deadlock_proof {
	DEADLOCK_CYCLE,	    /* each link's holder is the next one's waiter */
	DEADLOCK_ABANDONED, /* the holder has ended */
	/* Threads are stuck on locks that do not say who owns them, and nobody else is at work. */
	DEADLOCK_SUSPECTED,
};

struct deadlock {
	enum deadlock_proof proof;
	uint64_t ns; /* for which all of them waited */
	VEC(struct deadlock_link) links;
};

typedef VEC(struct deadlock) deadlock_list;

/*
 * After the stream, before locks_finish(): it also names the holders of locks that were never
 * released. False when out of memory.
 */
bool deadlocks_find(struct locks *locks, const struct correlator *correlator, deadlock_list *out);
void deadlocks_deinit(deadlock_list *list);

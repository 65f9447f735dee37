/* Adds up the waits for each lock, by who waited and by who held it. It needs `keeps_tasks`. */
#pragma once

#include "analysis/lock_finder.h"

/* A thread's last wait in which it blocked. */
struct last_wait {
	struct lock_user waiter;
	struct lock *lock;	 /* or NULL */
	struct lock_user holder; /* for the longest stretch of that wait, if known */
	struct lock_user
		owner;	   /* of a file's lock, if it kept that to the end of the wait or its own */
	const char *fault; /* the file of a major fault, "" for swap; else NULL */
	uint64_t start_ns; /* of the first of several that a timeout or a signal ended */
	uint64_t woken_ns;
	bool was_released; /* it ended as it was meant to */
	bool has_timed_out;
	bool is_tick;	    /* a runtime's idle thread slept for a set time */
	bool was_cut_short; /* by a timer, unless it was a sleep, or from outside the scope */
	bool is_futex;
	/* Who it waits for by the lock's own account, or whom it joins; see struct wait. */
	uint32_t owner_id;
	uint32_t own_id;
};

/* All zeroes is a new one. */
struct locks {
	struct lock_finder finder;
	VEC(struct last_wait) last_waits; /* by thread index */
	struct intern parties;
	VEC(uint64_t) sources;		 /* by stack index; 0 until needed */
	VEC(const struct lock *) sorted; /* those that were waited for, heaviest first */
	struct map by_name;
};

/* Takes a wait in which the thread blocked. NULL when out of memory. */
const struct last_wait *locks_take_wait(struct locks *locks, const struct wait *wait);

/* Names the holder of a lock that was never released. False when out of memory. */
bool locks_blame(struct locks *locks, struct lock *lock, struct lock_user holder);

/* Sorts. False when out of memory. */
bool locks_finish(struct locks *locks);
/* After that: one of the locks with this name, or NULL. */
const struct lock *locks_find(const struct locks *locks, const char *name);
void locks_deinit(struct locks *locks);

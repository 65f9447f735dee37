/* Decides whether a wait is for a lock, and for which. */
#pragma once

#include "analysis/lock_calls.h"
#include "analysis/runtime_waits.h"

/* What ends this close to the end of a thread or a process is taken to have ended with it. */
#define MAX_DYING_NS (250 * NS_PER_MS)

/* A thread, and the code with which it waited for, took or released a lock. */
struct lock_user {
	const struct traced_thread *thread; /* NULL if unknown */
	const struct stack *stack;	    /* user frames only; NULL if unknown */
};

struct lock_party {
	struct lock_user user; /* the thread is the last that had this stack */
	uint64_t ns;	       /* that it waited, or that others waited for it */
	uint64_t count;
	bool has_other_threads;
};

struct release {
	uint64_t time_ns;
	struct lock_party *holder; /* NULL for a thread outside the scope */
};

typedef VEC(const struct lock_party *) lock_parties;

struct lock {
	const char *kind; /* "mutex", "GIL", "file lock" */
	/* "accounts", "GIL", "/run/app.lock", "monitor in Bank.pay", "mutex at 0x55d0c8a0" */
	const char *name;
	const struct traced_process *process; /* NULL for one that processes share */
	uint64_t address;		      /* 0 unless that is what tells it apart */

	/* What locks.h adds up: */
	uint64_t wait_ns;
	uint64_t longest_ns;
	uint64_t waits;
	uint64_t outside_ns; /* of `wait_ns`, held by a thread outside the scope */
	uint32_t thread_count;
	lock_parties waiters; /* by stack, heaviest first */
	lock_parties holders;
	uint64_t unreleased_ns; /* waited since the last release, whose holder the next will name */
	VEC(struct release) releases; /* the last few, in order */
	uint64_t released_ns;
	const struct traced_thread *woken; /* by that release */

	/* Of a file: the last to take it and, before that, the last of another process. */
	struct lock_user takers[2];
};

/* All zeroes is a new one. Its locks and their names last until lock_finder_deinit(). */
struct lock_finder {
	struct intern locks;
	struct intern names;
	struct lock_calls calls;
	wait_places places;
	VEC(struct refusal) refusals; /* by thread index */
	/* By hash, the process that showed a futex to be a lock or waited on a semaphore. */
	struct map evidence;
	bool has_file_locks;
	bool is_out_of_memory;
};

/* For each wait in which a thread blocked, in order. NULL if it was not for a lock. */
struct lock *lock_finder_find(struct lock_finder *finder, const struct wait *wait);

/* For each call that ends: it follows who takes locks on files, and who is refused. */
void lock_finder_follow(struct lock_finder *finder, const struct call *call);

/* The lock on a file, made on first use. NULL when out of memory. */
struct lock *lock_finder_add_file(struct lock_finder *finder, const char *path);

/* Who is known to hold a lock on a file, as a wait for it ends, other than the waiter's process. */
struct lock_user file_lock_holder(const struct lock *lock, const struct wait *wait);

void lock_finder_deinit(struct lock_finder *finder);

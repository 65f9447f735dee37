/*
 * Whose work a pool's thread or a child process does. Its own stack has none of the application's
 * code, but the stack that woke or started it has.
 */
#pragma once

#include "analysis/work.h"

enum origin_kind {
	ORIGIN_WOKE,	/* or started, a thread */
	ORIGIN_STARTED, /* a process */
	ORIGIN_PARKED,	/* itself, for as long as the work took */
};

/* It lasts as long as its table. */
struct origin {
	const char *comm;
	const struct stack *stack;
	const void *site; /* equal for those at one line of the application */
	enum origin_kind kind;
};

/* All zeroes is a new one. When memory runs out, origins are left unknown. */
struct origins {
	struct intern all;
	VEC(uint8_t) ranks; /* by a stack's index: enum rank plus 1, once known */
};

/* These two go by the thread's `waker`. The other thread is NULL if it is not known. */
void origins_start_thread(struct origins *origins, struct thread_work *thread,
			  const struct thread_work *parent);
void origins_wake_thread(struct origins *origins, struct thread_work *thread,
			 const struct thread_work *waker);

/* NULL if none is known that says more than the thread's own stack. */
const struct origin *origin_of_work(struct origins *origins, const struct thread_work *thread,
				    const struct stack *stack);

/* For what was done with the stack `own`. NULL likewise. */
const struct origin *origin_of_park(struct origins *origins, const char *comm,
				    const struct stack *parked, const struct stack *own);

/* "asked by": what goes before its stack. */
const char *origin_words(const struct origin *origin);

void origins_deinit(struct origins *origins);

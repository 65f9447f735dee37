/* What is known of the places in which libraries and runtimes wait: their locks, and idle spots. */
#pragma once

#include "model/stacks.h"

enum place_role {
	PLACE_UNKNOWN,
	PLACE_LOCK,
	PLACE_PARKED,	 /* a pool's worker or a runtime's own thread, with nothing to do */
	PLACE_CONDITION, /* for another thread's signal; the stack does not tell to what purpose */
	PLACE_JOIN,	 /* for another thread to end, or for its result */
	PLACE_SLEEP,
};

/* What tells two locks of one kind apart. */
enum lock_identity {
	LOCK_BY_ADDRESS,
	LOCK_BY_WORD_PAIR, /* readers and writers wait on neighbouring futexes */
	LOCK_BY_CALLER,	   /* each waiter has a futex of its own, so only the code tells */
	LOCK_BY_KIND,	   /* nothing does */
	LOCK_IS_SINGLE,	   /* a process has one */
};

struct wait_place {
	enum place_role role;
	const char *what; /* "mutex", "GIL", "queue"; "" if unknown. It is static. */
	enum lock_identity identity;
	bool is_semaphore;  /* a lock if those who post it also wait for it */
	const char *caller; /* for LOCK_BY_CALLER: the program's own function, or NULL */
};

/* For the stack of a wait or of a call that blocked. It takes some microseconds. */
struct wait_place wait_place_of(const struct stack *stack);

/* The places of stacks, by their index; `what` is NULL until it is known. Free it as a vec. */
typedef VEC(struct wait_place) wait_places;

/* wait_place_of(), remembered. */
struct wait_place wait_places_find(wait_places *places, const struct stack *stack);

/* "mutex in Bank.pay": the name of a lock that is known by the code that takes it. */
void wait_place_name(struct wait_place place, char *name, size_t size);

/* The same for a futex in a variable, named as in struct wait's `subject`. It needs no frames. */
struct wait_place wait_place_of_variable(const char *subject);

/* Why time passed: what a thread did or waited on, and whether anybody was waiting for that. */
#pragma once

#include "model/consumer.h"

enum cause_kind {
	CAUSE_CODE,	 /* on a CPU outside any call */
	CAUSE_CALL,	 /* in a syscall, working or blocked, and nothing below fits */
	CAUSE_FILE,	 /* in a call on a file */
	CAUSE_PEER,	 /* a reply on a connection that the program opened */
	CAUSE_CONNECT,	 /* such a connection to be accepted */
	CAUSE_DNS,	 /* a name server's reply */
	CAUSE_CLIENT,	 /* a client to take its reply */
	CAUSE_LOCK,	 /* `on` is its name, and `by_` its holder */
	CAUSE_DEADLOCK,	 /* the same, in a cycle */
	CAUSE_SLEEP,	 /* it asked to sleep */
	CAUSE_TIMER,	 /* a wait for something else ran into its timeout */
	CAUSE_THREAD,	 /* another thread or process, which `by_` names if it is known */
	CAUSE_PARKED,	 /* a goroutine, on a channel or for others, while nothing else went on */
	CAUSE_CHILD,	 /* a child or a thread to end */
	CAUSE_PIPE,	 /* the other end of a pipe or of a pair of sockets */
	CAUSE_INPUT,	 /* a connection, a request, a terminal or any event to come */
	CAUSE_NO_CPU,	 /* it could have run, and the CPUs were busy */
	CAUSE_THROTTLED, /* it could have run, and its cgroup had used up its quota */
	CAUSE_FAULT,	 /* a major page fault; `on` is the file */
	CAUSE_BLOCKED,	 /* outside any call, for another or an unknown reason */
	CAUSE_LOST,	 /* the events that would tell were lost */
	CAUSE_KINDS
};

/* What an analysis knows of one wait. */
struct wait_reason {
	enum cause_kind kind;
	const char *on;			       /* or NULL; the profile copies it */
	const struct traced_thread *by_thread; /* the holder or the waker, or NULL */
	const struct stack *by_stack;	       /* or NULL */
};

/*
 * How an analysis contributes causes. The profile asks once for each call that blocked, and for
 * each other charge of time off a CPU. A true result fills in `out`, which then keeps that time
 * in rows of its own in every report and export.
 */
struct explainer {
	void *context;
	bool (*explain)(void *context, const struct charge *charge, struct wait_reason *out);
};

/*
 * The critical path: the chain of work and waits without which a command would have ended sooner.
 * It is found backwards. A thread that was woken by another could not have gone on earlier, so the
 * path moves to the waker at that moment; a new thread's start leads to its parent, and the end of
 * a polling loop to what it polled for.
 */
#pragma once

#include "analysis/polling.h"

enum path_state {
	PATH_RUNNING,
	PATH_RUNNABLE,
	PATH_BLOCKED, /* on what is not a thread of the recording, or on a lock */
};

struct path_step {
	uint32_t thread_index;
	enum path_state state;
	uint64_t from_ns;
	uint64_t until_ns;
	/* For PATH_BLOCKED: */
	enum waker_kind waker; /* WAKER_THREAD for a lock's holder, or a signal's sender */
	uint32_t stack_index;
	const struct traced_thread *polls_for; /* or NULL; set after that thread has finished */
};

struct wait_node;

/* Every wait of every thread, at 32 bytes each. All zeroes is an empty graph. */
struct wait_graph {
	VEC(struct wait_list { VEC(struct wait_node) nodes; }) by_thread;
	struct polling polling;
};

/* The path goes on in `waker`; with NULL it stays with the thread. False when out of memory. */
bool wait_graph_add(struct wait_graph *graph, const struct wait *wait,
		    const struct traced_thread *waker);
void wait_graph_deinit(struct wait_graph *graph);

/* A false result ends the walk. */
typedef bool path_visitor(void *context, const struct path_step *step);

/*
 * Visits the steps that lead to a thread at `until_ns`, last first. They cover the time from
 * `from_ns` exactly. It takes time in proportion to the waits. False if it was ended, or when out
 * of memory.
 */
bool path_walk(const struct wait_graph *graph, uint32_t thread_index, uint64_t from_ns,
	       uint64_t until_ns, path_visitor *visit, void *context);

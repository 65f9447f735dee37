/*
 * What each thread and process is working on as the stream goes by: the requests that it holds and
 * the replies that it awaits. connections.c keeps it up to date, and purposes.c judges waits by it.
 */
#pragma once

#include <sys/queue.h>

#include "analysis/rows.h"
#include "base/numbers.h"

struct connection;

/* Counts things that come and go, and the time for which there was at least one. */
struct level {
	uint32_t count;
	uint64_t since_ns;
	uint64_t total_ns;
};

static inline uint64_t level_ns(const struct level *level, uint64_t now_ns)
{
	return level->total_ns + (level->count ? less_or_zero(now_ns, level->since_ns) : 0);
}

static inline void level_set(struct level *level, uint32_t count, uint64_t now_ns)
{
	*level = (struct level){ count, max_u64(level->since_ns, now_ns), level_ns(level, now_ns) };
}

/* Time that a thread spent while a request was open. */
struct request_step {
	const struct profile_row *row;
	uint64_t end_ns;
	uint64_t ns;
	uint64_t goroutine; /* only for a park, which is no thread's */
	uint32_t thread_index;
	uint16_t state; /* enum thread_state */
	bool is_helper;
};

/* See analysis/parks.h. */
struct parked_goroutine {
	uint64_t id;
	uint64_t since_ns;
	uint64_t explained_ns; /* its process's time at work or awaiting replies, at that moment */
	struct profile_key key;
};

/* It lasts as long as its table, because rows point to it. */
struct process_work {
	struct map connections;		    /* by descriptor */
	TAILQ_HEAD(, connection) exchanges; /* those that await a reply, the oldest first */
	struct level awaited;		    /* the same, counted */
	struct level requests;		    /* received and not yet answered */
	struct level helpers;		    /* threads at work for those, that do not hold one */
	uint32_t epoch;			    /* rises whenever the last open request is answered */
	VEC(struct request_step) steps;	    /* the latest, since there was no open request */
	struct map serving; /* connections with an open request, by their goroutine */
	VEC(struct parked_goroutine) parked;
	const struct origin *origin; /* of its start, or NULL */
	uint64_t parked_ns;	     /* of its goroutines, where that is a cause */
	uint64_t busy_ns;	     /* only once the rows are settled: the time of its causes */
	bool is_server;		     /* it listens, accepts or has accepted connections */
	bool has_requests;
	bool has_askers;	  /* exchanges have moved to rows that name who awaited them */
	bool has_parked_requests; /* so those say what they wait for */
	bool waits_for_input;	  /* a thread has waited in poll, epoll or accept */
	bool has_goroutines;	  /* so a thread says nothing about whose work it does */
};

struct thread_work {
	struct process_work *process;
	uint32_t index;
	uint32_t held_requests; /* it received them, and they have no reply yet */
	uint32_t open_exchanges;
	bool has_served;
	bool is_parked;	    /* it is in a call that may wait for work */
	bool is_event_loop; /* it has blocked in epoll */

	/* It was woken for the requests of this process in that epoch. NULL if not. */
	struct process_work *helps;
	uint32_t helps_epoch;
	bool is_counted;     /* among that process's helpers */
	uint64_t engaged_ns; /* since when it has held requests or helped with them */

	const struct origin *origin; /* of the work for which it was last woken, or NULL */
	bool has_checked_child;	     /* its last call asked about one child, which had not ended */

	uint64_t polled_ns; /* all its time blocked in poll, select and epoll, or parked */
	int32_t last_fd;    /* of its last call on a connection */
	uint64_t sent_ns; /* when it last sent to a peer on this host, if that was its last call */

	uint64_t helped_ns;    /* level_ns() of its process's helpers when its call began */
	uint64_t requested_ns; /* and of its requests */
	uint64_t woken_ns;     /* from its last wait */
	struct waker waker;    /* of that wait; `thread` is not to be used */
	struct {
		uint32_t index;
		uint32_t pid;
		uint32_t tid;
		const char *name;
	} by; /* that thread */
};

static inline bool thread_is_helping(const struct thread_work *thread)
{
	return thread->helps && thread->helps_epoch == thread->helps->epoch;
}

/* The process whose requests a thread is working for, or NULL. */
static inline struct process_work *client_of(const struct thread_work *thread)
{
	if (thread && thread_is_helping(thread))
		return thread->helps;
	return thread && thread->held_requests ? thread->process : NULL;
}

/* Says whether a helper is at work or parked. */
static inline void thread_count_as_helper(struct thread_work *thread, bool is_at_work,
					  uint64_t now_ns)
{
	if (!thread_is_helping(thread)) {
		thread->is_counted = false;
	} else if (thread->is_counted != is_at_work) {
		struct level *helpers = &thread->helps->helpers;

		level_set(helpers, is_at_work ? helpers->count + 1 : helpers->count - 1, now_ns);
		thread->is_counted = is_at_work;
	}
}

/* `process` is NULL, or has an open request. */
static inline void thread_help(struct thread_work *thread, struct process_work *process,
			       uint64_t now_ns)
{
	if (!client_of(thread))
		thread->engaged_ns = now_ns;
	thread_count_as_helper(thread, false, now_ns);
	thread->helps = process;
	thread->helps_epoch = process ? process->epoch : 0;
	thread_count_as_helper(thread, true, now_ns);
}

/* By the indexes of the stream's threads and processes. An ended thread's is NULL. */
struct work {
	VEC(struct thread_work *) threads;
	VEC(struct process_work *) processes;
};

static inline struct thread_work *work_of_thread(const struct work *work, uint32_t index)
{
	return index < work->threads.count ? work->threads.items[index] : NULL;
}

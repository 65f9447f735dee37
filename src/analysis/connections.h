/*
 * Follows the conversation on each socket. On a connection that the program opened, the time from
 * a send to the next bytes received is an exchange with that peer; so is a connect. On one that it
 * accepted, the time from bytes received to the next send is a request.
 */
#pragma once

#include "analysis/call_traits.h"
#include "analysis/work.h"

#define SLOWEST_REQUESTS 20
#define FIRST_LINE_BYTES 80
#define REQUEST_PARTS 3

struct slow_request {
	const char *on;			   /* the server's address */
	const char *client;		   /* or "" */
	const char *comm;		   /* of the thread that received it */
	char first_line[FIRST_LINE_BYTES]; /* with -s; or "" */
	uint32_t pid;
	uint32_t tid;
	uint64_t start_ns;
	uint64_t ns;
	bool is_answered;
	/* What most of the time went to. Unused ones have no row. */
	struct request_step parts[REQUEST_PARTS];
};

/* Set the first three fields and zero the rest. */
struct connections {
	struct work *work;
	bool lacks_calls;  /* it has samples of them */
	bool has_contents; /* the recording has the start of what was sent */
	/*
	 * Rows by peer (the target), kind and sending stack. `calls` counts exchanges, `unfinished`
	 * those without a reply, and `errors` failed connects; the latency is theirs. The blocked
	 * time is the part of it for which the program had nothing else to do.
	 */
	struct intern exchanges;
	struct intern requests;		  /* rows by the server's address, likewise */
	VEC(struct slow_request) slowest; /* the slowest first */

	struct map first_lines; /* of each exchange row's slowest, by the row's index */
	struct intern addresses;
	struct intern listeners;
	uint64_t step_budget; /* how many steps may still be read to explain slow requests */
	bool is_out_of_memory;
};

/*
 * Takes each finished call in order. If it was on a connection, fills in what its wait was for and
 * returns true.
 */
bool connections_follow(struct connections *table, struct thread_work *thread,
			const struct call *call, enum call_class class, struct row_reason *reason);

/* The same where the calls around this one are not known. `call` may be NULL. */
bool connections_guess(struct connections *table, const struct call *call, const char *name,
		       enum call_class class, struct row_reason *reason);

/* The same for a poll or select that blocked, if its descriptors show that it waited for one peer
 * or client. */
bool connections_polled(struct connections *table, struct thread_work *thread,
			const struct call *call, struct row_reason *reason);

/* The exchange that a thread which blocked in poll or epoll waited for, or NULL. */
const struct profile_row *connections_awaited(const struct thread_work *thread, bool is_event_loop,
					      bool was_woken_from_outside);

/* The exchange of the thread's last connection, of whose reply more may come; or NULL. */
const struct profile_row *connections_last(const struct thread_work *thread);

/* The thread could not run because the peer that it had just woken took its CPU. */
const struct profile_row *connections_yield(struct thread_work *thread, uint64_t start_ns,
					    uint64_t ns);

/* With -s, how the slowest exchange of a row began. Otherwise "". */
const char *connections_first_line(const struct connections *table, const struct profile_row *row);

/* Notes what a thread did, to explain the slowest requests. */
void connections_note_step(struct connections *table, struct thread_work *thread,
			   const struct profile_row *row, const struct charge *charge);

/* Closes all that a process has open. */
void connections_end_process(struct connections *table, struct process_work *process,
			     uint64_t time_ns);

void connections_deinit(struct connections *table);

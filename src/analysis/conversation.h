/* The state of each socket's conversation, and the tables of exchanges and requests. */
#pragma once

#include "analysis/call_traits.h"
#include "analysis/origins.h"
#include "analysis/runtime_waits.h"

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
	uint64_t start_ns; /* an earlier report has the time up to this; or 0 */
	/*
	 * Rows by peer (the target), kind and sending stack. `calls` counts exchanges, `unfinished`
	 * those without a reply, and `errors` failed connects; the latency is theirs. The blocked
	 * time is the part of it for which the program had nothing else to do.
	 */
	struct intern exchanges;
	struct intern requests;		  /* rows by the server's address, likewise */
	struct intern parks;		  /* rows by stack: see analysis/parks.h */
	VEC(struct slow_request) slowest; /* the slowest first */

	struct origins origins;
	struct map first_lines; /* of each exchange row's slowest, by the row's index */
	struct intern addresses;
	struct intern listeners;
	uint64_t step_budget; /* how many steps may still be read to explain slow requests */
	bool is_out_of_memory;
};

struct connection {
	char *name; /* NULL until the socket has its addresses */
	enum connection_side side;
	const char *address; /* the peer's; for an accepted connection, the server's */
	uint64_t found_ns;
	bool is_datagram;
	bool has_replied;
	bool is_one_way;   /* what is sent on it is not waited for, as far as is known */
	uint32_t messages; /* in a row, without a reply */

	/* The exchange or request that is open, or else the last one. */
	bool is_open;
	bool is_listed;	 /* in the process's exchanges, or counted in its requests */
	bool is_stalled; /* the last send found the buffer full */
	struct profile_row *row;
	uint64_t goroutine;
	uint32_t thread_index;
	uint32_t pid;
	uint32_t tid;
	const char *comm;
	uint64_t start_ns;
	uint64_t polled_ns; /* the thread's, at the start or at the last bytes received */
	uint64_t own_ns;    /* in calls on this socket since then */
	char first_line[FIRST_LINE_BYTES];
	TAILQ_ENTRY(connection) link;
};

/* The table's one copy, in its plain form. */
const char *conversation_address(struct connections *table, const char *address);

/* Enters or withdraws the open exchange or request in the counts of its thread and process. */
void conversation_list(struct connections *table, struct process_work *process,
		       struct connection *connection, bool is_listed, uint64_t time_ns);

/* Opens an exchange or a request, in place of any that was open. */
void conversation_begin(struct connections *table, struct thread_work *thread,
			struct connection *connection, const struct call *call, uint64_t time_ns);

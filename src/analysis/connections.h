/*
 * Follows the conversation on each socket. On a connection that the program opened, the time from
 * a send to the next bytes received is an exchange with that peer; so is a connect. On one that it
 * accepted, the time from bytes received to the next send is a request.
 */
#pragma once

#include "analysis/conversation.h"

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

/* Closes all that a process has open. */
void connections_end_process(struct connections *table, struct process_work *process,
			     uint64_t time_ns);

void connections_deinit(struct connections *table);

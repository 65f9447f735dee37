/*
 * Where a Go program's requests, and a Go command's main goroutine, wait without a thread: in a
 * sleep, on a mutex, or on a channel. The first two are causes. The third is one only for the time
 * in which nothing else was being done or awaited, and otherwise says which code a reply was for.
 */
#pragma once

#include "analysis/conversation.h"

/* Takes every park that the recording has. `place` is that of its stack. */
void parks_take(struct connections *table, struct process_work *process, const struct park *park,
		struct wait_place place, bool is_command);

/* Likewise for a thread that has a request and awaits a future, as in Java's HTTP client. */
void parks_add_thread(struct connections *table, struct process_work *process,
		      const struct call *call);

/* What stands for a goroutine's id in that case. */
static inline uint64_t park_of_thread(const struct traced_thread *thread)
{
	return 1ULL << 63 | thread->tid;
}

/* The goroutine has gone on, or no longer matters. */
void parks_end(struct connections *table, struct process_work *process, uint64_t goroutine,
	       uint64_t time_ns);

/* The code of the goroutine that parked when an exchange began, and is still there; or NULL. */
const struct origin *parks_awaiting(struct connections *table, const struct process_work *process,
				    const struct connection *connection, uint64_t time_ns);

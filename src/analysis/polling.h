/*
 * Finds what a thread polled for. It may sleep, look, and sleep again until a child or another
 * thread has finished, and then no wakeup joins the two. What shows it is that a long run of sleeps
 * ends just when the other has.
 */
#pragma once

#include "base/intern.h"
#include "model/consumer.h"

/* A thread that exited, ended its process, or began to wait for more work. */
struct finish {
	const struct traced_thread *thread;
	const struct stack *sleep_site; /* of its last sleep, or NULL */
	uint64_t since_ns;		/* its finish before this one, or else its start */
	uint64_t time_ns;
	uint64_t until_ns; /* when it went on */
};

/* All zeroes is a new one. It needs the correlator's `keeps_tasks`. */
struct polling {
	VEC(struct poller *) threads; /* by index; NULL until needed, and after its end */
	/* By process index: those of its threads and its children. */
	VEC(struct finishes { VEC(struct finish) list; }) processes;
	struct intern loops; /* of struct sleep_loop, by thread and the start of the last sleep */
};

/* These follow the stream. Results are false when out of memory. */

/* For a wait in which the thread blocked, and not on a lock. `waker` is NULL unless it leads on. */
bool polling_add_wait(struct polling *polling, const struct wait *wait,
		      const struct traced_thread *waker, bool is_futex);
/* It asked about one child, which had not ended. */
bool polling_add_child_check(struct polling *polling, const struct traced_thread *thread);
bool polling_end_thread(struct polling *polling, const struct traced_thread *thread);
/* `ender` is the thread that decided it. */
bool polling_end_process(struct polling *polling, const struct traced_thread *ender);

/* Whether the thread's last wait was a sleep that followed such a check. */
bool polling_sleeps_for_child(const struct polling *polling, const struct traced_thread *thread);

/* After the stream's end. */
void polling_finish(struct polling *polling);

/* If a loop of sleeps ended with the thread's wait from `start_ns`, what it waited for; or NULL. */
const struct finish *polling_find(const struct polling *polling, uint32_t thread_index,
				  uint64_t start_ns);

void polling_deinit(struct polling *polling);

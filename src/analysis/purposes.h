/*
 * The one classification of waits: what each was for, and whether anybody was waiting for it to
 * end. It goes by evidence, in this order: what an explainer knows, the conversation on the socket,
 * the requests that the thread holds, what woke it, and the function in which it waited.
 */
#pragma once

#include "analysis/connections.h"

/* Zero it and call purposes_init(). Functions that return a pointer fail only without memory. */
struct purposes {
	struct explainer explainer; /* optional */
	struct work work;
	struct connections connections;
	struct intern names;
	bool has_switches;
	bool has_path; /* set it if the critical path will be put down to the rows */
	bool has_wakers;
	bool saw_start;
	bool sees_every_call;
	bool is_out_of_memory;
	uint8_t classes[ABI_COUNT][SYSCALL_NUMBERS]; /* enum call_class plus 1, once known */
	wait_places places;
};

/* `is_filtered` says that the correlator drops some calls. */
void purposes_init(struct purposes *purposes, const struct stream_info *info, bool is_filtered);
void purposes_deinit(struct purposes *purposes);

struct thread_work *purposes_thread(struct purposes *purposes, const struct traced_thread *thread);

/* These follow the stream. */
void purposes_call_starts(struct purposes *purposes, struct thread_work *thread,
			  const struct call *call);
void purposes_waited(struct purposes *purposes, struct thread_work *thread,
		     const struct wait *wait);
void purposes_parked(struct purposes *purposes, struct thread_work *thread,
		     const struct park *park);
void purposes_thread_ends(struct purposes *purposes, const struct traced_thread *thread);
void purposes_process_ends(struct purposes *purposes, const struct traced_process *process);

/* Once for each call, when it has ended. */
struct row_reason purposes_of_call(struct purposes *purposes, struct thread_work *thread,
				   const struct call *call, const char *target);

/* For time that has no single call, or that is not put down to its call. */
struct row_reason purposes_of_charge(struct purposes *purposes, struct thread_work *thread,
				     const struct charge *charge, const char *target);

/* In hindsight.c: decides the waits of unknown purpose that the whole recording explains. */
void purposes_settle(struct purposes *purposes, struct intern *rows);

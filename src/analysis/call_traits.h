/* What a call means to a report: what it was on, how it failed, and whether it only waited. */
#pragma once

#include "model/consumer.h"
#include "syscalls/syscalls.h"

/* The call's subject, or "". It points into the call's details or into `buffer`. */
const char *call_target(const struct call *call, struct subject_buffer *buffer);

/* The errno of a failed call, or 0. */
uint32_t call_error(const struct call *call);

/*
 * Whether blocking here means waiting for work or for children: in epoll_wait or wait4, on a
 * condition variable, for a terminal. `call` may be NULL and `target` "", but they tell more.
 */
bool call_is_idle(struct syscall_id syscall, const struct stack *stack, const struct call *call,
		  const char *target);

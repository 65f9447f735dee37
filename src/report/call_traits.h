/* What a call means to a report: what it was on, what it moved, and whether it was only waiting. */
#pragma once

#include <limits.h>

#include "model/consumer.h"

struct target_buffer {
	char text[2 * PATH_MAX];
};

/*
 * The file, pipe or socket that a call was on, or "". A relative path is joined to its directory
 * where that is known. The result points into the call's details or into `buffer`.
 */
const char *call_target(const struct call *call, struct target_buffer *buffer);

/* The errno of a failed call, or 0. */
uint32_t call_error(const struct call *call);

uint64_t call_bytes_read(const struct call *call);
uint64_t call_bytes_written(const struct call *call);

/*
 * Whether blocking in this syscall means waiting for work or for children, as in epoll_wait or
 * wait4. `call` may be NULL; with it, more is recognised.
 */
bool call_is_idle(struct syscall_id syscall, const struct call *call, const char *target);

/*
 * Pairs the submissions of io_uring's and aio's operations with their completions, on the decoder's
 * thread. Each operation becomes one EVENT_OPERATION, when it completes or when we give up on it.
 */
#pragma once

#include "base/map.h"
#include "bpf/operation_abi.h"
#include "record/definitions.h"
#include "syscalls/filter.h"

/* Set the first two fields, and zero the rest. */
struct operations {
	const struct sink *sink;
	const struct syscall_filter *filter;
	struct map by_request;
	struct map by_user_data; /* of io_uring: the first of a list */
	struct map submitters;	 /* by tid */
	struct map ring_users;	 /* the tid that last submitted to each ring */
};

void operations_deinit(struct operations *operations);

/* The stack is held for as long as needed, and the details are copied. */
int operations_submit(struct operations *operations, const struct operation_record *record,
		      struct definition *stack, struct details details, struct cb_error *err);

/* Any other step. */
int operations_advance(struct operations *operations, const struct operation_record *record,
		       struct cb_error *err);

/* Before the stream tells of a thread's end or exec: its pending operations are unfinished. */
int operations_end_thread(struct operations *operations, uint32_t tid, uint64_t time_ns,
			  struct cb_error *err);
int operations_end_all(struct operations *operations, uint64_t time_ns, struct cb_error *err);

/* Before an EVENT_MMAP: a pending stack with a frame there would be named wrongly afterwards. */
void operations_note_mapping(struct operations *operations, const struct event *mapping);

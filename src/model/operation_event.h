/* An operation of io_uring or aio, as a part of model/event.h. Recordings store these values. */
#pragma once

#include "syscalls/details.h"
#include "syscalls/operations.h"

enum operation_ending {
	OPERATION_COMPLETED = 0,  /* the only one with a result */
	OPERATION_UNFINISHED = 1, /* still pending when its thread or the recording ended */
	/* For these two the time of the end is not known either. */
	OPERATION_SILENT = 2,	  /* it asked for no completion unless it failed, and none came */
	OPERATION_END_MISSED = 3, /* its completion was lost, or collected without a syscall */
};

enum operation_flags {
	OPERATION_FIXED_FILE = 1 << 0,
	OPERATION_LINKED = 1 << 1,    /* it first waited for the one submitted before it */
	OPERATION_MULTISHOT = 1 << 2, /* one of several results, timed from the last one */
	OPERATION_BY_POLLER = 1 << 3, /* SQPOLL: it has no stack, and the process's first thread */
	OPERATION_ON_WORKER = 1 << 4, /* one of the kernel's workers did it */
	OPERATION_LACKS_SUBMISSION = 1 << 5, /* no file, stack or duration is known */
};

#define OPERATION_FLAGS 6

static inline const char *operation_flag_name(int bit)
{
	static const char *const names[OPERATION_FLAGS] = { "fixed_file", "linked",
							    "multishot",  "sqpoll",
							    "on_worker",  "submission_not_seen" };

	return names[bit];
}

/* It comes at its end, with the thread and the stack that submitted it. */
struct operation_event {
	struct operation_id id;
	uint8_t ending;	     /* enum operation_ending */
	uint8_t flags;	     /* enum operation_flags */
	uint32_t waiter_tid; /* the thread that collects it: with aio, it may be another */
	uint64_t start_ns;
	int64_t result;
	struct details details; /* its descriptor as argument 0, or its path as argument 1 */
};

/* Whether the time from its start to its event is how long it took, or has taken so far. */
static inline bool operation_is_timed(const struct operation_event *operation)
{
	return operation->ending <= OPERATION_UNFINISHED &&
	       !(operation->flags & OPERATION_LACKS_SUBMISSION);
}

/* 0 if it is not timed. */
static inline uint64_t operation_duration_ns(const struct operation_event *operation,
					     uint64_t end_ns)
{
	return operation_is_timed(operation) && end_ns > operation->start_ns
		       ? end_ns - operation->start_ns
		       : 0;
}

/* The name of its file or socket, or NULL. */
static inline const char *operation_subject(const struct operation_event *operation)
{
	return details_find(operation->details, DETAIL_ARG(0))
		       ?: details_find(operation->details, DETAIL_ARG(1));
}

/* The bytes that it moved in a direction: OPERATION_READS, OPERATION_WRITES or both. */
static inline uint64_t operation_bytes(const struct operation_event *operation, uint8_t direction)
{
	return operation_traits(operation->id) & direction && operation->result > 0
		       ? operation->result
		       : 0;
}

/* What a syscall and its arguments tell about locks, whatever code made it. */
#pragma once

#include "model/consumer.h"

enum lock_call {
	LOCK_CALL_NONE,
	LOCK_CALL_FUTEX,
	LOCK_CALL_SEMOP,
	LOCK_CALL_FLOCK,
	LOCK_CALL_FCNTL,
	LOCK_CALL_CLOSE,
	LOCK_CALL_SIGNAL,
	LOCK_CALL_EXIT_GROUP,
	LOCK_CALL_WAIT4,
	LOCK_CALL_SLEEP, /* it may be the pause between two tries at a lock */
};

/* Remembers the answer for each syscall. All zeroes is empty. */
struct lock_calls {
	uint8_t kinds[ABI_COUNT][SYSCALL_NUMBERS];
};

enum lock_call lock_call_of(struct lock_calls *calls, struct syscall_id syscall);

/* What a call asks of a lock on a file. */
enum file_lock_request {
	FILE_LOCK_NONE,
	FILE_LOCK_TAKE,
	/* A release; or a shared lock on a range, which need not be in anybody's way. */
	FILE_LOCK_OTHER,
};

enum file_lock_request file_lock_request_of(enum lock_call kind, const struct call *call);

enum futex_use {
	FUTEX_USE_UNKNOWN,
	/* It expects the value that marks a lock as contended. Counters pass through that too. */
	FUTEX_USE_LIKE_MUTEX,
	FUTEX_USE_LIKE_RWLOCK,
	FUTEX_USE_MUTEX, /* the kernel's own protocol for locks */
	FUTEX_USE_JOIN,	 /* it expects a thread's id, which the kernel clears at its exit */
};

enum futex_use futex_use_of(const struct call *call);

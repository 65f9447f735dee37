/* What a call means to a report: what it was on, how it failed, and how it may wait. */
#pragma once

#include "analysis/sockets.h"
#include "model/consumer.h"
#include "syscalls/evidence.h"

enum call_class {
	CALL_OTHER,
	CALL_RECEIVE, /* from its first argument, which may be a socket */
	CALL_SEND,
	CALL_CONNECT,
	CALL_SOCKET_QUERY,
	CALL_LISTEN,
	CALL_CLOSE,
	CALL_SLEEP,
	/* From here on, a call may wait for whatever another thread has to say. */
	CALL_ACCEPT,
	CALL_POLL, /* or select */
	CALL_EPOLL,
	CALL_FUTEX,
	CALL_CHILD_WAIT,
	CALL_INPUT_WAIT, /* for a signal or a message */
};

/* It compares names, so remember the result. */
enum call_class call_class_of(struct syscall_id syscall);

static inline struct call_text call_parts(const struct call *call)
{
	return (struct call_text){ call->syscall, call->args, call->details, call->ret };
}

/* The call's subject, or "". It points into the call's details or into `buffer`. */
const char *call_target(const struct call *call, struct subject_buffer *buffer);

/* These point into the call's details, or are "". */
const char *call_fd_name(const struct call *call);     /* of the first argument */
const char *call_result_name(const struct call *call); /* of the returned descriptor */

/* The one given to connect, sendto or sendmsg, or "". */
struct address_text call_address(const struct call *call);

/* The errno of a failed call, or 0. */
uint32_t call_error(const struct call *call);

/* It waited for something, and its time ran out first. */
bool call_timed_out(const struct call *call, enum call_class class);

/* It is a poll or select without descriptors, which is a way to sleep. */
bool call_polls_nothing(const struct call *call);

/* For CALL_CHILD_WAIT: it asked whether one certain child had ended, and that had not. */
bool call_finds_child_alive(const struct call *call);

/* It is a write or a send that took only a part of its bytes. */
bool call_sent_less(const struct call *call);

/* It is a futex wait of the kind by which glibc joins a thread. */
bool call_joins_thread(const struct call *call);

/* Of the socket in the first argument. SIDE_UNKNOWN if the recording does not say. */
enum connection_side call_socket_side(const struct call *call);
bool call_socket_is_datagram(const struct call *call);

/* Whether it tells that a connect is over, and then its errno or 0. */
bool call_checks_connect(const struct call *call, uint32_t *error);

bool stack_is_goroutine(const struct stack *stack);

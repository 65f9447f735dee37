/* What is known about each syscall. */
#pragma once

#include "syscalls/abi.h"
#include "syscalls/details.h"

struct syscall_name {
	char text[32];
};

/* Such as "openat"; "syscall_999" for a number without a name. */
struct syscall_name syscall_name(struct syscall_id syscall);

/* The number of a name in an ABI, or -1. */
int32_t syscall_number(enum abi abi, const char *name);

#define MAX_ERRNO 4095

enum syscall_outcome {
	OUTCOME_SUCCESS,
	OUTCOME_ERROR,
	OUTCOME_RESTART
};

/* The kernel's -512, -513, -514 and -516 are interruptions; sigreturn's result is a register. */
enum syscall_outcome syscall_outcome(struct syscall_id syscall, int64_t ret);

/* Such as "ENOENT" or "ERESTARTSYS" for a positive errno; "errno_4000" for an unknown one. */
struct syscall_name errno_name(int error);

/* Such as "SIGTERM" or "SIGRT_2"; the number itself for one that is no signal. */
struct syscall_name signal_name(int signal);

/* These take a name in any letter case, with or without its prefix, or a number. 0 for the rest. */
int errno_number(const char *text);
int signal_number(const char *text);

enum syscall_transfer {
	TRANSFER_NONE,
	TRANSFER_READ,
	TRANSFER_WRITE
};

/* Whether it reads from its subject or writes to it. call_transfers() has the bytes, on each side.
 */
enum syscall_transfer syscall_transfer(struct syscall_id syscall);

/* It sets up or drives an io_uring, whose operations pass no syscall hook. */
bool syscall_is_io_uring(struct syscall_id syscall);

/* False for exit and exit_group: they are whole without a result. */
bool syscall_returns(struct syscall_id syscall);

struct subject_buffer {
	char text[8192];
};

/*
 * The file, socket or address that a call is "on", or NULL. A relative path is joined to its
 * directory where that is known. The result points into `details` or into `buffer`.
 */
const char *syscall_subject(struct syscall_id syscall, const uint64_t args[SYSCALL_ARGS],
			    struct details details, struct subject_buffer *buffer);

/* The first path argument, as the program passed it, or NULL. It points into `details`. */
const char *syscall_path(struct syscall_id syscall, struct details details);

/* What the first descriptor argument referred to, else a returned one, or NULL. Likewise. */
const char *syscall_fd_name(struct syscall_id syscall, const uint64_t args[SYSCALL_ARGS],
			    struct details details);

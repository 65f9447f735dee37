/* What is known about each syscall. */
#pragma once

#include "syscalls/abi.h"

struct syscall_name {
	char text[32];
};

/* Such as "openat"; "syscall_999" for a number without a name. */
struct syscall_name syscall_name(struct syscall_id syscall);

/* The number of a name in an ABI, or -1. */
int32_t syscall_number(enum abi abi, const char *name);

enum syscall_outcome {
	OUTCOME_SUCCESS,
	OUTCOME_ERROR,
	OUTCOME_RESTART
};

/* The kernel's -512, -513, -514 and -516 are interruptions; sigreturn's result is a register. */
enum syscall_outcome syscall_outcome(struct syscall_id syscall, int64_t ret);

/* Such as "ENOENT" or "ERESTARTSYS" for a positive errno; "errno_4000" for an unknown one. */
struct syscall_name errno_name(int error);

/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The settings and the ring record for io_uring's and aio's operations. */
#pragma once

#include "bpf/abi.h"
#include "src/syscalls/operation_ids.h"

struct operation_settings {
	__u8 io_uring_traits[OPCODES]; /* enum operation_traits */
	__s32 io_submit[2];	       /* that syscall's number: native, then 32-bit */
};

enum operation_step {
	STEP_SUBMITTED,	  /* items follow: the descriptor as argument 0, or a path as argument 1 */
	STEP_HANDED_OVER, /* to one of the kernel's workers */
	STEP_COMPLETED,
	STEP_WITHDRAWN, /* io_submit did not accept it after all */
};

enum operation_record_flags {
	SUBMITTED_FIXED = 1 << 0,
	SUBMITTED_LINKED = 1 << 1, /* the next one waits for this one */
	SUBMITTED_SILENT = 1 << 2, /* a success posts no completion */
	SUBMITTED_BY_POLLER = 1 << 3,
	COMPLETED_WITH_MORE = 1 << 4,
};

/* io_uring's later steps can run in any task, so their headers have no pid and no tid. */
struct operation_record {
	struct record_header header;
	__u64 request; /* tells pending operations apart; 0 if the kernel does not say */
	__u64 ring;
	__u64 user_data;
	union {
		__u64 stack_id;
		__s64 result;
	};
	__u8 step;
	__u8 interface;
	__u8 opcode;
	__u8 flags;
	__u32 padding;
};
ASSERT_SIZE(operation_record, 64);

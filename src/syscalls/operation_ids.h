/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What identifies and classes an asynchronous operation. The BPF programs include this too. */
#pragma once

/* Recordings store these values. */
enum operation_interface {
	INTERFACE_IO_URING = 0,
	INTERFACE_AIO = 1,
};

#define OPCODES 256
#define OPCODE_UNKNOWN 255

enum operation_traits {
	OPERATION_HAS_FD = 1 << 0,
	OPERATION_OPENS = 1 << 1, /* this and the next have a path */
	OPERATION_STATS = 1 << 2,
	OPERATION_READS = 1 << 3, /* these two have a count of bytes as their result */
	OPERATION_WRITES = 1 << 4,
	OPERATION_REPEATS = 1 << 5,	/* it can be multishot: one submission, many completions */
	OPERATION_CHANGES_FDS = 1 << 6, /* what a descriptor or a registered file stands for */
	OPERATION_AWAITS = 1 << 7,	/* it lasts until something happens, which may be never */
};

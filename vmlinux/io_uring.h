/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* io_uring's requests, and the user's side of aio: only the fields that we read. */
#pragma once

#include "vmlinux/files.h"

/* A request's flags start with those of its SQE. */
#define REQ_F_FIXED_FILE (1 << 0)
#define REQ_F_LINK (1 << 2)
#define REQ_F_HARDLINK (1 << 3)
#define REQ_F_CQE_SKIP (1 << 6)
#define IORING_CQE_F_MORE (1 << 1)
#define IORING_CQE_F_NOTIF (1 << 3)
#define FIXED_FILE_FLAGS 7 /* the low bits of a registered file's address */

struct io_cqe {
	__u64 user_data;
	int fd; /* only until the request is issued */
} KERNEL_TYPE;

struct io_rsrc_node {
	unsigned long file_ptr;
} KERNEL_TYPE;

struct io_rsrc_data {
	unsigned int nr;
	struct io_rsrc_node **nodes;
} KERNEL_TYPE;

/* The registered files: up to Linux 6.12 an array of addresses, and then one of nodes. */
struct io_file_table {
	struct io_fixed_file *files;
	struct io_rsrc_data data;
} KERNEL_TYPE;

struct io_ring_ctx {
	struct io_file_table file_table;
	unsigned int nr_user_files;
} KERNEL_TYPE;

/* It starts with the data of its kind of operation, such as a struct io_open. */
struct io_kiocb {
	__u8 opcode;
	__u64 flags; /* 32 bits in Linux 6.1 */
	struct io_cqe cqe;
	struct io_ring_ctx *ctx;
} KERNEL_TYPE;

/* `filename` leads to a struct filename, which starts with a pointer to the text. */
struct io_open {
	struct filename *filename;
} KERNEL_TYPE;

struct io_statx {
	struct filename *filename;
} KERNEL_TYPE;

/* Later kernels wrap that pointer. */
struct delayed_filename {
	struct filename *__incomplete_filename;
} KERNEL_TYPE;

struct io_open___delayed {
	struct delayed_filename filename;
} KERNEL_TYPE;

struct io_statx___delayed {
	struct delayed_filename filename;
} KERNEL_TYPE;

/* These are part of the kernel's ABI, and need no relocation. */

struct user_cqe {
	__u64 user_data;
	__s32 result;
	__u32 flags;
};

struct user_iocb {
	__u64 data;
	__u64 key_and_flags;
	__u16 opcode;
	__s16 priority;
	__u32 fd;
};

struct user_io_event {
	__u64 data;
	__u64 iocb;
	__s64 result;
	__s64 second_result;
};

/* What the recorder must fetch for a syscall, beyond its registers, and the text that results. */
#pragma once

#include "syscalls/abi.h"

enum capture {
	CAPTURE_NOTHING,
	/*
	 * "/data/log", "pipe:[4711]", "anon_inode:[eventfd]", "unix:/run/r.sock", "unix:[4712]",
	 * "tcp:127.0.0.1:40000->127.0.0.1:6379", "udp:[::1]:53", "socket:[4713]". No item for a
	 * descriptor that is not open.
	 */
	CAPTURE_FD,
	CAPTURE_DIRFD,	/* the same, and the working directory for AT_FDCWD */
	CAPTURE_STRING, /* a path or another name; never a buffer */
	CAPTURE_ARGV,	/* an item per argument */
	/* "127.0.0.1:80", "[::1]:80", "unix:/run/r.sock", "unix:@name", "family 16" */
	CAPTURE_SOCKADDR,     /* its length is the next argument */
	CAPTURE_SOCKADDR_OUT, /* at exit; the next argument points to its length */
	CAPTURE_TIMESPEC,     /* two of the ABI's longs, as "1.500000000" */
	CAPTURE_FD_PAIR_OUT,  /* at exit; two items such as "3<pipe:[4711]>" */
};

struct capture_plan {
	uint8_t args[SYSCALL_ARGS]; /* enum capture */
	bool returns_fd;	    /* CAPTURE_FD applies to the result */
};

/* All zeroes for an unknown syscall. */
struct capture_plan syscall_capture_plan(struct syscall_id syscall);

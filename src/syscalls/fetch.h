/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* How to copy what an argument refers to. The BPF programs include this too. */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

/* What the bytes of a typed detail are. Recordings store these values. */
enum detail_type {
	DETAIL_MEMORY = 'm',   /* what the argument points to, as the call's ABI lays it out */
	DETAIL_CONTENTS = 'c', /* the start of a buffer; only with -s */
	DETAIL_ADDRESS = 'a',  /* a struct sockaddr */
	DETAIL_IOVECS = 'v',
	DETAIL_CONTROL = 'x', /* a message's ancillary data */
	DETAIL_TOTAL = 't',   /* a u64: the bytes in all the messages of a sendmmsg or recvmmsg */
	DETAIL_LISTED = 'f',  /* a descriptor that lies in memory, as plain text: "3 /srv/log" */
	/* These describe the descriptor of the item before them: */
	DETAIL_SOCKET = 's',   /* a struct socket_facts */
	DETAIL_PIPE_END = 'p', /* a byte: 1 if it is open for writing */
};

/* Recordings store these values. */
enum socket_role {
	SOCKET_ROLE_UNKNOWN = 0,   /* not connected, or one of a pair */
	SOCKET_ROLE_CONNECTED = 1, /* this end called connect */
	SOCKET_ROLE_ACCEPTED = 2,
	SOCKET_ROLE_LISTENING = 3,
};

struct socket_facts {
	__u32 inode;
	__u32 peer_inode; /* of a Unix socket's other end, or 0 */
	__u16 protocol;
	__u8 family;
	__u8 type;
	__u8 role; /* enum socket_role */
	__u8 padding[3];
};

/* How an argument is passed. Without any of the first three it is a value, not a pointer. */
enum passing {
	PASS_IN = 1 << 0,	   /* the kernel reads it */
	PASS_OUT = 1 << 1,	   /* the kernel writes it if the call succeeds */
	PASS_INTERRUPTED = 1 << 2, /* the kernel writes it if a signal interrupts the call */
	PASS_ANALYSED = 1 << 3,	   /* reports need it, so it is fetched even if nobody sees it */
	/* How many there are, if not one: */
	PASS_TWO = 1 << 4,
	PASS_BY_NEXT = 2 << 4, /* as the next argument says */
	PASS_BY_NEXT_POINTER = 3 << 4,
	PASS_BY_PREVIOUS = 4 << 4,
	PASS_BY_RESULT = 5 << 4,   /* but no more than the next argument says */
	PASS_BY_FD_COUNT = 6 << 4, /* a bit for each descriptor below the first argument */
	PASS_BY_RESULT_AND_PREVIOUS = 7 << 4,
};
#define PASS_POINTER (PASS_IN | PASS_OUT | PASS_INTERRUPTED)
#define PASS_COUNT (7 << 4)

enum fetch_method {
	FETCH_NOTHING,
	FETCH_FD,
	FETCH_DIRFD,
	FETCH_STRING,
	FETCH_PATH, /* and the working directory, if that is what it starts from */
	FETCH_ARGV,
	/* The rest need the other fields of struct fetch. */
	FETCH_MEMORY,
	FETCH_IF_SMALL,	 /* all of it or nothing: a long socket option may be a key */
	FETCH_REFERENCE, /* what its first word points to */
	FETCH_POLLFDS,	 /* these three also name the descriptors in it */
	FETCH_FD_SET,
	FETCH_FD_PAIR,
	FETCH_IOVECS,
	FETCH_MESSAGE,
	FETCH_MESSAGES,
	FETCH_VARIANT, /* another argument says what it is */
};

/* Which arguments select a variant. */
enum selector {
	SELECT_BY_PREVIOUS,
	SELECT_BY_OPTION, /* the two before it: a socket option's level and name */
	SELECT_BY_FUTEX_COMMAND,
};

#define SOCKET_OPTION(level, name) ((__u32)(level) << 16 | (__u16)(name))

static inline __attribute__((always_inline)) __u32
variant_command(enum selector selector, __u64 before_previous, __u64 previous)
{
	if (selector == SELECT_BY_OPTION)
		return SOCKET_OPTION(before_previous, previous);
	return selector == SELECT_BY_FUTEX_COMMAND ? before_previous & 0x7f : previous;
}

struct fetch {
	__u8 method;
	__u8 passing;
	__u8 type;     /* enum detail_type */
	__u8 selector; /* for FETCH_VARIANT */
	union {
		struct {
			__u16 item_bytes;
			__u16 max_bytes;
		};
		struct {
			__u16 first_variant; /* the default, which the others follow */
			__u16 variant_count;
		};
	};
};

#define MAX_CONTENT_BYTES 32768 /* the largest -s */
#define MAX_ARRAY_ITEMS 64
#define MAX_IOVECS 32
#define MAX_MESSAGES 8
#define MAX_CONTROL_BYTES 256
#define MAX_ADDRESS_BYTES 128

/*
 * What a call's details prove, for analyses: which sockets it used, how many bytes it moved, and
 * what it waited on. Names point into the details.
 */
#pragma once

#include "syscalls/addresses.h"
#include "syscalls/syscalls.h"

struct socket_info {
	const char *name; /* such as "tcp:127.0.0.1:40000->127.0.0.1:6379" */
	/* "127.0.0.1:6379", "unix:/run/r.sock", or "" for an end without an address. */
	char local[sizeof(struct address_text)];
	char remote[sizeof(struct address_text)];
	uint16_t family;
	uint16_t type;
	enum socket_role role; /* read from the kernel, so also known if we attached later */
};

/*
 * The socket behind the descriptor in a text slot: DETAIL_ARG(i) or DETAIL_RESULT. False for
 * another kind of file, and in a recording of the first release.
 */
bool details_socket(struct details details, char slot, struct socket_info *out);

struct transfer {
	enum syscall_transfer direction;
	const char *name; /* of the descriptor; NULL if it is not known, or there is none */
	char slot;	  /* of the descriptor, or 0 */
	uint64_t bytes;
};

/*
 * The bytes that a call which has returned moved. Returns the number of sides: 2 for a copy
 * between descriptors, with the call's subject first; 0 if it failed, only peeked, or moves none.
 */
size_t call_transfers(const struct call_text *call, struct transfer out[2]);

struct polled_fd {
	const char *name; /* NULL if it is not known */
	int32_t fd;
	bool wants_read;
	bool is_ready; /* once the call has returned */
	bool is_socket;
	struct socket_info socket;
};

/* The descriptors that a poll or select waits on. Returns how many it stored, at most `capacity`.
 */
size_t call_polled(const struct call_text *call, struct polled_fd *out, size_t capacity);

/* The errno that getsockopt(SO_ERROR) fetched, as after a connect that did not block; or 0. */
int call_socket_error(const struct call_text *call);

/* What fcntl was asked to do to a record lock: F_RDLCK, F_WRLCK or F_UNLCK. Otherwise -1. */
int call_lock_type(const struct call_text *call);

/*
 * With -s, the first line of text in what the call read or wrote, such as "GET /orders HTTP/1.1".
 * It is printable ASCII. A short binary header, as before a database's query, is skipped. False if
 * there is no such text.
 */
bool call_first_line(const struct call_text *call, char *out, size_t size);

/* What the name of a socket says, such as "tcp:127.0.0.1:40000->127.0.0.1:6379" or "unix:[4711]".
 */
#pragma once

#include <stdbool.h>

#include "syscalls/addresses.h"

enum connection_side {
	SIDE_UNKNOWN,
	SIDE_CLIENT, /* the program opened it */
	SIDE_SERVER, /* the program accepted it */
};

/* Of TCP, UDP or Unix. */
bool is_socket_name(const char *name);
bool socket_is_datagram(const char *name);

/* These are "" for an end without an address. Both ends of a Unix socket have the server's. */
struct address_text socket_local(const char *name);
const char *socket_remote(const char *name);

/* Which end a TCP socket is, going by the ports that Linux hands out. For want of better. */
enum connection_side socket_side_by_ports(const char *name);

/* "[::ffff:10.0.0.1]:80" becomes "10.0.0.1:80". */
struct address_text plain_address(const char *address);

bool address_is_dns(const char *address);
bool address_is_local(const char *address);

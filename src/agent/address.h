/* The address that the agent listens on. No name is looked up. */
#pragma once

#include <netinet/in.h>

#include "base/error.h"

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct address_name {
	char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

/* "10.0.0.5:80", "[::1]:80", "localhost:80"; "80" on loopback; ":80" on every address. */
int address_parse(const char *text, union address *out, struct cb_error *err);

struct address_name address_format(const union address *address);

/* Gives a listening socket that does not block. A port of 0 becomes the one that was chosen. */
int address_listen(union address *address, struct cb_error *err);

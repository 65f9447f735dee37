/* Socket addresses as text. The text is not yet safe for a terminal. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct address_text {
	char text[160];
};

/* "127.0.0.1:80", "[::1]:80", or "[fe80::1%2]:80" with an interface's index as `scope`. */
struct address_text address_of_inet(int family, const void *host, uint16_t port, uint32_t scope);

/* "unix:/run/r.sock" or "unix:@abstract", from the bytes of sun_path. */
struct address_text address_of_unix(const char *path, size_t bytes);

/* One of those, or "netlink:4711", "packet:2", "vsock:3:80", "family 38". */
struct address_text address_of_sockaddr(const void *sockaddr, size_t bytes);

/* How many of a sockaddr's bytes mean something. Programs leave old data in the others. */
size_t sockaddr_used_bytes(const void *sockaddr, size_t bytes);

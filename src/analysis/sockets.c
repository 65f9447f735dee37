#include "analysis/sockets.h"

#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FIRST_EPHEMERAL_PORT 32768
#define DNS_PORT 53

/* Go listens with MPTCP by default, from 1.24. */
bool is_socket_name(const char *name)
{
	return starts_with(name, "tcp:") || starts_with(name, "mptcp:") ||
	       starts_with(name, "udp:") || starts_with(name, "unix:");
}

bool socket_is_datagram(const char *name)
{
	return starts_with(name, "udp:");
}

/* Only its inode, as in "tcp:[4711]". */
static bool is_nameless(const char *name)
{
	const char *rest = strchr(name, ':');

	return !rest || (rest[1] == '[' && !strchr(rest + 1, ':'));
}

struct address_text socket_local(const char *name)
{
	struct address_text local = {};

	if (!is_socket_name(name) || is_nameless(name))
		return local;
	if (starts_with(name, "unix:"))
		return plain_address(name);

	const char *start = strchr(name, ':') + 1;

	snprintf(local.text, sizeof(local.text), "%.*s",
		 (int)((strstr(start, "->") ?: strchr(start, '\0')) - start), start);
	return local;
}

const char *socket_remote(const char *name)
{
	if (!name || is_nameless(name))
		return "";
	if (starts_with(name, "unix:"))
		return name;

	const char *arrow = strstr(name, "->");

	return arrow ? arrow + 2 : "";
}

static unsigned long port_of(const char *address)
{
	const char *colon = strrchr(address, ':');

	return colon && !starts_with(address, "unix:") ? strtoul(colon + 1, NULL, 10) : 0;
}

enum connection_side socket_side_by_ports(const char *name)
{
	unsigned long local = port_of(socket_local(name).text);
	unsigned long remote = port_of(socket_remote(name));

	if (!local || !remote)
		return SIDE_UNKNOWN;
	if ((local < FIRST_EPHEMERAL_PORT) != (remote < FIRST_EPHEMERAL_PORT))
		return local < remote ? SIDE_SERVER : SIDE_CLIENT;
	/* Among those ports, connect() prefers the even ones and bind() the odd ones. */
	if (local >= FIRST_EPHEMERAL_PORT && local % 2 != remote % 2)
		return local % 2 ? SIDE_SERVER : SIDE_CLIENT;
	return SIDE_UNKNOWN;
}

struct address_text plain_address(const char *address)
{
	static const char mapped[] = "[::ffff:";
	const char *end = strchr(address, ']');
	struct address_text plain;

	if (starts_with(address, mapped) && end && strchr(address, '.'))
		snprintf(plain.text, sizeof(plain.text), "%.*s%s",
			 (int)(end - address - strlen(mapped)), address + strlen(mapped), end + 1);
	else
		snprintf(plain.text, sizeof(plain.text), "%s", address);
	return plain;
}

bool address_is_dns(const char *address)
{
	return port_of(address) == DNS_PORT;
}

bool address_is_local(const char *address)
{
	return starts_with(address, "127.") || starts_with(address, "[::1]") ||
	       starts_with(address, "unix:");
}

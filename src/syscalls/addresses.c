#include "syscalls/addresses.h"

#include <arpa/inet.h>
#include <linux/if_packet.h>
#include <linux/netlink.h>
#include <linux/vm_sockets.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>

#include "base/numbers.h"

#define INET_USED_BYTES offsetof(struct sockaddr_in, sin_zero)

union address {
	struct sockaddr_storage any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
	struct sockaddr_un local;
	struct sockaddr_nl netlink;
	struct sockaddr_ll packet;
	struct sockaddr_vm vsock;
};

static union address copy_address(const void *sockaddr, size_t bytes)
{
	union address address = {};

	memcpy(&address, sockaddr, min_u64(bytes, sizeof(address)));
	return address;
}

struct address_text address_of_inet(int family, const void *host, uint16_t port, uint32_t scope)
{
	char name[INET6_ADDRSTRLEN];
	struct address_text out;

	inet_ntop(family, host, name, sizeof(name));
	if (family == AF_INET6 && scope)
		snprintf(out.text, sizeof(out.text), "[%s%%%u]:%u", name, scope, port);
	else
		snprintf(out.text, sizeof(out.text), family == AF_INET6 ? "[%s]:%u" : "%s:%u", name,
			 port);
	return out;
}

/* An abstract name starts with a NUL and may hold more; they are shown as `@`, as ss(8) does. */
struct address_text address_of_unix(const char *path, size_t bytes)
{
	struct address_text out = { "unix:" };
	char *name = out.text + strlen(out.text);

	bytes = min_u64(bytes, sizeof(((struct sockaddr_un *)0)->sun_path));
	if (bytes && *path)
		bytes = strnlen(path, bytes);
	for (size_t i = 0; i < bytes; i++)
		name[i] = path[i] ? path[i] : '@';
	return out;
}

struct address_text address_of_sockaddr(const void *sockaddr, size_t bytes)
{
	union address address = copy_address(sockaddr, bytes);
	int family = address.any.ss_family;
	struct address_text out;

	if (family == AF_INET && bytes >= INET_USED_BYTES)
		return address_of_inet(family, &address.v4.sin_addr, ntohs(address.v4.sin_port), 0);
	if (family == AF_INET6 && bytes >= offsetof(struct sockaddr_in6, sin6_scope_id))
		return address_of_inet(family, &address.v6.sin6_addr, ntohs(address.v6.sin6_port),
				       address.v6.sin6_scope_id);
	if (family == AF_UNIX && bytes >= sizeof(sa_family_t))
		return address_of_unix(address.local.sun_path, bytes - sizeof(sa_family_t));
	if (family == AF_NETLINK && bytes >= sizeof(address.netlink))
		snprintf(out.text, sizeof(out.text),
			 address.netlink.nl_groups ? "netlink:%u, groups %#x" : "netlink:%u",
			 address.netlink.nl_pid, address.netlink.nl_groups);
	else if (family == AF_PACKET && bytes >= offsetof(struct sockaddr_ll, sll_hatype))
		snprintf(out.text, sizeof(out.text), "packet:%d", address.packet.sll_ifindex);
	else if (family == AF_VSOCK && bytes >= sizeof(address.vsock))
		snprintf(out.text, sizeof(out.text), "vsock:%d:%u", (int)address.vsock.svm_cid,
			 address.vsock.svm_port);
	else
		snprintf(out.text, sizeof(out.text), "family %u", family);
	return out;
}

size_t sockaddr_used_bytes(const void *sockaddr, size_t bytes)
{
	union address address = copy_address(sockaddr, bytes);
	const char *path = address.local.sun_path;

	switch (address.any.ss_family) {
	case AF_INET:
		return min_u64(bytes, INET_USED_BYTES);
	case AF_UNIX:
		return *path ? sizeof(sa_family_t) + strnlen(path, sizeof(address.local.sun_path))
			     : bytes;
	case AF_INET6:
		return min_u64(bytes, sizeof(address.v6));
	case AF_NETLINK:
	case AF_PACKET:
	case AF_VSOCK:
		return min_u64(bytes, sizeof(address.vsock));
	default:
		return min_u64(bytes, sizeof(sa_family_t));
	}
}

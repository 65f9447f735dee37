#include "agent/address.h"

#include <arpa/inet.h>
#include <stdbool.h>
#include <string.h>

#include "base/scoped.h"
#include "base/text.h"
#include "base/units.h"

static bool parse_host(char *host, uint16_t port, union address *out)
{
	size_t length = strlen(host);

	if (!length || (host[0] == '[' && host[length - 1] == ']')) {
		out->v6 = (struct sockaddr_in6){ AF_INET6, htons(port) };
		if (length)
			host[length - 1] = '\0';
		return !length || inet_pton(AF_INET6, host + 1, &out->v6.sin6_addr) == 1;
	}
	out->v4 = (struct sockaddr_in){ AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
	return !strcasecmp(host, "localhost") || inet_pton(AF_INET, host, &out->v4.sin_addr) == 1;
}

int address_parse(const char *text, union address *out, struct cb_error *err)
{
	if (starts_with(text, "http://"))
		text += strlen("http://");

	const char *colon = strrchr(text, ':');
	scoped(free) char *host = colon ? strndup(text, colon - text) : strdup("localhost");
	uint64_t port;

	if (!host)
		return error_no_memory(err);
	if (parse_count(colon ? colon + 1 : text, 0, UINT16_MAX, &port, err) < 0 ||
	    !parse_host(host, port, out))
		return error_set(err, -EINVAL,
				 "\"%s\" is not an IP address and a port, such as 127.0.0.1:9774, "
				 "[::1]:9774 or :9774",
				 text);
	return 0;
}

struct address_name address_format(const union address *address)
{
	bool is_v6 = address->any.sa_family == AF_INET6;
	char host[INET6_ADDRSTRLEN];
	struct address_name out;

	inet_ntop(address->any.sa_family,
		  is_v6 ? (const void *)&address->v6.sin6_addr : &address->v4.sin_addr, host,
		  sizeof(host));
	snprintf(out.text, sizeof(out.text), is_v6 ? "[%s]:%u" : "%s:%u", host,
		 ntohs(is_v6 ? address->v6.sin6_port : address->v4.sin_port));
	return out;
}

int address_listen(union address *address, struct cb_error *err)
{
	scoped(fd) int fd =
		socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct address_name name = address_format(address);

	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    (address->any.sa_family == AF_INET6 &&
	     setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){ 0 }, sizeof(int)) < 0) ||
	    bind(fd, &address->any, sizeof(*address)) < 0 || listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, &address->any, &(socklen_t){ sizeof(*address) }) < 0)
		return error_errno(err, "listen on %s", name.text);
	return move_fd(fd);
}

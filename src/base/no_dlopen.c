/*
 * Stands in for dlopen() in the static program, where glibc's own would load the host's libc
 * beside ours. So that program has no debuginfod.
 */
#include <netdb.h>
#include <stddef.h>

void *__wrap_dlopen(const char *path, int flags)
{
	return NULL;
}

/* These load libraries too. libevent links them, and the agent looks up no name. */

int __wrap_getaddrinfo(const char *host, const char *service, const struct addrinfo *hints,
		       struct addrinfo **out)
{
	return EAI_FAIL;
}

struct protoent *__wrap_getprotobynumber(int number)
{
	return NULL;
}

struct servent *__wrap_getservbyname(const char *name, const char *protocol)
{
	return NULL;
}

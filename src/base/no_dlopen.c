/*
 * Stands in for dlopen() in the static program, where glibc's own would load the host's libc
 * beside ours. So that program has no debuginfod.
 */
#include <stddef.h>

void *__wrap_dlopen(const char *path, int flags)
{
	return NULL;
}

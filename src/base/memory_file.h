/* A file to write that has no name and lives in memory. */
#pragma once

#include <stdio.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/scoped.h"

static inline int memory_file_open(const char *label, FILE **out, struct cb_error *err)
{
	scoped(fd) int fd = memfd_create(label, MFD_CLOEXEC);

	if (fd < 0 || !(*out = fdopen(fd, "w")))
		return error_errno(err, "make a file in memory");
	fd = -1;
	return 0;
}

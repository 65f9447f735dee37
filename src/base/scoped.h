/* Scope-based cleanup: `scoped(fd) int fd = open(...);` closes it on every way out. */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define scoped(kind) __attribute__((cleanup(cleanup_##kind)))

/* Makes scoped(kind) available for a pointer that `destroy` frees. */
#define DEFINE_SCOPED(kind, type, destroy)                                       \
	static inline __attribute__((unused)) void cleanup_##kind(type *pointer) \
	{                                                                        \
		if (*pointer)                                                    \
			destroy(*pointer);                                       \
	}

/* Takes a pointer or a descriptor out of a scoped variable. */
#define move(pointer)                           \
	({                                      \
		__auto_type moved_ = (pointer); \
		(pointer) = NULL;               \
		moved_;                         \
	})
#define move_fd(fd)                \
	({                         \
		int moved_ = (fd); \
		(fd) = -1;         \
		moved_;            \
	})

static inline void cleanup_free(void *pointer)
{
	free(*(void **)pointer);
}

static inline void cleanup_fd(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

DEFINE_SCOPED(file, FILE *, fclose)
DEFINE_SCOPED(dir, DIR *, closedir)

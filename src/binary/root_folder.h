/* The root folder of a traced process, in a form that can be kept. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>

#include "base/scoped.h"

#define OUR_ROOT (-1) /* in place of a descriptor */
#define NO_ROOT (-2)

/*
 * A descriptor of a chroot would keep its file system from being unmounted. So a chroot is kept as
 * a path beneath the root of its mount namespace.
 */
struct root_folder {
	int fd;	    /* may be OUR_ROOT */
	char *path; /* NULL for that folder itself */
};

static inline bool root_folder_is_ours(const struct root_folder *root)
{
	return root->fd == OUR_ROOT && !root->path;
}

/* A copy that fails is NO_ROOT: a container's paths must never be tried beneath our own root. */
static inline struct root_folder root_folder_copy(const struct root_folder *root)
{
	scoped(fd) int fd = root->fd < 0 ? root->fd : fcntl(root->fd, F_DUPFD_CLOEXEC, 0);
	scoped(free) char *path = root->path ? strdup(root->path) : NULL;

	if ((root->fd >= 0 && fd < 0) || (root->path && !path))
		return (struct root_folder){ NO_ROOT };
	return (struct root_folder){ move_fd(fd), move(path) };
}

static inline void root_folder_deinit(struct root_folder *root)
{
	cleanup_fd(&root->fd);
	free(root->path);
}

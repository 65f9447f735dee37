/* The root folder of a traced process, in a form that can be kept. */
#pragma once

#include <stdbool.h>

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

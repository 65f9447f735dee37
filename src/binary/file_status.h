/* What the kernel remembers of a file. Unlike fstat(), asking never waits for a server. */
#pragma once

#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/hash.h"
#include "base/numbers.h"

struct file_status {
	uint64_t mount_id;
	uint64_t device;
	uint64_t inode;
	uint64_t size;
	uint64_t written_ns; /* mtime, on the wall clock */
	uint64_t changed_ns; /* ctime, which no program can set back */
	uint64_t mode;
};

static inline bool file_status_of(int fd, struct file_status *out)
{
	struct statx status;

	if (statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_BASIC_STATS | STATX_MNT_ID,
		  &status) < 0)
		return false;
	*out = (struct file_status){
		.mount_id = status.stx_mnt_id,
		.device = makedev(status.stx_dev_major, status.stx_dev_minor),
		.inode = status.stx_ino,
		.size = status.stx_size,
		.written_ns = status.stx_mtime.tv_sec * NS_PER_S + status.stx_mtime.tv_nsec,
		.changed_ns = status.stx_ctime.tv_sec * NS_PER_S + status.stx_ctime.tv_nsec,
		.mode = status.stx_mode,
	};
	return true;
}

static inline bool is_same_file(const struct file_status *a, const struct file_status *b)
{
	return a->device == b->device && a->inode == b->inode;
}

/* A hash that tells files apart, and the contents of one file before and after a write. */
static inline uint64_t file_version(const struct file_status *status)
{
	uint64_t parts[] = { status->device, status->inode, status->size, status->written_ns,
			     status->changed_ns };

	return hash_bytes(parts, sizeof(parts));
}

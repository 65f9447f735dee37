#include "binary/safe_open.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#define RENAME_RACE_TRIES 4

static int resolve(int root_fd, const char *path, int flags)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC | flags,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int fd = -1;

	if (root_fd == OUR_ROOT)
		return open(path, how.flags);
	for (int i = 0; i < RENAME_RACE_TRIES; i++) {
		fd = syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
		if (fd >= 0 || errno != EAGAIN)
			break;
	}
	return fd;
}

/* Reading one of the kernel's "regular" files can block, or take data from its real reader. */
static bool holds_stored_bytes(int fd)
{
	struct stat status;
	struct statfs system;

	if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || fstatfs(fd, &system) < 0)
		return false;
	return system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC &&
	       system.f_type != DEBUGFS_MAGIC && system.f_type != TRACEFS_MAGIC;
}

int safe_open(int root_fd, const char *path, int flags)
{
	scoped(fd) int handle = resolve(root_fd, path, flags);
	char link[48];

	if (handle < 0 || !holds_stored_bytes(handle))
		return -1;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
	/* Without O_NONBLOCK, a lease on the file would hold us for 45 seconds. */
	return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

struct binary *safe_open_binary(int root_fd, const char *path)
{
	int fd = safe_open(root_fd, path, 0);
	struct binary *binary = NULL;
	struct cb_error ignored;

	if (fd >= 0)
		binary_from_fd(fd, path, &binary, &ignored);
	return binary;
}

static int open_thread_root(uint32_t tid)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/%u/root", tid);
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int open_process_root(uint32_t pid, uint32_t *tid)
{
	int fd = open_thread_root(pid);
	char path[48];

	*tid = pid;
	if (fd >= 0 || errno != ENOENT)
		return fd;
	snprintf(path, sizeof(path), "/proc/%u/task", pid);

	scoped(dir) DIR *threads = opendir(path);

	for (struct dirent *entry; fd < 0 && threads && (entry = readdir(threads));) {
		*tid = strtoul(entry->d_name, NULL, 10);
		if (*tid && *tid != pid)
			fd = open_thread_root(*tid);
	}
	return fd;
}

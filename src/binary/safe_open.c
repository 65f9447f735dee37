#include "binary/safe_open.h"

#include <limits.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "binary/copy.h"
#include "binary/worker.h"

#define RENAME_RACE_TRIES 4
#define TIMEOUT_NS NS_PER_S
/* For this long after a timeout, nothing of that kind is tried again. */
#define HUNG_NS (30 * NS_PER_S)
/* Mount ids and device numbers are reused. */
#define MOUNT_MEMORY_NS NS_PER_S
#define REMEMBERED_MOUNTS 64
#define ZFS_MAGIC 0x2fc12fc1
#define BCACHEFS_MAGIC 0xca451a4e

enum mount_kind {
	MOUNT_UNUSABLE, /* it hangs, or holds the kernel's own files */
	MOUNT_LOCAL,
	MOUNT_REMOTE,
};

/* With a path, asks for a descriptor of it. Without, for the kind of a descriptor's mount. */
struct request {
	int flags;
	char path[PATH_MAX];
};

static struct {
	pthread_mutex_t lock;
	struct worker worker;
	uint64_t no_lookups_until_ns;
	struct known_mount {
		uint64_t key;
		uint64_t until_ns;
		enum mount_kind kind;
	} mounts[REMEMBERED_MOUNTS];
} finder = { PTHREAD_MUTEX_INITIALIZER };

static int resolve(int root_fd, const char *path, int flags, uint64_t restriction)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC | flags, .resolve = restriction };
	int fd = -1;

	if (root_fd != OUR_ROOT)
		how.resolve |= RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS;
	for (int i = 0; i < RENAME_RACE_TRIES; i++) {
		fd = syscall(SYS_openat2, root_fd == OUR_ROOT ? AT_FDCWD : root_fd, path, &how,
			     sizeof(how));
		if (fd >= 0 || errno != EAGAIN || restriction == RESOLVE_CACHED)
			break;
	}
	return fd;
}

/* This asks the file system, and so may hang. */
static enum mount_kind ask_kind(int fd)
{
	struct statfs system;

	if (fstatfs(fd, &system) < 0)
		return MOUNT_REMOTE;
	switch ((uint32_t)system.f_type) {
	/* Reading one of their "regular" files can block, or take data from its real reader. */
	case PROC_SUPER_MAGIC:
	case SYSFS_MAGIC:
	case DEBUGFS_MAGIC:
	case TRACEFS_MAGIC:
		return MOUNT_UNUSABLE;
	case BCACHEFS_MAGIC:
	case BTRFS_SUPER_MAGIC:
	case EROFS_SUPER_MAGIC_V1:
	case EXT4_SUPER_MAGIC:
	case F2FS_SUPER_MAGIC:
	case HUGETLBFS_MAGIC:
	case OVERLAYFS_SUPER_MAGIC:
	case RAMFS_MAGIC:
	case SQUASHFS_MAGIC:
	case TMPFS_MAGIC:
	case XFS_SUPER_MAGIC:
	case ZFS_MAGIC:
		return MOUNT_LOCAL;
	default:
		return MOUNT_REMOTE;
	}
}

static void serve(int socket, const void *unused)
{
	for (;;) {
		scoped(message_fds) struct message_fds given = {};
		scoped(message_fds) struct message_fds found = {};
		struct request request;

		if (!message_receive(socket, &request, sizeof(request), &given))
			return;

		int fd = given.count ? given.items[0] : OUR_ROOT;
		int kind = request.path[0] ? 0 : ask_kind(fd);

		found.items[0] = request.path[0] ? resolve(fd, request.path, request.flags, 0) : -1;
		found.count = found.items[0] >= 0;
		cleanup_message_fds(&given);
		message_send(socket, &kind, sizeof(kind), &found);
	}
}

/* With the lock held. Gives the worker's answer, or -1 if there is none in time. */
static int ask_worker(int fd, const char *path, int flags, struct message_fds *found)
{
	struct message_fds given = { { fd }, fd != OUR_ROOT };
	struct request request = { flags };
	int answer;

	snprintf(request.path, sizeof(request.path), "%s", path);
	if (!worker_start(&finder.worker, serve, NULL))
		return -1;
	message_send(finder.worker.socket, &request, sizeof(request), &given);
	return worker_receive(&finder.worker, &answer, sizeof(answer), found, TIMEOUT_NS) ? answer
											  : -1;
}

void safe_open_release(void)
{
	pthread_mutex_lock(&finder.lock);
	worker_stop(&finder.worker);
	pthread_mutex_unlock(&finder.lock);
}

/* If our own root hangs, so do we in any case. */
static bool is_on_our_root(const struct file_status *status)
{
	static _Thread_local struct file_status root;

	if (!root.mode) {
		scoped(fd) int fd = open("/", O_PATH | O_CLOEXEC);

		file_status_of(fd, &root);
	}
	return status->mount_id == root.mount_id;
}

static struct known_mount *place_of(const struct file_status *status, uint64_t *key)
{
	*key = hash_add(hash_add(1, status->mount_id), status->device);
	return &finder.mounts[*key % REMEMBERED_MOUNTS];
}

static void note_hung(const struct file_status *status)
{
	uint64_t key;
	struct known_mount *known = place_of(status, &key);

	*known = (struct known_mount){ key, monotonic_ns() + HUNG_NS, MOUNT_UNUSABLE };
}

static enum mount_kind kind_of(int fd, const struct file_status *status)
{
	uint64_t key;
	struct known_mount *known = place_of(status, &key);

	if (is_on_our_root(status))
		return MOUNT_LOCAL;
	pthread_mutex_lock(&finder.lock);
	if (known->key != key || known->until_ns < monotonic_ns()) {
		int answer = ask_worker(fd, "", 0, NULL);

		*known = (struct known_mount){ key, monotonic_ns() + MOUNT_MEMORY_NS, answer };
		if (answer < 0)
			note_hung(status);
	}

	enum mount_kind kind = known->kind;

	pthread_mutex_unlock(&finder.lock);
	return kind;
}

static int resolve_in_worker(int root_fd, const char *path, int flags)
{
	scoped(message_fds) struct message_fds found = {};

	pthread_mutex_lock(&finder.lock);
	if (monotonic_ns() >= finder.no_lookups_until_ns &&
	    ask_worker(root_fd, path, flags, &found) < 0)
		finder.no_lookups_until_ns = monotonic_ns() + HUNG_NS;
	pthread_mutex_unlock(&finder.lock);
	return found.count ? move_fd(found.items[0]) : -1;
}

static bool is_local_root(int root_fd)
{
	struct file_status status;

	return root_fd == OUR_ROOT ||
	       (file_status_of(root_fd, &status) && kind_of(root_fd, &status) == MOUNT_LOCAL);
}

/* A path is safe to follow here if the kernel has all of it cached, or if it stays on one disk. */
int safe_resolve(int root_fd, const char *path, int flags)
{
	if (root_fd == NO_ROOT)
		return NO_ROOT;

	int fd = resolve(root_fd, path, flags, RESOLVE_CACHED);

	if (fd < 0 && (errno == EAGAIN || errno == ECHILD)) {
		bool is_local = is_local_root(root_fd);

		if (is_local)
			fd = resolve(root_fd, path, flags, RESOLVE_NO_XDEV);
		if (fd < 0 && (!is_local || errno == EXDEV))
			fd = resolve_in_worker(root_fd, path, flags);
	}
	return fd < 0 ? NO_ROOT : fd;
}

bool safe_inspect(int handle, struct found_file *out)
{
	*out = (struct found_file){ .handle = handle };
	if (handle < 0)
		return false;
	out->has_status = file_status_of(handle, &out->status);
	if (!out->has_status)
		return errno == EACCES;
	if (!S_ISREG(out->status.mode))
		return false;

	enum mount_kind kind = kind_of(handle, &out->status);

	out->is_local = kind == MOUNT_LOCAL;
	return kind != MOUNT_UNUSABLE;
}

int safe_open(int root_fd, const char *path, int flags)
{
	scoped(found_file) struct found_file file;

	if (!safe_inspect(safe_resolve(root_fd, path, flags), &file) || !file.is_local)
		return -1;
	return reopen_for_reading(file.handle);
}

/* Mounts that tell us nothing of themselves count as one. */
static int open_remote(const struct found_file *file, const char *path, uint32_t tid,
		       struct binary **out)
{
	uint64_t key;
	const struct known_mount *known = place_of(&file->status, &key);

	pthread_mutex_lock(&finder.lock);

	bool hangs = known->key == key && known->kind == MOUNT_UNUSABLE &&
		     known->until_ns > monotonic_ns();

	pthread_mutex_unlock(&finder.lock);

	int rc = hangs ? -EAGAIN : copy_remote_binary(file->handle, path, tid, out);

	if (rc == -ETIMEDOUT) {
		pthread_mutex_lock(&finder.lock);
		note_hung(&file->status);
		pthread_mutex_unlock(&finder.lock);
	}
	return rc;
}

int found_file_open(const struct found_file *file, const char *path, uint32_t tid,
		    bool prefers_copy, struct binary **out)
{
	scoped(binary) struct binary *binary = NULL;
	struct cb_error ignored;

	if (!file->is_local)
		return open_remote(file, path, tid, out);

	int fd = reopen_for_reading(file->handle);

	if (fd < 0)
		return -ENOENT;
	TRY(binary_from_fd(fd, path, &binary, &ignored));
	*out = (prefers_copy ? copy_local_binary(binary) : NULL) ?: move(binary);
	return 0;
}

struct binary *safe_open_binary(int root_fd, const char *path)
{
	scoped(found_file) struct found_file file;
	struct binary *binary = NULL;

	if (safe_inspect(safe_resolve(root_fd, path, 0), &file))
		found_file_open(&file, path, 0, false, &binary);
	return binary;
}

int root_folder_open(const struct root_folder *root)
{
	if (root->path)
		return safe_resolve(root->fd, root->path, O_DIRECTORY);
	if (root->fd < 0)
		return root->fd;

	int fd = fcntl(root->fd, F_DUPFD_CLOEXEC, 0);

	return fd < 0 ? NO_ROOT : fd;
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

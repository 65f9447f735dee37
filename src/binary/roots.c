#include "binary/roots.h"

#include <limits.h>
#include <pthread.h>
#include <sched.h>

#include "base/clock.h"

#define MAX_ROOTS 128
#define MAX_PIDS_PER_ROOT 1024

/* Mounts that stay for as long as the system runs, and the one that we ourselves keep busy. */
static const char *const lasting_folders[LASTING_MOUNTS] = {
	"/", ".", "/home", "/nix/store", "/opt", "/srv", "/tmp", "/usr", "/usr/local", "/var"
};

int roots_init(struct roots *roots, struct cb_error *err)
{
	scoped(fd) int root_fd = open("/", O_PATH | O_CLOEXEC);
	struct stat namespace = {};

	if (!file_status_of(root_fd, &roots->our_root))
		return error_errno(err, "stat /");
	stat("/proc/self/ns/mnt", &namespace);
	roots->our_namespace = namespace.st_ino;
	return 0;
}

/* Most processes have only files of the first, so the others are looked at late. */
bool roots_is_lasting(struct roots *roots, uint64_t mount_id)
{
	for (size_t i = 0; i < LASTING_MOUNTS; i++) {
		if (i == roots->lasting_count) {
			scoped(fd) int fd = safe_resolve(OUR_ROOT, lasting_folders[i], O_DIRECTORY);
			struct file_status status = roots->our_root;

			file_status_of(fd, &status);
			roots->lasting_mounts[roots->lasting_count++] = status.mount_id;
		}
		if (roots->lasting_mounts[i] == mount_id)
			return true;
	}
	return false;
}

static void remove_root(struct roots *roots, struct root *root)
{
	root_folder_deinit(&root->folder);
	cleanup_fd(&root->namespace_fd);
	vec_deinit(&root->pids);
	*root = roots->all.items[--roots->all.count];
}

void roots_deinit(struct roots *roots)
{
	while (roots->all.count)
		remove_root(roots, roots->all.items);
	vec_deinit(&roots->all);
}

static void remove_oldest(struct roots *roots)
{
	struct root *oldest = roots->all.items;

	vec_for_each(root, &roots->all)
		if (root->used_ns < oldest->used_ns)
			oldest = root;
	remove_root(roots, oldest);
}

static bool is_our_root(const struct roots *roots, int fd)
{
	struct file_status status;

	return file_status_of(fd, &status) && is_same_file(&status, &roots->our_root);
}

static bool leads_to(int root_fd, const char *path, const struct file_status *folder)
{
	scoped(fd) int fd = safe_resolve(root_fd, path, O_DIRECTORY);
	struct file_status status;

	return file_status_of(fd, &status) && is_same_file(&status, folder) &&
	       status.mount_id == folder->mount_id;
}

struct root_folder roots_folder_of(const struct roots *roots, int fd, char path[PATH_MAX])
{
	struct file_status status;
	char link[48];

	if (!file_status_of(fd, &status))
		return (struct root_folder){ fd };
	/* In another namespace, the same folder has other mounts beneath it. */
	if (is_same_file(&status, &roots->our_root) && status.mount_id == roots->our_root.mount_id)
		return (struct root_folder){ OUR_ROOT };
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);

	ssize_t length = readlink(link, path, PATH_MAX - 1);

	if (length <= 1)
		return (struct root_folder){ fd };
	path[length] = '\0';
	if (leads_to(OUR_ROOT, path, &status))
		return (struct root_folder){ OUR_ROOT, path };
	vec_for_each(root, &roots->all)
		if (!root->folder.path && leads_to(root->folder.fd, path, &status))
			return (struct root_folder){ root->folder.fd, path };
	return (struct root_folder){ fd };
}

/* Copies the descriptors if the root is new. */
static struct root *find_or_add(struct roots *roots, int fd, int namespace_fd, uint32_t namespace)
{
	struct root root = { .namespace_fd = -1,
			     .mount_namespace = namespace,
			     .used_ns = monotonic_ns() };
	char path[PATH_MAX];

	if (!file_status_of(fd, &root.status))
		return NULL;
	vec_for_each(known, &roots->all)
		if (known->mount_namespace == namespace &&
		    is_same_file(&known->status, &root.status))
			return known;
	if (!vec_reserve(&roots->all, 1))
		return NULL;

	struct root_folder folder = roots_folder_of(roots, fd, path);

	root.folder = root_folder_copy(&folder);
	if (namespace != roots->our_namespace)
		root.namespace_fd = fcntl(namespace_fd, F_DUPFD_CLOEXEC, 0);
	if (roots->all.count == MAX_ROOTS)
		remove_oldest(roots);
	roots->all.items[roots->all.count] = root;
	return &roots->all.items[roots->all.count++];
}

/* Sets `namespace` to its inode number. */
static int open_namespace(uint32_t tid, uint32_t *namespace)
{
	struct stat status;
	char path[48];

	snprintf(path, sizeof(path), "/proc/%u/ns/mnt", tid);

	scoped(fd) int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || fstat(fd, &status) < 0)
		return -1;
	*namespace = status.st_ino;
	return move_fd(fd);
}

static void add_pid(struct root *root, uint32_t pid)
{
	root->used_ns = monotonic_ns();
	/* The oldest are the likeliest to last: a container's first process, a build's make. */
	if (root->pids.count == MAX_PIDS_PER_ROOT)
		root->pids.count /= 2;
	(void)vec_push(&root->pids, pid);
}

void roots_note_process(struct roots *roots, uint32_t pid, uint32_t mount_namespace)
{
	uint32_t tid;
	scoped(fd) int fd = open_process_root(pid, &tid);

	roots->recent[pid % REMEMBERED_PIDS].pid = pid;
	roots->recent[pid % REMEMBERED_PIDS].mount_namespace = mount_namespace;
	if (fd < 0 || (mount_namespace == roots->our_namespace && is_our_root(roots, fd)))
		return;

	scoped(fd) int namespace_fd = open_namespace(tid, &mount_namespace);
	struct root *root = find_or_add(roots, fd, namespace_fd, mount_namespace);

	if (root)
		add_pid(root, pid);
}

void roots_note_opened(struct roots *roots, uint32_t pid, int fd, int namespace_fd)
{
	struct stat namespace;

	if (fstat(namespace_fd, &namespace) < 0 ||
	    (namespace.st_ino == roots->our_namespace && is_our_root(roots, fd)))
		return;

	struct root *root = find_or_add(roots, fd, namespace_fd, namespace.st_ino);

	if (root)
		add_pid(root, pid);
}

const struct root *roots_find(const struct roots *roots, uint32_t pid)
{
	uint32_t namespace = roots_namespace_of(roots, pid);
	const struct root *latest = NULL;

	vec_for_each(root, &roots->all) {
		/* In our own namespace, only those that have been seen in a chroot are in it. */
		bool is_home = namespace != roots->our_namespace;

		vec_for_each(seen, &root->pids)
			is_home |= *seen == pid;
		if (is_home && root->mount_namespace == namespace)
			latest = root;
	}
	return latest;
}

uint32_t roots_namespace_of(const struct roots *roots, uint32_t pid)
{
	size_t i = pid % REMEMBERED_PIDS;

	return roots->recent[i].pid == pid ? roots->recent[i].mount_namespace : 0;
}

/* Runs in a thread of its own, which setns() moves. Replaces a namespace by its root folder. */
static void *enter_namespace(void *argument)
{
	int *fd = argument;

	if (unshare(CLONE_FS) == 0 && setns(*fd, CLONE_NEWNS) == 0)
		*fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	else
		*fd = -1;
	return NULL;
}

static int open_namespace_root(int namespace_fd)
{
	pthread_t thread;
	int fd = namespace_fd;

	if (pthread_create(&thread, NULL, enter_namespace, &fd) != 0)
		return -1;
	pthread_join(thread, NULL);
	return fd;
}

bool roots_refresh(struct roots *roots, uint32_t mount_namespace)
{
	vec_for_each(root, &roots->all) {
		if (root->mount_namespace != mount_namespace || root->namespace_fd < 0)
			continue;

		uint64_t start_ns = monotonic_ns();
		scoped(fd) int fd = open_namespace_root(root->namespace_fd);
		struct root *found = find_or_add(roots, fd, root->namespace_fd, mount_namespace);

		return found && found->used_ns >= start_ns;
	}
	return false;
}

static bool is_in(const struct root *root, uint32_t pid)
{
	uint32_t tid;
	uint32_t namespace = 0;
	scoped(fd) int fd = open_process_root(pid, &tid);

	if (fd < 0)
		return false;

	scoped(fd) int namespace_fd = open_namespace(tid, &namespace);

	return namespace_fd >= 0 && namespace == root->mount_namespace;
}

/* Forgets the processes before the first that is still there. */
static bool is_inhabited(struct root *root)
{
	size_t gone = 0;

	while (gone < root->pids.count && !is_in(root, root->pids.items[gone]))
		gone++;
	root->pids.count -= gone;
	if (gone)
		memmove(root->pids.items, root->pids.items + gone,
			root->pids.count * sizeof(*root->pids.items));
	return root->pids.count;
}

void roots_expire(struct roots *roots, uint64_t before_ns)
{
	for (size_t i = roots->all.count; i-- > 0;) {
		struct root *root = &roots->all.items[i];

		if (is_inhabited(root))
			root->used_ns = monotonic_ns();
		else if (root->used_ns < before_ns)
			remove_root(roots, root);
	}
}

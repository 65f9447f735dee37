#include "store/file.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/scoped.h"
#include "base/user.h"

#define MAX_LINKS 16

/* What a path leads to. */
struct target {
	char path[PATH_MAX];
	struct stat status;
	bool exists;
	bool is_behind_link;
	bool is_descriptor; /* one of /proc's links to an open file, as /dev/stdout is */
};

static bool is_trusted(const struct stat *status)
{
	return status->st_uid == 0 || status->st_uid == geteuid() ||
	       status->st_uid == invoking_user().uid;
}

static int replace_by_link_text(int link, char *path)
{
	char text[PATH_MAX];
	ssize_t length = readlinkat(link, "", text, sizeof(text));
	char *slash = strrchr(path, '/');
	char *at = slash && length > 0 && text[0] != '/' ? slash + 1 : path;

	if (length < 0)
		return -errno;
	if (at - path + length >= PATH_MAX)
		return -ENAMETOOLONG;
	*(char *)mempcpy(at, text, length) = '\0';
	return 0;
}

/* Follows links one at a time, since the owner of each must be checked. */
static int find_target(const char *path, struct target *target, struct cb_error *err)
{
	int rc = snprintf(target->path, PATH_MAX, "%s", path) < PATH_MAX ? 0 : -ENAMETOOLONG;

	for (int links = 0; rc == 0; links++) {
		scoped(fd) int fd = open(target->path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		struct statfs mount;

		target->exists = fd >= 0 && fstat(fd, &target->status) == 0;
		if (!target->exists || !S_ISLNK(target->status.st_mode))
			return 0;
		if (!is_trusted(&target->status))
			return error_set(err, -EPERM,
					 "%s is another user's symbolic link; name a file with -o",
					 target->path);
		target->is_behind_link = true;
		target->is_descriptor =
			fstatfs(fd, &mount) == 0 && mount.f_type == PROC_SUPER_MAGIC;
		if (target->is_descriptor && stat(target->path, &target->status) == 0)
			return 0;
		rc = links < MAX_LINKS ? replace_by_link_text(fd, target->path) : -ELOOP;
	}
	return error_system(err, rc, "cannot write %s", path);
}

static int open_existing(const struct target *target, struct cb_error *err)
{
	scoped(fd) int fd = open(target->path, O_WRONLY | O_CLOEXEC | O_NOCTTY |
						       (target->is_descriptor ? 0 : O_NOFOLLOW));
	struct stat opened;

	if (fd < 0 || fstat(fd, &opened) < 0)
		return error_errno(err, "cannot write %s", target->path);
	if (opened.st_dev != target->status.st_dev || opened.st_ino != target->status.st_ino)
		return error_set(err, -EPERM, "%s was replaced while it was being opened",
				 target->path);
	if (S_ISREG(opened.st_mode) && ftruncate(fd, 0) < 0)
		return error_errno(err, "cannot write %s", target->path);
	return move_fd(fd);
}

static int open_stream(const char *path, const struct target *target, struct cb_error *err)
{
	mode_t mode = target->status.st_mode;

	if (S_ISDIR(mode))
		return error_set(err, -EISDIR, "%s is a folder; name a file in it with -o", path);
	if (!S_ISFIFO(mode) && !S_ISCHR(mode))
		return error_set(err, -EINVAL,
				 "%s is neither a file nor a pipe; name a file with -o", path);
	if (!target->is_descriptor && !is_trusted(&target->status))
		return error_set(err, -EPERM, "%s belongs to another user; name a file with -o",
				 path);
	return open_existing(target, err);
}

static int open_file(const struct target *target, enum existing_file existing, struct cb_error *err)
{
	const char *path = target->path;
	char old[PATH_MAX + sizeof(".old")];

	snprintf(old, sizeof(old), "%s.old", path);
	if (target->exists && existing == EXISTING_IS_KEPT) {
		if (rename(path, old) < 0)
			return error_errno(err, "cannot keep %s as %s", path, old);
	} else if (target->exists) {
		/* In place, for a caller that holds it open. A hard link may be anyone's doing. */
		if (is_trusted(&target->status) && target->status.st_nlink == 1)
			return open_existing(target, err);
		if (unlink(path) < 0)
			return error_errno(err, "cannot replace %s", path);
	}

	/* O_EXCL follows no link, so the file that we give away is the one that we made. */
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return error_set(err, -errno, "cannot create %s: %s; name another file with -o",
				 path, error_describe(-errno));
	return fd;
}

int output_file_create(const char *path, enum existing_file existing, bool *is_stream,
		       struct cb_error *err)
{
	struct invoking_user user = invoking_user();
	struct target target = {};

	TRY(find_target(path, &target, err));
	*is_stream = target.exists && !S_ISREG(target.status.st_mode);
	if (*is_stream)
		return open_stream(path, &target, err);
	if (target.is_behind_link && existing == EXISTING_IS_KEPT)
		return error_set(err, -EINVAL, "%s is a symbolic link; name a file with -o", path);
	if (target.is_descriptor)
		return open_existing(&target, err);

	int fd = open_file(&target, existing, err);

	TRY(fd);
	/* Some file systems have neither modes nor owners. The file is of use all the same. */
	fchmod(fd, 0600);
	if (user.is_behind_sudo)
		(void)!fchown(fd, user.uid, user.gid);
	return fd;
}

int output_text_create(const char *path, enum existing_file existing, FILE **out,
		       struct cb_error *err)
{
	bool is_stream;
	int fd = output_file_create(path, existing, &is_stream, err);

	TRY(fd);
	*out = fdopen(fd, "w");
	if (*out)
		return 0;
	close(fd);
	return error_no_memory(err);
}

int name_lock_take(struct name_lock *lock, const char *output_path, struct cb_error *err)
{
	const char *name = basename(output_path);
	struct invoking_user user = invoking_user();
	char path[PATH_MAX + sizeof("..lock")];
	struct stat status = {};

	snprintf(path, sizeof(path), "%.*s.%s.lock", (int)(name - output_path), output_path, name);
	/* A file without a name is one that its last holder removed as we opened it. */
	while (!status.st_nlink) {
		int flags = O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
		scoped(fd) int fd = open(path, flags | O_CREAT | O_EXCL, 0600);

		if (fd >= 0 && user.is_behind_sudo)
			(void)!fchown(fd, user.uid, user.gid);
		if (fd < 0 && errno == EEXIST && (fd = open(path, flags)) < 0 && errno == ENOENT)
			continue;
		if (fd < 0)
			return error_errno(err, "cannot create %s",
					   errno == ENOENT ? output_path : path);
		/* Where the file system has no locks, we go on without one. */
		if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK)
			return error_set(err, -EBUSY,
					 "another recorder is writing %s with --rotate or --last; "
					 "name another file with -o",
					 output_path);
		if (fstat(fd, &status) < 0)
			return error_errno(err, "%s", path);
		if (status.st_nlink && !(lock->path = strdup(path)))
			return error_no_memory(err);
		if (status.st_nlink)
			lock->fd = move_fd(fd);
	}
	return 0;
}

void name_lock_release(struct name_lock *lock)
{
	if (!lock->path)
		return;
	unlink(lock->path);
	close(lock->fd);
	free(move(lock->path));
}

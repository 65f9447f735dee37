#include "store/file.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/scoped.h"
#include "base/user.h"

static bool is_trusted(const struct stat *status)
{
	return status->st_uid == 0 || status->st_uid == geteuid() ||
	       status->st_uid == invoking_user().uid;
}

static bool is_stream_type(const struct stat *status)
{
	return S_ISFIFO(status->st_mode) || S_ISCHR(status->st_mode);
}

/* `entry` is what the path itself is: it may be a link, as /dev/stdout is. */
static int open_stream(const char *path, const struct stat *entry, struct cb_error *err)
{
	struct stat target;
	struct stat opened;

	if (S_ISDIR(entry->st_mode))
		return error_set(err, -EISDIR, "%s is a folder; name a file in it with -o", path);
	if (stat(path, &target) < 0 || !is_stream_type(&target))
		return error_set(err, -EINVAL, "%s is %s; name a file with -o", path,
				 S_ISLNK(entry->st_mode) ? "a symbolic link"
							 : "neither a file nor a pipe");
	if (!is_trusted(entry))
		return error_set(err, -EPERM, "%s belongs to another user; name a file with -o",
				 path);

	int flags = O_WRONLY | O_CLOEXEC | O_NOCTTY | (S_ISLNK(entry->st_mode) ? 0 : O_NOFOLLOW);
	scoped(fd) int fd = open(path, flags);

	if (fd < 0 || fstat(fd, &opened) < 0)
		return error_errno(err, "cannot write %s", path);
	if (opened.st_dev != target.st_dev || opened.st_ino != target.st_ino)
		return error_set(err, -EPERM, "%s was replaced while it was being opened", path);
	return move_fd(fd);
}

static int keep_as_old(const char *path, struct cb_error *err)
{
	char old[PATH_MAX + sizeof(".old")];

	snprintf(old, sizeof(old), "%s.old", path);
	if (rename(path, old) < 0)
		return error_errno(err, "cannot keep %s as %s", path, old);
	return 0;
}

int output_file_create(const char *path, bool *is_stream, struct cb_error *err)
{
	struct stat entry;
	bool exists = lstat(path, &entry) == 0;

	*is_stream = exists && !S_ISREG(entry.st_mode);
	if (*is_stream)
		return open_stream(path, &entry, err);
	if (exists)
		TRY(keep_as_old(path, err));

	/* O_EXCL follows no link, so the file that we give away is the one that we made. */
	int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return error_set(err, -errno, "cannot create %s: %s; name another file with -o",
				 path, error_describe(-errno));

	struct invoking_user user = invoking_user();

	/* Some file systems have no owners. The recording is of use all the same. */
	if (user.is_behind_sudo)
		(void)!fchown(fd, user.uid, user.gid);
	return fd;
}

#include "binary/build_id_cache.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include "base/numbers.h"
#include "base/user.h"
#include "binary/build_id.h"
#include "binary/safe_open.h"
#include "model/languages.h"

#define MAX_QUEUED 64
#define MAX_FILE_BYTES GIB
#define MAX_TOTAL_BYTES (4 * GIB)
#define PERF_BUILD_ID_BYTES 20

struct job {
	struct binary *binary;
	const char *kind;
};

struct cache_writer {
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct job queue[MAX_QUEUED];
	size_t queued;
	bool is_closing;
	uint64_t copied_bytes;
};

static bool entry_path(const uint8_t *id, size_t size, const char *kind, char path[PATH_MAX])
{
	scoped(free) char *home = size ? invoking_user_home() : NULL;

	return home && snprintf(path, PATH_MAX, "%s/.debug/.build-id/%s/%s", home,
				build_id_path(id, min_u64(size, PERF_BUILD_ID_BYTES)).text,
				kind) < PATH_MAX;
}

struct binary *build_id_cache_open(const uint8_t *id, size_t size, const char *kind)
{
	char path[PATH_MAX];
	scoped(binary) struct binary *binary =
		entry_path(id, size, kind, path) ? safe_open_binary(OUR_ROOT, path) : NULL;

	return binary && binary_has_build_id(binary, id, size) ? move(binary) : NULL;
}

/* Makes the folders of `path` beneath the home, which itself must exist. */
static void make_folders(char *path)
{
	char *slash = strstr(path, "/.debug/.build-id/");

	while ((slash = strchr(slash + 1, '/'))) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}
}

/* The recording may be on the same disk, and matters more. */
static bool copy_bytes(const struct binary *binary, int fd)
{
	off_t size = binary_size(binary);
	struct statvfs disk;

	if (fstatvfs(fd, &disk) < 0 || (uint64_t)size > disk.f_bavail * disk.f_frsize / 2)
		return false;
	for (off_t done = 0; done < size;)
		if (sendfile(fd, binary_fd(binary), &done, size - done) <= 0)
			return false;
	return binary_is_unchanged(binary);
}

static void save(struct cache_writer *writer, const struct job *job)
{
	uint64_t size = binary_size(job->binary);
	size_t id_size;
	const uint8_t *id = binary_build_id(job->binary, &id_size);
	char path[PATH_MAX];
	char draft[PATH_MAX + 8];
	struct stat existing;
	bool is_growing = language_of_module(binary_path(job->binary));

	if (size > MAX_FILE_BYTES || writer->copied_bytes + size > MAX_TOTAL_BYTES ||
	    !entry_path(id, id_size, job->kind, path) ||
	    (stat(path, &existing) == 0 && (!is_growing || (uint64_t)existing.st_size >= size)))
		return;
	make_folders(path);
	snprintf(draft, sizeof(draft), "%s.XXXXXX", path);

	scoped(fd) int fd = mkostemp(draft, O_CLOEXEC);

	if (fd < 0)
		return;
	writer->copied_bytes += is_growing ? 0 : size;
	if (!copy_bytes(job->binary, fd) || rename(draft, path) < 0)
		unlink(draft);
}

/* For this thread alone, which is why libc's setgroups() will not do. */
static bool take_users_rights(void)
{
	struct invoking_user user = invoking_user();

	if (!user.is_behind_sudo)
		return true;
	syscall(SYS_setgroups, 0, NULL);
	setfsgid(user.gid);
	setfsuid(user.uid);
	return (uid_t)setfsuid(-1) == user.uid;
}

static bool next_job(struct cache_writer *writer, struct job *job)
{
	pthread_mutex_lock(&writer->lock);
	while (!writer->queued && !writer->is_closing)
		pthread_cond_wait(&writer->changed, &writer->lock);

	bool has_job = writer->queued;

	if (has_job)
		*job = writer->queue[--writer->queued];
	pthread_cond_broadcast(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
	return has_job;
}

static void *run(void *argument)
{
	struct cache_writer *writer = argument;
	bool may_write = take_users_rights();
	struct job job;

	while (next_job(writer, &job)) {
		if (may_write)
			save(writer, &job);
		binary_unref(job.binary);
	}
	return NULL;
}

struct cache_writer *cache_writer_create(void)
{
	scoped(free) struct cache_writer *writer = malloc(sizeof(*writer));

	if (!writer)
		return NULL;
	*writer = (struct cache_writer){ .lock = PTHREAD_MUTEX_INITIALIZER,
					 .changed = PTHREAD_COND_INITIALIZER };
	return pthread_create(&writer->thread, NULL, run, writer) == 0 ? move(writer) : NULL;
}

void cache_writer_destroy(struct cache_writer *writer)
{
	if (!writer)
		return;
	pthread_mutex_lock(&writer->lock);
	writer->is_closing = true;
	pthread_cond_broadcast(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
	pthread_join(writer->thread, NULL);
	free(writer);
}

void cache_writer_add(struct cache_writer *writer, struct binary *binary, const char *kind)
{
	pthread_mutex_lock(&writer->lock);
	while (writer->queued == MAX_QUEUED)
		pthread_cond_wait(&writer->changed, &writer->lock);
	writer->queue[writer->queued++] = (struct job){ binary_ref(binary), kind };
	pthread_cond_broadcast(&writer->changed);
	pthread_mutex_unlock(&writer->lock);
}

#include "binary/perf_map_home.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/user.h"
#include "binary/roots.h"

#define START_TIME_FIELD 22
/* For the whole seconds that we count in, and for file systems with coarse times. */
#define SLACK_S 2

static FILE *open_proc(uint32_t pid, const char *name)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/%u/%s", pid, name);
	return fopen(path, "re");
}

/* The last number of NStgid is the innermost pid; that of Uid owns the files that it makes. */
static void read_ids(struct perf_map_home *home, uint32_t tid)
{
	scoped(file) FILE *status = open_proc(tid, "status");
	scoped(free) char *line = NULL;
	size_t capacity = 0;

	while (status && getline(&line, &capacity, status) > 0) {
		const char *last = strrchr(line, '\t');

		if (last && starts_with(line, "NStgid:"))
			home->owner.inner_pid = strtoul(last, NULL, 10);
		if (last && starts_with(line, "Uid:"))
			home->owner.uid = strtoul(last, NULL, 10);
	}
}

static void read_start(struct perf_map_home *home, uint32_t pid)
{
	scoped(file) FILE *file = open_proc(pid, "stat");
	char text[1024] = "";
	struct timespec uptime;

	if (!file || !fread(text, 1, sizeof(text) - 1, file))
		return;

	const char *field = strrchr(text, ')');

	for (int i = 2; field && i < START_TIME_FIELD; i++)
		field = strchr(field + 1, ' ');
	clock_gettime(CLOCK_BOOTTIME, &uptime);
	if (field)
		home->started = time(NULL) - uptime.tv_sec +
				strtoull(field, NULL, 10) / sysconf(_SC_CLK_TCK);
}

struct perf_map_home *perf_map_home_create(const struct locator *locator, uint32_t pid,
					   uint64_t seen_ns, struct perf_map_owner owner)
{
	const struct roots *roots = locator ? locator_roots(locator) : NULL;
	const struct root *kept = roots ? roots_find(roots, pid) : NULL;
	uint64_t now_ns = monotonic_ns();
	char path[PATH_MAX];
	uint32_t tid;
	scoped(fd) int root_fd = open_process_root(pid, &tid);
	struct perf_map_home home = {
		.root = kept ? kept->folder : (struct root_folder){ OUR_ROOT },
		.namespace_fd = kept ? kept->namespace_fd : -1,
		.owner = owner.inner_pid ? owner
					 : (struct perf_map_owner){ pid, invoking_user().uid },
		.started = time(NULL) - less_or_zero(now_ns, seen_ns) / NS_PER_S,
	};

	if (root_fd >= 0) {
		home.root = roots ? roots_folder_of(roots, root_fd, path)
				  : (struct root_folder){ root_fd };
		read_ids(&home, tid);
		read_start(&home, pid);
	}
	return perf_map_home_copy(&home);
}

struct perf_map_home *perf_map_home_copy(const struct perf_map_home *home)
{
	struct perf_map_home *copy = malloc(sizeof(*copy));

	if (copy) {
		*copy = *home;
		copy->root = root_folder_copy(&home->root);
		copy->namespace_fd = fcntl(home->namespace_fd, F_DUPFD_CLOEXEC, 0);
	}
	return copy;
}

void perf_map_home_destroy(struct perf_map_home *home)
{
	if (!home)
		return;
	root_folder_deinit(&home->root);
	cleanup_fd(&home->namespace_fd);
	free(home);
}

int perf_map_home_open(const struct perf_map_home *home)
{
	struct stat status;
	char path[48];

	snprintf(path, sizeof(path), "/tmp/perf-%u.map", home->owner.inner_pid);

	scoped(fd) int root_fd = root_folder_open(&home->root);
	scoped(fd) int fd = safe_open(root_fd, path, O_NOFOLLOW);

	/* A second name could be a hard link to a file that the process itself may not read. */
	if (fd < 0 || fstat(fd, &status) < 0 || status.st_nlink > 1 ||
	    (status.st_uid != 0 && status.st_uid != home->owner.uid) ||
	    status.st_mtime < home->started - SLACK_S)
		return -1;
	return move_fd(fd);
}

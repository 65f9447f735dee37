#include "binary/perf_map_home.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/user.h"
#include "binary/safe_open.h"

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

		if (last && strncmp(line, "NStgid:", 7) == 0)
			home->inner_pid = strtoul(last, NULL, 10);
		if (last && strncmp(line, "Uid:", 4) == 0)
			home->owner = strtoul(last, NULL, 10);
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

void perf_map_home_init(struct perf_map_home *home, uint32_t pid, uint64_t seen_ns)
{
	uint64_t now_ns = monotonic_ns();
	uint32_t tid;

	*home = (struct perf_map_home){
		.root_fd = open_process_root(pid, &tid),
		.inner_pid = pid,
		.owner = invoking_user().uid,
		.started = time(NULL) - (now_ns - min_u64(now_ns, seen_ns)) / NS_PER_S,
	};
	if (home->root_fd >= 0) {
		read_ids(home, tid);
		read_start(home, pid);
	}
}

void perf_map_home_deinit(struct perf_map_home *home)
{
	cleanup_fd(&home->root_fd);
}

int perf_map_home_open(const struct perf_map_home *home)
{
	struct stat status;
	char path[48];

	snprintf(path, sizeof(path), "/tmp/perf-%u.map", home->inner_pid);

	scoped(fd) int fd = safe_open(home->root_fd, path, O_NOFOLLOW);

	/* A second name could be a hard link to a file that the process itself may not read. */
	if (fd < 0 || fstat(fd, &status) < 0 || status.st_nlink > 1 ||
	    (status.st_uid != 0 && status.st_uid != home->owner) ||
	    status.st_mtime < home->started - SLACK_S)
		return -1;
	return move_fd(fd);
}

#include "scope/client.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/numbers.h"
#include "base/scoped.h"

#define TIMEOUT_MS 5000
#define MAX_OUTPUT_BYTES (16 * MIB)

static int spawn(const char *const *argv, int output_fd, pid_t *pid)
{
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t none;

	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	/* In a group of its own, the Ctrl-C that ends a recording does not cost it its names. */
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&actions, output_fd, STDERR_FILENO);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

	int code = posix_spawnp(pid, argv[0], &actions, &attributes, (char *const *)argv, environ);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return -code;
}

/* False if it had to be killed. */
static bool finish(pid_t pid, int *status)
{
	scoped(fd) int process = syscall(SYS_pidfd_open, pid, 0);
	struct pollfd ended = { .fd = process, .events = POLLIN };
	bool in_time = process < 0 || TEMP_FAILURE_RETRY(poll(&ended, 1, TIMEOUT_MS)) > 0;

	if (!in_time)
		kill(-pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(pid, status, 0));
	return in_time;
}

static char *read_output(int fd)
{
	size_t size = min_u64(lseek(fd, 0, SEEK_END), MAX_OUTPUT_BYTES);
	char *text = calloc(size + 1, 1);

	if (text && pread(fd, text, size, 0) < 0)
		*text = '\0';
	return text;
}

static const char *last_line(char *text)
{
	const char *last = "it failed";

	for (const char *line; (line = strsep(&text, "\n"));)
		if (*line)
			last = line;
	return last;
}

int client_run(const char *const *argv, char **output, struct cb_error *err)
{
	scoped(fd) int fd = memfd_create("client", MFD_CLOEXEC);
	int status = 0;
	pid_t pid;

	if (fd < 0)
		return error_errno(err, "run %s", argv[0]);

	int rc = spawn(argv, fd, &pid);

	if (rc < 0)
		return error_system(err, rc, "run %s", argv[0]);
	if (!finish(pid, &status))
		return error_set(err, -ETIMEDOUT, "%s gave no answer in %d s", argv[0],
				 TIMEOUT_MS / 1000);

	scoped(free) char *text = read_output(fd);

	if (!text)
		return error_no_memory(err);
	if (status != 0)
		return error_set(err, -EIO, "%s: %s", argv[0], last_line(text));
	*output = move(text);
	return 0;
}

#include "store/series.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>

#include "base/clock.h"
#include "syscalls/syscalls.h"

#define MAX_RUNNING_HOOKS 16
/* How long the end waits for --on-rotate: if it came by itself, and if the user asked for it. */
#define HOOK_PATIENCE_NS (60 * NS_PER_S)
#define HOOK_HURRIED_PATIENCE_NS (5 * NS_PER_S)
#define HOOK_POLL_US 10000

int series_init(struct series *series, const struct output_options *options, struct cb_error *err)
{
	const char *program = options->on_rotate;
	struct stat status;

	series->options = options;
	if (strcmp(options->path, "-") == 0 ||
	    (stat(options->path, &status) == 0 && !S_ISREG(status.st_mode)))
		return error_set(err, -EINVAL,
				 "--last and --rotate need a file's name after -o, not %s",
				 options->path);
	if (program && strchr(program, '/') && access(program, X_OK) < 0)
		return error_errno(err, "--on-rotate: cannot run %s", program);
	if (asprintf(&series->partial_path, "%s.partial", options->path) < 0) {
		series->partial_path = NULL;
		return error_no_memory(err);
	}
	return name_lock_take(&series->lock, options->path, err);
}

void series_deinit(struct series *series)
{
	vec_for_each(path, &series->kept)
		free(*path);
	vec_for_each(hook, &series->hooks)
		free(hook->path);
	vec_deinit(&series->kept);
	vec_deinit(&series->hooks);
	free(series->partial_path);
	name_lock_release(&series->lock);
}

/* Names sort in the order of the files, even if the clock is set back. */
static char *dated_path(struct series *series)
{
	struct timespec now;
	struct tm fields;
	char date[32];
	char *path;

	clock_gettime(CLOCK_REALTIME, &now);
	series->last_date_ms =
		max_u64(now.tv_sec * 1000ULL + now.tv_nsec / NS_PER_MS, series->last_date_ms + 1);
	now.tv_sec = (time_t)(series->last_date_ms / 1000);
	strftime(date, sizeof(date), "%Y%m%dT%H%M%S", gmtime_r(&now.tv_sec, &fields));
	if (asprintf(&path, "%s.%s.%03uZ", series->options->path, date,
		     (unsigned int)(series->last_date_ms % 1000)) < 0)
		return NULL;
	return path;
}

/* Returns an errno. Its own process group spares the program the Ctrl-C that ends the recording. */
static int spawn(const char *program, const char *path, pid_t *pid)
{
	char *const argv[] = { (char *)program, (char *)path, NULL };
	posix_spawn_file_actions_t actions;
	posix_spawnattr_t attributes;
	sigset_t all, none;

	sigfillset(&all);
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK |
						      POSIX_SPAWN_SETPGROUP);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

	int error = posix_spawnp(pid, program, &actions, &attributes, argv, environ);

	posix_spawn_file_actions_destroy(&actions);
	posix_spawnattr_destroy(&attributes);
	return error;
}

static int run_hook(struct series *series, const char *path, struct cb_error *err)
{
	const struct output_options *options = series->options;
	scoped(free) char *copy = strdup(path);
	pid_t pid;

	if (!copy || !vec_reserve(&series->hooks, 1))
		return error_no_memory(err);
	series_reap(series);
	if (series->hooks.count == MAX_RUNNING_HOOKS) {
		options->say("--on-rotate: skipped %s, since %d earlier runs have not ended", path,
			     MAX_RUNNING_HOOKS);
		return 0;
	}

	int error = spawn(options->on_rotate, path, &pid);

	if (error) {
		options->say("--on-rotate: cannot run %s: %s", options->on_rotate, strerror(error));
		return 0;
	}
	setpriority(PRIO_PGRP, pid, options->usual_niceness);
	series->hooks.items[series->hooks.count++] = (struct hook){ pid, move(copy) };
	return 0;
}

/* Without --keep, only the newest name is remembered, and no file is removed. */
static void forget_oldest(struct series *series)
{
	uint32_t keep = series->options->keep;
	char **paths = series->kept.items;

	if (series->kept.count <= max_u64(keep, 1))
		return;
	if (keep && unlink(paths[0]) < 0 && errno != ENOENT)
		series->options->say("--keep: cannot remove %s: %s", paths[0], strerror(errno));
	free(paths[0]);
	memmove(paths, paths + 1, --series->kept.count * sizeof(*paths));
}

int series_publish(struct series *series, const char **path, struct cb_error *err)
{
	scoped(free) char *dated = dated_path(series);

	if (!dated || !vec_reserve(&series->kept, 1))
		return error_no_memory(err);
	if (rename(series->partial_path, dated) < 0)
		return error_errno(err, "rename %s to %s", series->partial_path, dated);
	*path = series->kept.items[series->kept.count++] = move(dated);
	series->file_count++;
	forget_oldest(series);
	return series->options->on_rotate ? run_hook(series, *path, err) : 0;
}

void series_reap(struct series *series)
{
	const struct output_options *options = series->options;

	for (size_t i = series->hooks.count; i-- > 0;) {
		struct hook *hook = &series->hooks.items[i];
		int status = 0;

		if (waitpid(hook->pid, &status, WNOHANG) == 0)
			continue;
		if (WIFSIGNALED(status))
			options->say("--on-rotate: %s %s was killed by %s", options->on_rotate,
				     hook->path, signal_name(WTERMSIG(status)).text);
		else if (WEXITSTATUS(status))
			options->say("--on-rotate: %s %s exited with status %d", options->on_rotate,
				     hook->path, WEXITSTATUS(status));
		free(hook->path);
		*hook = series->hooks.items[--series->hooks.count];
	}
}

void series_await_hooks(struct series *series)
{
	const struct output_options *options = series->options;
	uint64_t start_ns = monotonic_ns();

	for (series_reap(series); series->hooks.count; series_reap(series)) {
		bool is_hurried = options->is_ending && options->is_ending();

		if (monotonic_ns() - start_ns >
		    (is_hurried ? HOOK_HURRIED_PATIENCE_NS : HOOK_PATIENCE_NS))
			break;
		usleep(HOOK_POLL_US);
	}
	vec_for_each(hook, &series->hooks)
		options->say("--on-rotate: %s %s is still running (pid %d)", options->on_rotate,
			     hook->path, hook->pid);
}

#include "record/hooks.h"

#include <unistd.h>

#include "base/thread.h"

int hooks_add(struct hooks *hooks, int fd, struct cb_error *err)
{
	if (vec_push(&hooks->fds, fd))
		return 0;
	close(fd);
	return error_no_memory(err);
}

static void close_all(struct hooks *hooks)
{
	vec_for_each(fd, &hooks->fds)
		close(*fd);
	vec_deinit(&hooks->fds);
}

static int compare_fds(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

/* Leaves the calling thread with a private table of the hooks alone. They are sorted. */
static int keep_only_hooks(const struct hooks *hooks)
{
	int first = 0;

	if (close_range(hooks->fds.items[hooks->fds.count - 1] + 1, ~0U, CLOSE_RANGE_UNSHARE) < 0)
		return errno;
	vec_for_each(fd, &hooks->fds) {
		if (first < *fd)
			close_range(first, *fd - 1, 0);
		first = *fd + 1;
	}
	return 0;
}

static void *hold(void *context)
{
	struct hooks *hooks = context;

	hooks->error = keep_only_hooks(hooks);
	sem_post(&hooks->has_taken);
	TEMP_FAILURE_RETRY(sem_wait(&hooks->may_close));
	if (!hooks->error)
		close_range(0, ~0U, 0);
	return NULL;
}

int hooks_isolate(struct hooks *hooks, struct cb_error *err)
{
	if (!hooks->fds.count)
		return 0;
	vec_sort(&hooks->fds, compare_fds);
	sem_init(&hooks->has_taken, 0, 0);
	sem_init(&hooks->may_close, 0, 0);
	TRY(thread_start(&hooks->thread, hold, hooks, err));
	hooks->has_thread = true;
	TEMP_FAILURE_RETRY(sem_wait(&hooks->has_taken));
	close_all(hooks);
	return hooks->error ? error_system(err, -hooks->error, "close_range") : 0;
}

void hooks_detach(struct hooks *hooks)
{
	if (hooks->has_thread)
		sem_post(&hooks->may_close);
}

void hooks_deinit(struct hooks *hooks)
{
	hooks_detach(hooks);
	if (hooks->has_thread)
		pthread_join(hooks->thread, NULL);
	hooks->has_thread = false;
	close_all(hooks);
}

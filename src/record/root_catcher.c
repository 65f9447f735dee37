#include "record/root_catcher.h"

#include <bpf/libbpf.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/numbers.h"
#include "base/scoped.h"
#include "base/thread.h"
#include "bpf/abi.h"

#define MAX_CAUGHT 128

struct caught_root {
	uint32_t tid;
	int root_fd;
	int namespace_fd;
	int program_fd; /* -1 unless its program has no name */
};

struct root_catcher {
	struct ring_buffer *ring;
	struct locator *locator;
	int stop_fd;
	bool has_thread;
	pthread_t thread;
	pthread_mutex_t lock;
	struct caught_root caught[MAX_CAUGHT];
	size_t count;
};

DEFINE_SCOPED(root_catcher, struct root_catcher *, root_catcher_destroy)

static int open_entry(uint32_t tid, const char *name, int flags)
{
	char path[48];

	snprintf(path, sizeof(path), "/proc/%u/%s", tid, name);
	return open(path, flags | O_CLOEXEC);
}

static int catch_root(void *context, void *record, size_t size)
{
	struct root_catcher *catcher = context;
	const struct catch_request *request = record;
	uint32_t tid = request->tid;

	/* Opened under the lock, so that whoever finds the task gone gets all that was caught. */
	pthread_mutex_lock(&catcher->lock);
	if (catcher->count < MAX_CAUGHT) {
		struct caught_root *root = &catcher->caught[catcher->count++];

		root->tid = tid;
		root->program_fd = request->wants_program ? open_entry(tid, "exe", O_PATH) : -1;
		root->namespace_fd = open_entry(tid, "ns/mnt", O_RDONLY);
		root->root_fd = open_entry(tid, "root", O_PATH | O_DIRECTORY);
	}
	pthread_mutex_unlock(&catcher->lock);
	return 0;
}

static void *watch(void *context)
{
	struct root_catcher *catcher = context;
	struct pollfd fds[] = { { catcher->stop_fd, POLLIN },
				{ ring_buffer__epoll_fd(catcher->ring), POLLIN } };

	setpriority(PRIO_PROCESS, gettid(), PRIO_MIN);
	while (TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), -1)) > 0 && !fds[0].revents)
		ring_buffer__consume(catcher->ring);
	return NULL;
}

void root_catcher_deliver(struct root_catcher *catcher)
{
	pthread_mutex_lock(&catcher->lock);
	for (size_t i = 0; i < catcher->count; i++) {
		struct caught_root *root = &catcher->caught[i];

		if (root->program_fd >= 0)
			locator_note_program(catcher->locator, root->tid, root->program_fd);
		if (root->root_fd >= 0)
			locator_note_root(catcher->locator, root->tid, root->root_fd,
					  root->namespace_fd);
		cleanup_fd(&root->root_fd);
		cleanup_fd(&root->namespace_fd);
	}
	catcher->count = 0;
	pthread_mutex_unlock(&catcher->lock);
}

static void deliver_on_miss(void *catcher)
{
	root_catcher_deliver(catcher);
}

int root_catcher_create(int ring_fd, struct locator *locator, struct root_catcher **out,
			struct cb_error *err)
{
	scoped(root_catcher) struct root_catcher *catcher = malloc(sizeof(*catcher));

	if (!catcher)
		return error_no_memory(err);
	*catcher = (struct root_catcher){ .locator = locator,
					  .stop_fd = eventfd(0, EFD_CLOEXEC),
					  .lock = PTHREAD_MUTEX_INITIALIZER };
	if (catcher->stop_fd < 0 ||
	    !(catcher->ring = ring_buffer__new(ring_fd, catch_root, catcher, NULL)))
		return error_errno(err, "watch for new root folders");
	TRY(thread_start(&catcher->thread, watch, catcher, err));
	catcher->has_thread = true;
	locator_on_miss(locator, deliver_on_miss, catcher);
	*out = move(catcher);
	return 0;
}

void root_catcher_destroy(struct root_catcher *catcher)
{
	if (!catcher)
		return;
	if (catcher->has_thread) {
		eventfd_write(catcher->stop_fd, 1);
		pthread_join(catcher->thread, NULL);
	}
	locator_on_miss(catcher->locator, NULL, NULL);
	root_catcher_deliver(catcher);
	ring_buffer__free(catcher->ring);
	cleanup_fd(&catcher->stop_fd);
	free(catcher);
}

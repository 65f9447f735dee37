/*
 * The library runs in a worker, which is killed when time is up. If it were asked to give up, it
 * would note in its cache that no server has the file.
 */
#include "binary/debuginfod.h"

#include <dlfcn.h>

#include "base/clock.h"
#include "binary/build_id.h"

/* It brings curl and thirty more libraries, which we load only for those who ask for them. */
#define LIBRARY "libdebuginfod.so.1"

static void serve(int socket, const void *unused)
{
	void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL);
	void *(*begin)(void) = library ? dlsym(library, "debuginfod_begin") : NULL;
	void *client = begin ? begin() : NULL;
	int (*find)(void *client, const uint8_t *id, int size, char **path) =
		client ? dlsym(library, "debuginfod_find_debuginfo") : NULL;
	uint8_t id[LONGEST_BUILD_ID_BYTES];
	size_t size;

	while ((size = message_receive(socket, id, sizeof(id), NULL))) {
		int fd = find ? find(client, id, size, NULL) : -1;
		scoped(message_fds) struct message_fds found = { { fd }, fd >= 0 };

		message_send(socket, "", 1, &found);
	}
}

void debuginfod_deinit(struct debuginfod *debuginfod)
{
	worker_stop(&debuginfod->worker);
}

struct binary *debuginfod_fetch(struct debuginfod *debuginfod, const uint8_t *build_id, size_t size)
{
	const char *urls = getenv("DEBUGINFOD_URLS");
	scoped(message_fds) struct message_fds found = {};
	uint64_t start_ns = monotonic_ns();
	struct binary *binary = NULL;
	struct cb_error ignored;
	char answer;

	if (!urls || !*urls || !debuginfod->wait_left_ns || !size ||
	    !worker_start(&debuginfod->worker, serve, NULL))
		return NULL;
	message_send(debuginfod->worker.socket, build_id, size, NULL);
	worker_receive(&debuginfod->worker, &answer, sizeof(answer), &found,
		       min_u64(debuginfod->wait_per_file_ns, debuginfod->wait_left_ns));
	debuginfod->wait_left_ns -= min_u64(debuginfod->wait_left_ns, monotonic_ns() - start_ns);
	if (found.count)
		binary_from_fd(move_fd(found.items[0]), "debuginfod", &binary, &ignored);
	return binary;
}

#include "binary/debuginfod.h"

#include <dlfcn.h>

#include "base/clock.h"

/* It brings curl and thirty more libraries, which we load only for those who ask for them. */
#define LIBRARY "libdebuginfod.so.1"
#define CALL(debuginfod, type, name) ((type)dlsym((debuginfod)->library, "debuginfod_" name))

typedef int (*progress_function)(void *client, long done, long total);

static _Thread_local const struct debuginfod *fetching;

static int is_overdue(void *client, long done, long total)
{
	return monotonic_ns() > fetching->deadline_ns;
}

static void start(struct debuginfod *debuginfod)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	debuginfod->is_started = true;
	if (urls && *urls)
		debuginfod->library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
	if (debuginfod->library)
		debuginfod->client = CALL(debuginfod, void *(*)(void), "begin")();
	if (!debuginfod->client)
		return;

	__auto_type set_progress =
		CALL(debuginfod, void (*)(void *, progress_function), "set_progressfn");

	set_progress(debuginfod->client, is_overdue);
}

void debuginfod_deinit(struct debuginfod *debuginfod)
{
	if (debuginfod->client)
		CALL(debuginfod, void (*)(void *), "end")(debuginfod->client);
	if (debuginfod->library)
		dlclose(debuginfod->library);
}

struct binary *debuginfod_fetch(struct debuginfod *debuginfod, const uint8_t *build_id, size_t size)
{
	if (!debuginfod->wait_left_ns || !size)
		return NULL;
	if (!debuginfod->is_started)
		start(debuginfod);
	if (!debuginfod->client)
		return NULL;

	__auto_type find =
		CALL(debuginfod, int (*)(void *, const uint8_t *, int, char **), "find_debuginfo");
	uint64_t start_ns = monotonic_ns();
	struct binary *binary = NULL;
	struct cb_error ignored;

	debuginfod->deadline_ns =
		start_ns + min_u64(debuginfod->wait_per_file_ns, debuginfod->wait_left_ns);
	fetching = debuginfod;

	int fd = find(debuginfod->client, build_id, size, NULL);

	debuginfod->wait_left_ns -= min_u64(debuginfod->wait_left_ns, monotonic_ns() - start_ns);
	if (fd >= 0)
		binary_from_fd(fd, "debuginfod", &binary, &ignored);
	return binary;
}

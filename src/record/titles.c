#include "record/titles.h"

#include "base/hash.h"
#include "base/numbers.h"
#include "record/procfs.h"

#define FIRST_LOOK_NS (20 * NS_PER_MS)
#define MAX_TITLE_BYTES 256

/* Joins the start of the arguments with spaces, and drops the padding. Returns the length. */
static size_t join(const char *argv, size_t argv_bytes, char title[MAX_TITLE_BYTES])
{
	size_t length = min_u64(argv_bytes, MAX_TITLE_BYTES - 1);

	for (size_t i = 0; i < length; i++)
		title[i] = (char)(argv[i] ?: ' ');
	while (length && title[length - 1] == ' ')
		length--;
	title[length] = '\0';
	return length;
}

struct title_watch title_watch_start(const char *argv, size_t argv_bytes, uint64_t time_ns)
{
	char title[MAX_TITLE_BYTES];
	size_t length = join(argv, argv_bytes, title);

	return (struct title_watch){ hash_bytes(title, length), time_ns, time_ns + FIRST_LOOK_NS };
}

struct title_watch title_watch_inherit(const struct title_watch *parent, uint64_t time_ns)
{
	return (struct title_watch){ parent->hash, time_ns, time_ns + FIRST_LOOK_NS };
}

int title_watch_look(struct title_watch *watch, uint32_t pid, uint64_t time_ns,
		     const struct sink *sink, struct cb_error *err)
{
	char argv[MAX_TITLE_BYTES];
	char title[MAX_TITLE_BYTES];
	size_t length = join(argv, procfs_read_argv(pid, argv, sizeof(argv)), title);
	uint64_t hash = hash_bytes(title, length);
	const struct event event = { .kind = EVENT_PROCESS,
				     .pid = pid,
				     .tid = pid,
				     .time_ns = time_ns,
				     .process = { title, length + 1, "", .is_title = true } };

	watch->due_ns = time_ns + (time_ns - watch->since_ns);
	if (!length || hash == watch->hash)
		return 0;
	watch->hash = hash;
	return sink_write(sink, &event, err);
}

#include "analysis/searches.h"

#define MAX_MISSES 256	   /* the latest, for each thread */
#define MAX_CALLS_SINCE 32 /* after so many other calls, the search is over */

struct search {
	uint32_t calls_since; /* the last miss */
	size_t count;
	struct {
		uint64_t name;
		struct profile_row *row;
	} misses[MAX_MISSES];
};

/* Without its folder and its endings: a search for "x" may try "x.so", "x.py" and "x/index.js". */
static uint64_t hash_name(const char *path)
{
	const char *name = basename(path);

	return hash_bytes(name, *name ? strcspn(name + 1, ".") + 1 : 0);
}

static int on_call_end(void *context, const struct call *call, struct cb_error *err)
{
	struct searches *searches = context;
	struct profile_row *row = searches->profile->last_row;
	struct search *search = map_get(&searches->by_thread, call->thread->index);
	uint32_t error = row->key.error;
	bool is_miss = error == ENOENT || error == ENOTDIR;
	const char *path = search || is_miss ? syscall_path(call->syscall, call->details) : NULL;

	if (path && is_miss) {
		if (!search && !(search = map_add_zeroed(&searches->by_thread, call->thread->index,
							 sizeof(*search))))
			return error_no_memory(err);
		search->calls_since = 0;
		search->misses[search->count % MAX_MISSES].name = hash_name(path);
		search->misses[search->count++ % MAX_MISSES].row = row;
		return 0;
	}
	if (path && !error) {
		uint64_t name = hash_name(path);

		for (size_t i = 0; i < search->count && i < MAX_MISSES; i++)
			search->misses[i].row->is_search_step |= search->misses[i].name == name;
	}
	if (search && ++search->calls_since == MAX_CALLS_SINCE)
		free(map_remove(&searches->by_thread, call->thread->index));
	return 0;
}

static int on_thread_end(void *context, const struct traced_thread *thread, struct cb_error *err)
{
	free(map_remove(&((struct searches *)context)->by_thread, thread->index));
	return 0;
}

struct consumer searches_consumer(struct searches *searches, struct profile *profile)
{
	searches->profile = profile;
	return (struct consumer){ searches, .thread_end = on_thread_end, .call_end = on_call_end };
}

void searches_deinit(struct searches *searches)
{
	map_deinit(&searches->by_thread, free);
}

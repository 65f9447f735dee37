#include "scope/lookups.h"

#include <pthread.h>

#include "base/scoped.h"

#define MAX_PENDING 64

struct lookup {
	const struct lookups *lookups;
	uint64_t cgroup_id;
	pthread_t thread;
	struct lookup_result result;
};

struct lookups {
	lookup_function *look_up;
	const void *context;
	pthread_mutex_t lock;
	struct map pending;  /* by cgroup id */
	struct map finished; /* a set of cgroup ids */
};

struct lookups *lookups_create(lookup_function *look_up, const void *context)
{
	struct lookups *lookups = malloc(sizeof(*lookups));

	if (lookups)
		*lookups = (struct lookups){ look_up, context, PTHREAD_MUTEX_INITIALIZER };
	return lookups;
}

static void abandon(void *value)
{
	struct lookup *lookup = value;

	pthread_join(lookup->thread, NULL);
	free(lookup->result.path);
	free(lookup);
}

void lookups_destroy(struct lookups *lookups)
{
	if (!lookups)
		return;
	map_deinit(&lookups->pending, abandon);
	map_deinit(&lookups->finished, NULL);
	free(lookups);
}

static void *run(void *context)
{
	struct lookup *lookup = context;

	lookup->lookups->look_up(lookup->lookups->context, lookup->cgroup_id, &lookup->result);
	return NULL;
}

/* If no thread can be started, lookups_finish() does the lookup on its caller's. */
static void start_locked(struct lookups *lookups, uint64_t cgroup_id)
{
	if (lookups->pending.count == MAX_PENDING || map_get(&lookups->pending, cgroup_id) ||
	    map_get(&lookups->finished, cgroup_id))
		return;

	struct lookup *lookup = malloc(sizeof(*lookup));

	if (!lookup)
		return;
	*lookup = (struct lookup){ lookups, cgroup_id };
	if (map_put(&lookups->pending, cgroup_id, lookup) &&
	    pthread_create(&lookup->thread, NULL, run, lookup) == 0)
		return;
	map_remove(&lookups->pending, cgroup_id);
	free(lookup);
}

void lookups_start(struct lookups *lookups, uint64_t cgroup_id)
{
	pthread_mutex_lock(&lookups->lock);
	start_locked(lookups, cgroup_id);
	pthread_mutex_unlock(&lookups->lock);
}

void lookups_finish(struct lookups *lookups, uint64_t cgroup_id, struct lookup_result *out)
{
	pthread_mutex_lock(&lookups->lock);

	scoped(free) struct lookup *lookup = map_remove(&lookups->pending, cgroup_id);

	map_put(&lookups->finished, cgroup_id, lookups);
	pthread_mutex_unlock(&lookups->lock);
	*out = (struct lookup_result){};
	if (!lookup) {
		lookups->look_up(lookups->context, cgroup_id, out);
		return;
	}
	pthread_join(lookup->thread, NULL);
	*out = lookup->result;
}

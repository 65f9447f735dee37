#include "scope/inquiries.h"

#include <pthread.h>

#include "base/scoped.h"

#define MAX_PENDING 64

struct inquiry {
	inquirer *inquire;
	const struct scope *scope;
	uint64_t cgroup_id;
	pthread_t thread;
	struct answer answer;
};

struct inquiries {
	inquirer *inquire;
	pthread_mutex_t lock;
	struct map pending;  /* by cgroup id */
	struct map finished; /* a set of cgroup ids */
};

struct inquiries *inquiries_create(inquirer *inquire)
{
	struct inquiries *inquiries = malloc(sizeof(*inquiries));

	if (inquiries)
		*inquiries = (struct inquiries){ inquire, PTHREAD_MUTEX_INITIALIZER };
	return inquiries;
}

static void abandon(void *value)
{
	struct inquiry *inquiry = value;

	pthread_join(inquiry->thread, NULL);
	free(inquiry->answer.path);
	free(inquiry);
}

void inquiries_destroy(struct inquiries *inquiries)
{
	if (!inquiries)
		return;
	map_deinit(&inquiries->pending, abandon);
	map_deinit(&inquiries->finished, NULL);
	free(inquiries);
}

static void *run(void *context)
{
	struct inquiry *inquiry = context;

	inquiry->inquire(inquiry->scope, inquiry->cgroup_id, &inquiry->answer);
	return NULL;
}

/* Whatever fails here, inquiries_finish() asks for itself. */
static void start_locked(struct inquiries *inquiries, const struct scope *scope, uint64_t cgroup_id)
{
	if (inquiries->pending.count == MAX_PENDING || map_get(&inquiries->pending, cgroup_id) ||
	    map_get(&inquiries->finished, cgroup_id))
		return;

	struct inquiry *inquiry = malloc(sizeof(*inquiry));

	if (!inquiry)
		return;
	*inquiry = (struct inquiry){ inquiries->inquire, scope, cgroup_id };
	if (map_put(&inquiries->pending, cgroup_id, inquiry) &&
	    pthread_create(&inquiry->thread, NULL, run, inquiry) == 0)
		return;
	map_remove(&inquiries->pending, cgroup_id);
	free(inquiry);
}

void inquiries_start(struct inquiries *inquiries, const struct scope *scope, uint64_t cgroup_id)
{
	pthread_mutex_lock(&inquiries->lock);
	start_locked(inquiries, scope, cgroup_id);
	pthread_mutex_unlock(&inquiries->lock);
}

void inquiries_finish(struct inquiries *inquiries, const struct scope *scope, uint64_t cgroup_id,
		      struct answer *out)
{
	pthread_mutex_lock(&inquiries->lock);

	scoped(free) struct inquiry *inquiry = map_remove(&inquiries->pending, cgroup_id);

	map_put(&inquiries->finished, cgroup_id, inquiries);
	pthread_mutex_unlock(&inquiries->lock);
	*out = (struct answer){};
	if (!inquiry) {
		inquiries->inquire(scope, cgroup_id, out);
		return;
	}
	pthread_join(inquiry->thread, NULL);
	*out = inquiry->answer;
}

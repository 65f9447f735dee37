#include "analysis/deadlocks.h"

#include "analysis/runtime_frames.h"
#include "base/numbers.h"
#include "base/text.h"

/* An owner is read as a wait begins, so a shorter cycle may be one of readings that went stale. */
#define LEAST_CYCLE_NS (50 * NS_PER_MS)
#define LEAST_SUSPECT_NS (500 * NS_PER_MS)

/* What the search knows of a thread. */
struct node {
	const struct last_wait *wait;	    /* if it was stuck at its end */
	const struct traced_thread *awaits; /* or NULL */
	uint32_t visit;			    /* one more than the index from which it was reached */
	bool is_explained;
};

struct search {
	struct locks *locks;
	const struct correlator *correlator;
	struct node *nodes; /* by thread index */
	size_t count;
	struct map by_own_id; /* threads, by their process's index and their id in its namespace */
	struct map by_tid;
	struct map newest_readers; /* by lock: the last stuck wait that read its owner */
	deadlock_list *out;
};

static uint64_t own_key(const struct traced_process *process, uint32_t id)
{
	return (uint64_t)process->index << 32 | id;
}

static uint64_t stuck_ns(const struct last_wait *wait)
{
	return wait->woken_ns - wait->start_ns;
}

static bool is_stuck(const struct last_wait *wait)
{
	return wait->waiter.thread && (wait->lock || wait->owner_id) &&
	       (!wait->was_released || !wait->is_futex) &&
	       wait->woken_ns + MAX_DYING_NS >= wait->waiter.thread->end_ns;
}

static bool index_threads(struct search *search)
{
	for (uint32_t i = 0; i < correlator_totals(search->correlator)->threads; i++) {
		struct traced_thread *thread = (void *)correlator_thread(search->correlator, i);
		const struct last_wait *wait =
			i < search->count ? &search->locks->last_waits.items[i] : NULL;

		if (!map_put(&search->by_tid, thread->tid, thread) ||
		    (wait && wait->own_id &&
		     !map_put(&search->by_own_id, own_key(thread->process, wait->own_id), thread)))
			return false;
	}
	vec_for_each(wait, &search->locks->last_waits) {
		if (!is_stuck(wait))
			continue;
		search->nodes[wait->waiter.thread->index].wait = wait;

		const struct last_wait *newest =
			map_get(&search->newest_readers, (uintptr_t)wait->lock);

		if (wait->lock && wait->owner_id &&
		    (!newest || newest->start_ns < wait->start_ns) &&
		    !map_put(&search->newest_readers, (uintptr_t)wait->lock, wait))
			return false;
	}
	return true;
}

/* In another pid namespace than the recorder's, only threads that waited for a lock are known. */
static const struct traced_thread *thread_named_by(const struct search *search,
						   const struct last_wait *wait)
{
	const struct traced_thread *reader = wait->waiter.thread;
	const struct traced_thread *thread =
		map_get(&search->by_own_id, own_key(reader->process, wait->owner_id));

	if (thread || (wait->own_id && wait->own_id != reader->tid))
		return thread;
	thread = map_get(&search->by_tid, wait->owner_id);
	return thread && (thread->process == reader->process ||
			  (wait->lock && !wait->lock->process))
		       ? thread
		       : NULL;
}

static const struct traced_thread *awaited_by(const struct search *search,
					      const struct last_wait *wait)
{
	if (!wait->lock)
		return thread_named_by(search, wait);

	const struct last_wait *reader = map_get(&search->newest_readers, (uintptr_t)wait->lock);

	if (!reader)
		return wait->owner.thread;
	if (reader->start_ns >= wait->lock->released_ns)
		return thread_named_by(search, reader);
	/* It has changed hands since. If the woken thread had not got it, that would have waited.
	 */
	return wait->lock->woken != wait->waiter.thread ? wait->lock->woken : NULL;
}

/* The thread, with the stack in which it was blocked at `time_ns`, if it was. */
static struct lock_user found_at(const struct search *search, const struct traced_thread *thread,
				 uint64_t time_ns)
{
	if (!thread || thread->index >= search->count)
		return (struct lock_user){ thread };

	const struct last_wait *wait = &search->locks->last_waits.items[thread->index];

	return (struct lock_user){ thread, wait->woken_ns + MAX_DYING_NS >= time_ns
						   ? wait->waiter.stack
						   : NULL };
}

static bool add_link(struct search *search, struct deadlock *deadlock, struct node *node)
{
	const struct last_wait *wait = node->wait;

	node->is_explained = true;
	deadlock->ns =
		deadlock->links.count ? min_u64(deadlock->ns, stuck_ns(wait)) : stuck_ns(wait);
	return vec_push(&deadlock->links,
			(struct deadlock_link){ wait->waiter, wait->lock,
						found_at(search, node->awaits, wait->woken_ns),
						stuck_ns(wait) });
}

static struct deadlock *add_deadlock(struct search *search, enum deadlock_proof proof)
{
	if (!vec_push(search->out, (struct deadlock){ proof }))
		return NULL;
	return &search->out->items[search->out->count - 1];
}

static struct node *next_node(const struct search *search, const struct node *node)
{
	return node->awaits && node->awaits->index < search->count
		       ? &search->nodes[node->awaits->index]
		       : NULL;
}

static bool add_cycle(struct search *search, struct node *first)
{
	uint64_t from_ns = 0;
	uint64_t until_ns = UINT64_MAX;
	struct node *node = first;

	do {
		if (!node || !node->wait)
			return true;
		from_ns = max_u64(from_ns, node->wait->start_ns);
		until_ns = min_u64(until_ns, node->wait->woken_ns);
	} while ((node = next_node(search, node)) != first);
	if (less_or_zero(until_ns, from_ns) < LEAST_CYCLE_NS)
		return true;

	struct deadlock *deadlock = add_deadlock(search, DEADLOCK_CYCLE);

	do {
		if (!deadlock || !add_link(search, deadlock, node))
			return false;
	} while ((node = next_node(search, node)) != first);
	return true;
}

/* Each thread waits for one other at most, so a walk from each finds every cycle once. */
static bool find_cycles(struct search *search)
{
	for (uint32_t i = 0; i < search->count; i++) {
		struct node *node = &search->nodes[i];

		for (; node && node->wait && !node->visit; node = next_node(search, node))
			node->visit = i + 1;
		if (node && node->wait && node->visit == i + 1 && !add_cycle(search, node))
			return false;
	}
	return true;
}

static bool find_abandoned(struct search *search)
{
	for (struct node *node = search->nodes; node < search->nodes + search->count; node++) {
		const struct traced_thread *holder = node->awaits;

		if (!holder || !holder->has_exited || node->is_explained || !node->wait->lock ||
		    !node->wait->is_futex ||
		    max_u64(holder->end_ns, node->wait->start_ns) + LEAST_SUSPECT_NS >
			    node->wait->woken_ns)
			continue;

		struct deadlock *deadlock = add_deadlock(search, DEADLOCK_ABANDONED);

		if (!deadlock || !add_link(search, deadlock, node))
			return false;
	}
	return true;
}

static bool is_suspect(const struct node *node)
{
	const struct last_wait *wait = node->wait;

	return wait && wait->lock && wait->is_futex && !node->awaits &&
	       stuck_ns(wait) >= LEAST_SUSPECT_NS && wait->lock->released_ns <= wait->start_ns;
}

struct suspects {
	uint32_t count;
	uint32_t polling_monitors;
	uint64_t since_ns;
	const struct lock *lock; /* the first one's */
	bool has_several_locks;
	bool has_other_holder;
	size_t place; /* one more than that of their deadlock in the list */
};

static void add_suspect(struct suspects *suspects, const struct last_wait *wait)
{
	suspects->lock = suspects->count++ ? suspects->lock : wait->lock;
	suspects->since_ns = max_u64(suspects->since_ns, wait->start_ns);
	/* Of the threads that wait for one of HotSpot's monitors, only one uses timeouts. */
	suspects->polling_monitors +=
		wait->has_timed_out && starts_with(wait->lock->kind, "monitor");
	suspects->has_several_locks |=
		suspects->lock != wait->lock || suspects->polling_monitors > 1;
}

/* Whether it has frames of a language, and all of them are in that language's libraries. */
static bool is_all_library(const struct stack *stack)
{
	bool has_source = false;

	for (uint32_t i = 0; i < stack->count; i++) {
		if (stack->frames[i]->kind != CODE_INTERPRETED)
			continue;
		if (!frame_is_in_library(stack->frames[i]))
			return false;
		has_source = true;
	}
	return has_source;
}

/* A thread that was there all along, and runs, sleeps or does I/O, may simply be slow. */
static bool may_hold_lock(struct search *search, const struct traced_thread *thread,
			  uint64_t since_ns)
{
	const struct last_wait *wait = thread->index < search->count
					       ? &search->locks->last_waits.items[thread->index]
					       : NULL;

	if (thread->start_ns > since_ns + MAX_DYING_NS ||
	    thread->end_ns + MAX_DYING_NS < thread->process->end_ns)
		return false;
	if (!wait || !wait->waiter.thread)
		return true;

	enum place_role role =
		wait_places_find(&search->locks->finder.places, wait->waiter.stack).role;

	return role != PLACE_PARKED && !is_all_library(wait->waiter.stack) &&
	       (!wait->is_futex || role == PLACE_SLEEP ||
		wait->woken_ns + MAX_DYING_NS < thread->end_ns);
}

static bool find_suspects(struct search *search)
{
	const struct stream_totals *totals = correlator_totals(search->correlator);
	scoped(free) struct suspects *by_process =
		calloc(totals->processes + 1, sizeof(*by_process));

	if (!by_process)
		return false;
	for (struct node *node = search->nodes; node < search->nodes + search->count; node++)
		if (is_suspect(node))
			add_suspect(&by_process[node->wait->waiter.thread->process->index],
				    node->wait);
	for (uint32_t i = 0; i < totals->threads; i++) {
		const struct traced_thread *thread = correlator_thread(search->correlator, i);
		struct suspects *suspects = &by_process[thread->process->index];

		if (suspects->count && (i >= search->count || !is_suspect(&search->nodes[i])))
			suspects->has_other_holder |=
				may_hold_lock(search, thread, suspects->since_ns);
	}
	for (struct node *node = search->nodes; node < search->nodes + search->count; node++) {
		struct suspects *suspects =
			is_suspect(node) ? &by_process[node->wait->waiter.thread->process->index]
					 : NULL;

		/* Threads that all wait for one and the same lock do not wait for each other. */
		if (!suspects || suspects->count < 2 ||
		    (!suspects->has_several_locks &&
		     (suspects->lock->process || suspects->has_other_holder)))
			continue;
		if (!suspects->place && !add_deadlock(search, DEADLOCK_SUSPECTED))
			return false;
		suspects->place = suspects->place ?: search->out->count;
		if (!add_link(search, &search->out->items[suspects->place - 1], node))
			return false;
	}
	return true;
}

static bool search_all(struct search *search)
{
	if (!search->nodes || !index_threads(search))
		return false;
	for (struct node *node = search->nodes; node < search->nodes + search->count; node++) {
		const struct last_wait *wait = node->wait;

		node->awaits = wait ? awaited_by(search, wait) : NULL;
		if (node->awaits && wait->lock &&
		    !locks_blame(search->locks, wait->lock,
				 found_at(search, node->awaits, wait->woken_ns)))
			return false;
	}
	return find_cycles(search) && find_abandoned(search) && find_suspects(search);
}

bool deadlocks_find(struct locks *locks, const struct correlator *correlator, deadlock_list *out)
{
	if (!locks->finder.locks.values.count)
		return true;

	scoped(free) struct node *nodes = calloc(locks->last_waits.count + 1, sizeof(*nodes));
	struct search search = { locks, correlator, nodes, locks->last_waits.count, .out = out };
	bool ok = search_all(&search);

	map_deinit(&search.by_own_id, NULL);
	map_deinit(&search.by_tid, NULL);
	map_deinit(&search.newest_readers, NULL);
	return ok;
}

void deadlocks_deinit(deadlock_list *list)
{
	vec_for_each(deadlock, list)
		vec_deinit(&deadlock->links);
	vec_deinit(list);
}

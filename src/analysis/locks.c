#include "analysis/locks.h"

#include "base/numbers.h"

/* A thread that waits for the same lock again within this time has not had it meanwhile. */
#define MAX_RETRY_GAP_NS (20 * NS_PER_MS)
#define RELEASES_KEPT ((size_t)32)

enum party_role {
	PARTY_WAITER,
	PARTY_HOLDER,
	PARTY_THREAD
};

struct party_key {
	struct lock *lock;
	uint64_t who; /* a stack's source, or a thread */
	uint64_t role;
};

/* A hash of a stack's functions and lines: a compiler may make many copies of one call. */
static uint64_t source_of(struct locks *locks, const struct stack *stack)
{
	uint64_t unkept = 0;
	uint64_t *hash = vec_cover(&locks->sources, stack->index)
				 ? &locks->sources.items[stack->index]
				 : &unkept;

	if (*hash)
		return *hash;
	for (uint32_t i = 0; i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		*hash = hash_add(*hash, hash_bytes(frame->name, strlen(frame->name)));
		for (uint32_t k = 0; k < frame->location_count; k++)
			*hash = hash_add(*hash, frame->locations[k].line);
	}
	return *hash;
}

/* NULL when out of memory. */
static struct lock_party *find_party(struct locks *locks, struct lock *lock, enum party_role role,
				     struct lock_user user)
{
	bool is_by_stack = role != PARTY_THREAD && user.stack && user.stack->count;
	struct party_key key = {
		lock, is_by_stack ? source_of(locks, user.stack) : (uintptr_t)user.thread, role
	};
	bool is_new;

	locks->parties.value_size = sizeof(struct lock_party);

	struct lock_party *party = intern(&locks->parties, &key, sizeof(key), &is_new);

	if (!party)
		return NULL;
	party->has_other_threads |= !is_new && party->user.thread != user.thread;
	party->user = user;
	party->count++;
	if (role == PARTY_THREAD)
		lock->thread_count += is_new;
	else if (is_new && !vec_push(role == PARTY_WAITER ? &lock->waiters : &lock->holders, party))
		return NULL;
	return party;
}

static void blame(struct lock *lock, struct lock_party *holder, uint64_t ns)
{
	ns = min_u64(ns, lock->unreleased_ns);
	lock->unreleased_ns -= ns;
	*(holder ? &holder->ns : &lock->outside_ns) += ns;
}

bool locks_blame(struct locks *locks, struct lock *lock, struct lock_user holder)
{
	if (!lock->unreleased_ns)
		return true;

	struct lock_party *party = find_party(locks, lock, PARTY_HOLDER, holder);

	if (party)
		blame(lock, party, UINT64_MAX);
	return party;
}

/* Whether the wait ended because the lock was let go, and not by a timeout or a signal. */
static bool is_release(struct locks *locks, const struct wait *wait, enum lock_call kind,
		       const struct lock *lock)
{
	const struct waker *waker = &wait->waker;
	enum lock_call by = waker->is_in_call ? lock_call_of(&locks->finder.calls, waker->syscall)
					      : LOCK_CALL_NONE;

	if (kind == LOCK_CALL_FUTEX)
		return waker->thread && !waker->has_ended && by == LOCK_CALL_FUTEX;
	if (kind == LOCK_CALL_SLEEP)
		return false;
	if (waker->kind == WAKER_OUTSIDE)
		return !lock || !file_lock_holder(lock, wait).thread;
	/* PostgreSQL does hand its locks over by a signal, to a process that waits in epoll. */
	return waker->thread && (by != LOCK_CALL_SIGNAL || kind == LOCK_CALL_NONE);
}

/* A file's lock that goes with a close or an exit is better known by where it was taken. */
static struct lock_user releaser_of(const struct lock *lock, const struct waker *waker)
{
	for (size_t i = 0; i < ARRAY_SIZE(lock->takers); i++)
		if (lock->takers[i].thread &&
		    lock->takers[i].thread->process == waker->thread->process)
			return lock->takers[i];
	return (struct lock_user){ waker->thread, waker->stack };
}

/* Whoever releases a lock has held it since the last release, and so through any timeouts. */
static bool add_release(struct locks *locks, struct lock *lock, const struct wait *wait)
{
	struct release release = { max_u64(lock->released_ns, wait->woken_ns) };

	if (wait->waker.thread && !(release.holder = find_party(locks, lock, PARTY_HOLDER,
								releaser_of(lock, &wait->waker))))
		return false;
	blame(lock, release.holder, UINT64_MAX);
	lock->released_ns = release.time_ns;
	lock->woken = wait->thread;
	if (lock->releases.count == 2 * RELEASES_KEPT) {
		memcpy(lock->releases.items, lock->releases.items + RELEASES_KEPT,
		       RELEASES_KEPT * sizeof(release));
		lock->releases.count = RELEASES_KEPT;
	}
	return vec_push(&lock->releases, release);
}

/*
 * A lock may pass through several hands during one wait, so each holder gets the stretch up to its
 * release. If there were more than are kept, the last ones stand for all. Returns who had the most.
 */
static const struct lock_party *share_among_holders(struct lock *lock, const struct wait *wait)
{
	const struct release *releases = lock->releases.items;
	uint64_t until_ns = min_u64(wait->woken_ns, lock->released_ns);
	size_t first = lock->releases.count;
	const struct lock_party *longest = NULL;
	uint64_t longest_ns = 0;

	while (first && releases[first - 1].time_ns > wait->start_ns &&
	       lock->releases.count - first < RELEASES_KEPT - 1)
		first--;

	uint64_t from_ns = max_u64(wait->start_ns, first ? releases[first - 1].time_ns : 0);
	uint64_t covered_ns = less_or_zero(until_ns, from_ns);

	for (size_t i = first; i < lock->releases.count && from_ns < until_ns; i++) {
		uint64_t ns = min_u64(releases[i].time_ns, until_ns) - from_ns;

		blame(lock, releases[i].holder,
		      (unsigned __int128)ns * (until_ns - wait->start_ns) / covered_ns);
		if (ns >= longest_ns) {
			longest = releases[i].holder;
			longest_ns = ns;
		}
		from_ns += ns;
	}
	return longest;
}

static bool add_wait(struct locks *locks, const struct wait *wait, struct last_wait *last)
{
	struct lock *lock = last->lock;
	struct lock_party *waiter = find_party(locks, lock, PARTY_WAITER, last->waiter);
	uint64_t ns = wait->woken_ns - wait->start_ns;

	if (!waiter || !find_party(locks, lock, PARTY_THREAD, last->waiter) ||
	    (last->was_released && !add_release(locks, lock, wait)))
		return false;
	waiter->ns += ns;
	lock->wait_ns += ns;
	lock->waits++;
	lock->longest_ns = max_u64(lock->longest_ns, last->woken_ns - last->start_ns);
	lock->unreleased_ns += ns;

	const struct lock_party *longest = share_among_holders(lock, wait);

	if (longest)
		last->holder = longest->user;
	/* A signal that kills two processes makes the first to die release the other's lock. */
	if (last->was_released && wait->waker.thread && wait->waker.has_ended)
		last->owner = releaser_of(lock, &wait->waker);
	if (last->was_released || !(last->owner = file_lock_holder(lock, wait)).thread)
		return true;
	last->holder = last->owner;
	return locks_blame(locks, lock, last->owner);
}

const struct last_wait *locks_take_wait(struct locks *locks, const struct wait *wait)
{
	if (!vec_cover(&locks->last_waits, wait->thread->index))
		return NULL;

	struct last_wait *last = &locks->last_waits.items[wait->thread->index];
	struct lock *lock = lock_finder_find(&locks->finder, wait);
	enum lock_call kind = wait->is_in_call ? lock_call_of(&locks->finder.calls, wait->syscall)
					       : LOCK_CALL_NONE;
	bool is_futex = kind == LOCK_CALL_FUTEX;
	bool is_retry = lock && lock == last->lock && !last->was_released &&
			wait->start_ns - last->woken_ns < MAX_RETRY_GAP_NS;

	*last = (struct last_wait){
		.waiter = { wait->thread, wait->stack->user },
		.lock = lock,
		.fault = wait->is_major_fault ? wait->subject : NULL,
		.start_ns = is_retry ? last->start_ns : wait->start_ns,
		.woken_ns = wait->woken_ns,
		.was_released = is_release(locks, wait, kind, lock),
		.has_timed_out =
			wait->waker.kind == WAKER_TIMER || (is_retry && last->has_timed_out),
		.was_cut_short = wait->waker.kind == WAKER_OUTSIDE ||
				 (wait->waker.kind == WAKER_TIMER && kind != LOCK_CALL_SLEEP),
		.is_tick =
			wait->waker.kind == WAKER_TIMER && kind == LOCK_CALL_SLEEP &&
			wait_places_find(&locks->finder.places, wait->stack).role == PLACE_PARKED,
		.is_futex = is_futex,
		.owner_id = lock ? wait->owner_id : 0,
		.own_id = wait->own_id ?: last->own_id,
	};
	if (!lock && is_futex && wait->call && futex_use_of(wait->call) == FUTEX_USE_JOIN)
		last->owner_id = wait->call->args[2];
	if (locks->finder.is_out_of_memory || (lock && !add_wait(locks, wait, last)))
		return NULL;
	return last;
}

static int compare_parties(const void *left, const void *right)
{
	const struct lock_party *a = *(const struct lock_party *const *)left;
	const struct lock_party *b = *(const struct lock_party *const *)right;

	return compare_u64(b->ns, a->ns) ?: compare_u64(intern_index(a), intern_index(b));
}

static int compare_locks(const void *left, const void *right)
{
	const struct lock *a = *(const struct lock *const *)left;
	const struct lock *b = *(const struct lock *const *)right;

	return compare_u64(b->wait_ns, a->wait_ns) ?: compare_u64(intern_index(a), intern_index(b));
}

bool locks_finish(struct locks *locks)
{
	intern_for_each(struct lock, lock, &locks->finder.locks) {
		vec_sort(&lock->waiters, compare_parties);
		vec_sort(&lock->holders, compare_parties);
		if (lock->wait_ns && (!vec_push(&locks->sorted, lock) ||
				      !map_put(&locks->by_name, (uintptr_t)lock->name, lock)))
			return false;
	}
	vec_sort(&locks->sorted, compare_locks);
	return !locks->finder.is_out_of_memory;
}

const struct lock *locks_find(const struct locks *locks, const char *name)
{
	const void *kept = intern_find(&locks->finder.names, name, strlen(name));

	return kept ? map_get(&locks->by_name, (uintptr_t)intern_key(kept)) : NULL;
}

void locks_deinit(struct locks *locks)
{
	map_deinit(&locks->by_name, NULL);
	lock_finder_deinit(&locks->finder);
	vec_deinit(&locks->last_waits);
	intern_deinit(&locks->parties);
	vec_deinit(&locks->sources);
	vec_deinit(&locks->sorted);
}

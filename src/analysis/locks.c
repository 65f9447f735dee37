#include "analysis/locks.h"

#include "base/numbers.h"

/* A thread that waits for the same lock again within this time has not had it meanwhile. */
#define MAX_RETRY_GAP_NS (20 * NS_PER_MS)

enum party_role {
	PARTY_WAITER,
	PARTY_HOLDER,
	PARTY_THREAD
};

struct party_key {
	struct lock *lock;
	const void *who; /* a stack, or a thread */
	uint64_t role;
};

static bool add_party(struct locks *locks, struct lock *lock, enum party_role role,
		      struct lock_user user, uint64_t ns)
{
	bool is_by_stack = role != PARTY_THREAD && user.stack && user.stack->count;
	struct party_key key = { lock, is_by_stack ? (const void *)user.stack : user.thread, role };
	bool is_new;

	locks->parties.value_size = sizeof(struct lock_party);

	struct lock_party *party = intern(&locks->parties, &key, sizeof(key), &is_new);

	if (!party)
		return false;
	party->user = user;
	party->ns += ns;
	party->count++;
	if (role == PARTY_THREAD)
		lock->thread_count += is_new;
	else if (is_new)
		return vec_push(role == PARTY_WAITER ? &lock->waiters : &lock->holders, party);
	return true;
}

bool locks_blame(struct locks *locks, struct lock *lock, struct lock_user holder)
{
	uint64_t ns = lock->unreleased_ns;

	lock->unreleased_ns = 0;
	return !ns || add_party(locks, lock, PARTY_HOLDER, holder, ns);
}

/* Whether the wait ended because the lock was let go, and not by a timeout or a signal. */
static bool is_release(struct locks *locks, const struct wait *wait, bool is_futex)
{
	const struct waker *waker = &wait->waker;

	/* A fatal signal comes from another call, or from the exit of the process. */
	if (waker->kind == WAKER_THREAD && is_futex)
		return !waker->has_ended && waker->is_in_call &&
		       lock_call_of(&locks->finder.calls, waker->syscall) == LOCK_CALL_FUTEX;
	if (waker->kind == WAKER_OUTSIDE && is_futex)
		return false;
	return waker->kind == WAKER_THREAD || waker->kind == WAKER_OUTSIDE;
}

/* A file's lock that goes with a close or an exit is better known by where it was taken. */
static struct lock_user releaser_of(struct locks *locks, const struct lock *lock,
				    const struct waker *waker)
{
	for (size_t i = 0; i < ARRAY_SIZE(lock->takers); i++)
		if (lock->takers[i].thread &&
		    lock->takers[i].thread->process == waker->thread->process)
			return lock->takers[i];
	return (struct lock_user){ waker->thread, waker->stack };
}

static bool add_wait(struct locks *locks, const struct wait *wait, struct last_wait *last)
{
	struct lock *lock = last->lock;
	uint64_t ns = wait->woken_ns - wait->start_ns;

	lock->wait_ns += ns;
	lock->waits++;
	lock->longest_ns = max_u64(lock->longest_ns, last->woken_ns - last->start_ns);
	lock->unreleased_ns += ns;
	if (!add_party(locks, lock, PARTY_WAITER, last->waiter, ns) ||
	    !add_party(locks, lock, PARTY_THREAD, last->waiter, ns))
		return false;
	if (last->was_released) {
		lock->released_ns = max_u64(lock->released_ns, wait->woken_ns);
		lock->woken = wait->thread;
	}
	if (last->was_released && wait->waker.thread) {
		last->holder = releaser_of(locks, lock, &wait->waker);
	} else if (last->was_released) {
		lock->outside_ns += lock->unreleased_ns;
		lock->unreleased_ns = 0;
	} else {
		last->holder = file_lock_holder(lock, wait->thread);
	}
	return !last->holder.thread || locks_blame(locks, lock, last->holder);
}

const struct last_wait *locks_take_wait(struct locks *locks, const struct wait *wait)
{
	if (!vec_cover(&locks->last_waits, wait->thread->index))
		return NULL;

	struct last_wait *last = &locks->last_waits.items[wait->thread->index];
	struct lock *lock = lock_finder_find(&locks->finder, wait);
	bool is_futex = wait->is_in_call &&
			lock_call_of(&locks->finder.calls, wait->syscall) == LOCK_CALL_FUTEX;
	bool is_retry = lock && lock == last->lock && !last->was_released &&
			wait->start_ns - last->woken_ns < MAX_RETRY_GAP_NS;

	*last = (struct last_wait){
		.waiter = { wait->thread, wait->stack->user },
		.lock = lock,
		.fault = wait->is_major_fault ? wait->subject : NULL,
		.start_ns = is_retry ? last->start_ns : wait->start_ns,
		.woken_ns = wait->woken_ns,
		.was_released = is_release(locks, wait, is_futex),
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
		if (lock->wait_ns && !vec_push(&locks->sorted, lock))
			return false;
	}
	vec_sort(&locks->sorted, compare_locks);
	return !locks->finder.is_out_of_memory;
}

void locks_deinit(struct locks *locks)
{
	lock_finder_deinit(&locks->finder);
	vec_deinit(&locks->last_waits);
	intern_deinit(&locks->parties);
	vec_deinit(&locks->sorted);
}

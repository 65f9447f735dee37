#include "analysis/lock_finder.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdio.h>

#include "analysis/call_traits.h"
#include "base/numbers.h"
#include "base/text.h"

/* Beyond this many, locks without a name count as one for each kind. */
#define MAX_LOCKS (64 * KIB)
#define MAX_EVIDENCE (256 * KIB)
/* A thread that sleeps within this many calls of being refused a lock is waiting to try again. */
#define MAX_CALLS_BEFORE_PAUSE 8
#define GLIBC_RWLOCK_FUTEX_OFFSET 8

static const char FILE_LOCK[] = "file lock";

struct refusal {
	struct lock *lock;
	uint32_t calls_left;
};

struct lock_key {
	const struct traced_process *process;
	uint64_t address;
	const char *name; /* the finder's copy, unless there is an address */
};

/* `is_new` asks the caller for a name. NULL when out of memory. */
static struct lock *lock_at(struct lock_finder *finder, struct lock_key key, const char *kind,
			    bool *is_new)
{
	finder->locks.value_size = sizeof(struct lock);

	struct lock *lock = intern(&finder->locks, &key, sizeof(key), is_new);

	finder->is_out_of_memory |= !lock;
	if (lock && *is_new)
		*lock = (struct lock){ kind, key.name ?: kind, key.process, key.address };
	return lock;
}

static const char *keep_name(struct lock_finder *finder, const char *name)
{
	const char *copy = intern_string(&finder->names, name);

	finder->is_out_of_memory |= !copy;
	return copy ?: "";
}

static struct lock *named_lock(struct lock_finder *finder, const struct traced_process *process,
			       const char *kind, const char *name)
{
	bool is_new;

	return lock_at(finder, (struct lock_key){ process, 0, keep_name(finder, name) }, kind,
		       &is_new);
}

/* ---- Locks in memory ---- */

/* `subject` names the futex, which lies `inset` bytes into the lock. */
static const char *name_by_address(struct lock_finder *finder, const struct lock *lock,
				   const char *subject, uint64_t inset)
{
	const char *plus = strrchr(subject, '+');
	bool has_offset = plus && starts_with(plus, "+0x");
	uint64_t offset = less_or_zero(has_offset ? strtoull(plus + 1, NULL, 16) : 0, inset);
	int length = (int)(has_offset ? (size_t)(plus - subject) : strlen(subject));
	char name[PATH_MAX];

	if (!*subject)
		snprintf(name, sizeof(name), "%s at 0x%" PRIx64, lock->kind, lock->address);
	else if (offset)
		snprintf(name, sizeof(name), "%.*s+0x%" PRIx64, length, subject, offset);
	else
		snprintf(name, sizeof(name), "%.*s", length, subject);
	return keep_name(finder, name);
}

/* Futexes that are not private may be in memory that processes share. */
static const struct traced_process *futex_home(const struct wait *wait)
{
	return wait->call->args[1] & FUTEX_PRIVATE_FLAG ? wait->thread->process : NULL;
}

static struct lock *futex_lock(struct lock_finder *finder, const struct wait *wait,
			       struct wait_place place)
{
	uint64_t futex = wait->call->args[0];
	struct lock_key key = { futex_home(wait), futex };
	bool is_new;

	if (place.identity == LOCK_BY_WORD_PAIR) {
		key.address &= ~7ULL;
		if (wait->call->args[1] & FUTEX_CLOCK_REALTIME)
			key.address -= GLIBC_RWLOCK_FUTEX_OFFSET;
	}
	if (finder->locks.values.count >= MAX_LOCKS && !*wait->subject)
		return intern_find(&finder->locks, &key, sizeof(key))
			       ?: named_lock(finder, NULL, place.what, place.what);

	struct lock *lock = lock_at(finder, key, place.what, &is_new);

	if (lock && is_new)
		lock->name = name_by_address(finder, lock, wait->subject, futex - key.address);
	return lock;
}

static struct lock *lock_of_place(struct lock_finder *finder, const struct wait *wait,
				  struct wait_place place, bool has_futex)
{
	char name[PATH_MAX];

	if (place.identity == LOCK_IS_SINGLE)
		return named_lock(finder, wait->thread->process, place.what, place.what);
	if (place.identity == LOCK_BY_KIND)
		return named_lock(finder, NULL, place.what, place.what);
	if (place.identity != LOCK_BY_CALLER && has_futex) {
		struct lock *lock = futex_lock(finder, wait, place);

		/* An interpreter's lock is an object, whose address tells its user nothing. */
		if (lock && !lock->waits && place.is_semaphore && place.caller && !*wait->subject) {
			wait_place_name(place, name, sizeof(name));
			lock->name = keep_name(finder, name);
		}
		return lock;
	}
	wait_place_name(place, name, sizeof(name));
	return named_lock(finder, NULL, place.what, name);
}

/* Adds a fact to what has been seen. Returns whether it was there before. */
static bool witness(struct lock_finder *finder, const struct wait *wait, uint64_t fact)
{
	if (map_get(&finder->evidence, fact))
		return true;
	if (finder->evidence.count >= MAX_EVIDENCE)
		map_deinit(&finder->evidence, NULL);
	finder->is_out_of_memory |=
		!map_put(&finder->evidence, fact, (void *)wait->thread->process);
	return false;
}

/* Those who wait for a lock also release it, whereas a queue's producer never waits for it. */
static bool takes_turns(struct lock_finder *finder, const struct wait *wait, uint64_t semaphore)
{
	const struct traced_thread *waker = wait->waker.thread;

	witness(finder, wait, hash_add(semaphore, wait->thread->tid));
	if (waker && waker != wait->thread &&
	    map_get(&finder->evidence, hash_add(semaphore, waker->tid)))
		witness(finder, wait, semaphore);
	return map_get(&finder->evidence, semaphore);
}

/*
 * For code without names. A counter has the value of a contended lock only once, so it is a lock
 * that has it again after a release.
 */
static bool acts_as_lock(struct lock_finder *finder, const struct wait *wait, uint64_t futex)
{
	if (wait->waker.kind == WAKER_THREAD && wait->waker.is_in_call &&
	    lock_call_of(&finder->calls, wait->waker.syscall) == LOCK_CALL_FUTEX)
		return witness(finder, wait, futex);
	return map_get(&finder->evidence, futex);
}

/* What a futex's own state and use show, where the stack has not shown a lock. */
static struct wait_place judge_futex(struct lock_finder *finder, const struct wait *wait,
				     struct wait_place place)
{
	static const struct wait_place mutex = { PLACE_LOCK, "mutex", LOCK_BY_ADDRESS };
	static const struct wait_place rwlock = { PLACE_LOCK, "read-write lock",
						  LOCK_BY_WORD_PAIR };
	const struct traced_process *home = futex_home(wait);
	uint64_t futex = hash_add(hash_add(0, home ? home->pid : 0), wait->call->args[0]);
	enum futex_use use = futex_use_of(wait->call);

	if (place.role == PLACE_PARKED)
		return place;
	if (use == FUTEX_USE_MUTEX || (wait->owner_id && use == FUTEX_USE_LIKE_MUTEX))
		return mutex;
	if (place.is_semaphore && takes_turns(finder, wait, futex))
		place.role = PLACE_LOCK;
	if (place.role != PLACE_UNKNOWN)
		return place;
	if (wait->owner_id)
		return wait->call->args[2] & FUTEX_WAITERS ? mutex : rwlock;
	if (use == FUTEX_USE_LIKE_MUTEX && acts_as_lock(finder, wait, futex))
		return mutex;
	return use == FUTEX_USE_LIKE_RWLOCK && acts_as_lock(finder, wait, futex) ? rwlock : place;
}

static struct lock *semaphore_set(struct lock_finder *finder, const struct wait *wait)
{
	int id = (int)wait->call->args[0];
	char name[64];

	if (!takes_turns(finder, wait, hash_add(1, id)))
		return NULL;
	snprintf(name, sizeof(name), "semaphore set %d", id);
	return named_lock(finder, NULL, "semaphore", name);
}

/* ---- Locks on files ---- */

struct lock *lock_finder_add_file(struct lock_finder *finder, const char *path)
{
	finder->has_file_locks = true;
	return named_lock(finder, NULL, FILE_LOCK, path);
}

static struct lock *file_lock(struct lock_finder *finder, const struct call *call, bool creates)
{
	struct subject_buffer buffer;
	const char *path = call_target(call, &buffer);
	const void *name = intern_find(&finder->names, path, strlen(path));
	struct lock_key key = { .name = name ? intern_key(name) : NULL };
	struct lock *lock = name ? intern_find(&finder->locks, &key, sizeof(key)) : NULL;

	return lock || !creates ? lock : lock_finder_add_file(finder, *path ? path : FILE_LOCK);
}

static void forget_taker(struct lock *lock, const struct traced_process *process)
{
	if (lock->takers[1].thread && lock->takers[1].thread->process == process)
		lock->takers[1] = (struct lock_user){};
	if (lock->takers[0].thread && lock->takers[0].thread->process == process) {
		lock->takers[0] = lock->takers[1];
		lock->takers[1] = (struct lock_user){};
	}
}

struct lock_user file_lock_holder(const struct lock *lock, const struct wait *wait)
{
	for (size_t i = 0; i < ARRAY_SIZE(lock->takers); i++) {
		const struct traced_thread *taker = lock->takers[i].thread;

		if (taker && taker->process != wait->thread->process &&
		    (!taker->process->has_exited ||
		     taker->process->end_ns + MAX_DYING_NS > wait->woken_ns))
			return lock->takers[i];
	}
	return (struct lock_user){};
}

void lock_finder_follow(struct lock_finder *finder, const struct call *call)
{
	enum lock_call kind = lock_call_of(&finder->calls, call->syscall);
	uint32_t index = call->thread->index;
	struct lock *lock;

	if (index < finder->refusals.count && finder->refusals.items[index].calls_left)
		finder->refusals.items[index].calls_left =
			kind == LOCK_CALL_SLEEP ? 0 : finder->refusals.items[index].calls_left - 1;
	if (kind == LOCK_CALL_CLOSE && finder->has_file_locks &&
	    (lock = file_lock(finder, call, false)))
		forget_taker(lock, call->thread->process);

	enum file_lock_request request = file_lock_request_of(kind, call);
	uint32_t error = call_error(call);

	if (request == FILE_LOCK_NONE || call->ending != CALL_RETURNED ||
	    !(lock = file_lock(finder, call, finder->locks.values.count < MAX_LOCKS)))
		return;
	if (error == EAGAIN || error == EACCES) {
		if (vec_cover(&finder->refusals, index))
			finder->refusals.items[index] =
				(struct refusal){ lock, MAX_CALLS_BEFORE_PAUSE };
		else
			finder->is_out_of_memory = true;
	} else if (!call->ret) {
		forget_taker(lock, call->thread->process);
		if (request == FILE_LOCK_TAKE) {
			lock->takers[1] = lock->takers[0];
			lock->takers[0] = (struct lock_user){ call->thread, call->stack };
		}
	}
}

static struct lock *refused_lock(const struct lock_finder *finder, const struct wait *wait)
{
	uint32_t index = wait->thread->index;

	return index < finder->refusals.count && finder->refusals.items[index].calls_left
		       ? finder->refusals.items[index].lock
		       : NULL;
}

/* ---- Any wait ---- */

struct lock *lock_finder_find(struct lock_finder *finder, const struct wait *wait)
{
	const struct call *call = wait->call && !wait->call->lacks_entry ? wait->call : NULL;
	enum lock_call kind =
		wait->is_in_call ? lock_call_of(&finder->calls, wait->syscall) : LOCK_CALL_NONE;
	bool has_futex = call && kind == LOCK_CALL_FUTEX;

	/* Under a lock's functions a thread may also wait for a page, or for the kernel's locks. */
	if (wait->task_state != TASK_STATE_SLEEPING)
		return NULL;
	if (call && file_lock_request_of(kind, call) != FILE_LOCK_NONE)
		return file_lock(finder, call, true);
	if (kind == LOCK_CALL_SLEEP && refused_lock(finder, wait))
		return refused_lock(finder, wait);

	struct wait_place place = wait_place_of_variable(wait->subject);

	if (place.role == PLACE_UNKNOWN)
		place = wait_places_find(&finder->places, wait->stack);
	if (place.role != PLACE_LOCK && has_futex)
		place = judge_futex(finder, wait, place);
	if (place.role == PLACE_LOCK)
		return lock_of_place(finder, wait, place, has_futex);
	return call && kind == LOCK_CALL_SEMOP ? semaphore_set(finder, wait) : NULL;
}

void lock_finder_deinit(struct lock_finder *finder)
{
	intern_for_each(struct lock, lock, &finder->locks) {
		vec_deinit(&lock->waiters);
		vec_deinit(&lock->holders);
		vec_deinit(&lock->releases);
	}
	intern_deinit(&finder->locks);
	intern_deinit(&finder->names);
	vec_deinit(&finder->places);
	vec_deinit(&finder->refusals);
	map_deinit(&finder->evidence, NULL);
}

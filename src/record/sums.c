#include "record/sums.h"

#include "base/numbers.h"
#include "base/scoped.h"
#include "base/vec.h"
#include "record/plans.h"

_Static_assert(SUM_HISTOGRAM == SUM_BUCKETS, "one histogram");

#define NO_SLOT (-1)
/* Counted in flushes. A program that has found its slot has long finished by the second. */
#define IDLE_UNTIL_WITHDRAWN 30
#define IDLE_UNTIL_RETIRED 35

struct sum {
	struct sum *next; /* of the same process */
	uint64_t key;
	uint32_t pid;
	struct syscall_id syscall;
	struct known *stack;
	int32_t slot;
	uint32_t idle_flushes;
	struct sum_slot unsent; /* from single calls */
	struct sum_slot taken;	/* what the kernel's slot held at the last flush */
};

static __u64 *key_of_slot(struct sums *sums, int32_t slot)
{
	return &sums->shared->sum_keys[slot / SUM_WAYS][slot % SUM_WAYS];
}

/* With the set full, that sum's calls just go on arriving singly. */
static void take_slot(struct sums *sums, struct sum *sum)
{
	for (int32_t way = 0; way < SUM_WAYS && sum->slot == NO_SLOT; way++) {
		int32_t slot = sum->key % SUM_SETS * SUM_WAYS + way;

		if (sums->is_taken[slot])
			continue;
		sums->is_taken[slot] = true;
		sums->slots[slot] = (struct sum_slot){};
		sum->slot = slot;
	}
	if (sum->slot != NO_SLOT)
		__atomic_store_n(key_of_slot(sums, sum->slot), sum->key, __ATOMIC_RELEASE);
}

static void withdraw_slot(struct sums *sums, const struct sum *sum)
{
	if (sum->slot != NO_SLOT)
		__atomic_store_n(key_of_slot(sums, sum->slot), 0, __ATOMIC_RELEASE);
}

static void sum_destroy(void *value)
{
	struct sum *sum = value;

	known_release(sum->stack);
	free(sum);
}

void sums_deinit(struct sums *sums)
{
	map_deinit(&sums->by_key, sum_destroy);
	map_deinit(&sums->by_pid, NULL);
}

/* Stacks that the kernel could not finish have no id, and are told apart by their frames. */
static uint64_t key_of(const struct call_record *call, const struct known *stack)
{
	uint64_t id = stack->id & ID_IS_HASH
			      ? stack->id
			      : hash_add(hash_add(hash_bytes(stack->data, stack->bytes),
						  call->header.pid),
					 stack->state);

	return sum_key(id, call->header.number, call->header.flags & RECORD_COMPAT);
}

static struct sum *add_sum(struct sums *sums, uint64_t key, const struct call_record *call,
			   struct known *stack)
{
	struct sum *sum = calloc(1, sizeof(*sum));

	if (!sum || !map_put(&sums->by_key, key, sum)) {
		free(sum);
		return NULL;
	}
	sum->next = map_get(&sums->by_pid, call->header.pid);
	sum->key = key;
	sum->pid = call->header.pid;
	sum->syscall = record_syscall(&call->header);
	sum->slot = NO_SLOT;
	known_hold(&sum->stack, stack);
	return map_put(&sums->by_pid, sum->pid, sum) ? sum : NULL;
}

int sums_add(struct sums *sums, const struct call_record *call, struct known *stack,
	     struct cb_error *err)
{
	uint64_t key = key_of(call, stack);
	struct sum *sum = map_get(&sums->by_key, key);

	if (!sum && !(sum = add_sum(sums, key, call, stack)))
		return error_no_memory(err);
	if (stack->id & ID_IS_HASH)
		take_slot(sums, sum);
	sum->unsent.total_ns += call->duration_ns;
	sum->unsent.max_ns = max_u64(sum->unsent.max_ns, call->duration_ns);
	sum->unsent.errors += !!(call->header.flags & RECORD_FAILED);
	sum->unsent.histogram[sum_bucket(call->duration_ns)]++;
	return 0;
}

/* The kernel counts a call before its error, and its time before that; we read in reverse. */
static void collect_slot(struct sum *sum, struct sum_slot *slot)
{
	uint32_t errors = __atomic_load_n(&slot->errors, __ATOMIC_ACQUIRE);

	sum->unsent.errors += errors - sum->taken.errors;
	sum->taken.errors = errors;
	for (size_t i = 0; i < SUM_HISTOGRAM; i++) {
		uint32_t calls = __atomic_load_n(&slot->histogram[i], __ATOMIC_ACQUIRE);

		sum->unsent.histogram[i] += calls - sum->taken.histogram[i];
		sum->taken.histogram[i] = calls;
	}

	uint64_t total_ns = __atomic_load_n(&slot->total_ns, __ATOMIC_ACQUIRE);

	sum->unsent.total_ns += total_ns - sum->taken.total_ns;
	sum->taken.total_ns = total_ns;
	sum->unsent.max_ns = max_u64(sum->unsent.max_ns,
				     __atomic_exchange_n(&slot->max_ns, 0, __ATOMIC_ACQ_REL));
}

static int flush(struct sums *sums, struct sum *sum, uint64_t time_ns, struct cb_error *err)
{
	if (sum->slot != NO_SLOT)
		collect_slot(sum, &sums->slots[sum->slot]);

	struct sum_slot unsent = sum->unsent;
	struct event event = {
		.kind = EVENT_SUM,
		.pid = sum->pid,
		.tid = sum->pid,
		.time_ns = time_ns,
		.chain = known_chain(sum->stack),
		.sum = { sum->syscall, 0, unsent.errors, unsent.total_ns, unsent.max_ns,
			 unsent.histogram },
	};

	for (size_t i = 0; i < SUM_HISTOGRAM; i++)
		event.sum.calls += unsent.histogram[i];
	if (!event.sum.calls)
		return 0;
	sum->unsent = (struct sum_slot){};
	sum->idle_flushes = 0;
	return sink_write(&sums->sink, &event, err);
}

/* Retires the sums of a process that have been idle for so long. */
static void retire(struct sums *sums, uint32_t pid, uint32_t idle_flushes)
{
	struct sum *first = map_get(&sums->by_pid, pid);

	for (struct sum **link = &first, *sum; (sum = *link);) {
		if (sum->idle_flushes < idle_flushes) {
			link = &sum->next;
			continue;
		}
		*link = sum->next;
		withdraw_slot(sums, sum);
		if (sum->slot != NO_SLOT)
			sums->is_taken[sum->slot] = false;
		sum_destroy(map_remove(&sums->by_key, sum->key));
	}
	if (first)
		map_probe(&sums->by_pid, pid)->value = first;
	else
		map_remove(&sums->by_pid, pid);
}

int sums_flush_process(struct sums *sums, uint32_t pid, uint64_t time_ns, bool has_ended,
		       struct cb_error *err)
{
	for (struct sum *sum = map_get(&sums->by_pid, pid); sum; sum = sum->next)
		TRY(flush(sums, sum, time_ns, err));
	if (has_ended)
		retire(sums, pid, 0);
	return 0;
}

int sums_flush_all(struct sums *sums, uint64_t time_ns, struct cb_error *err)
{
	scoped(vec) VEC(uint32_t) pids = {};

	map_for_each(slot, &sums->by_pid) {
		for (struct sum *sum = slot->value; sum; sum = sum->next) {
			sum->idle_flushes++;
			TRY(flush(sums, sum, time_ns, err));
			if (sum->idle_flushes == IDLE_UNTIL_WITHDRAWN)
				withdraw_slot(sums, sum);
		}
		if (!vec_push(&pids, (uint32_t)slot->key))
			return error_no_memory(err);
	}
	vec_for_each(pid, &pids)
		retire(sums, *pid, IDLE_UNTIL_RETIRED);
	return 0;
}

#include "record/sums.h"

#include "base/numbers.h"
#include "record/plans.h"

_Static_assert(SUM_HISTOGRAM == SUM_BUCKETS, "one histogram");

#define NO_SLOT (-1)
/* Counted in flushes. A program that has found its slot has long finished by the second. */
#define IDLE_UNTIL_RETIRED 30
#define IDLE_UNTIL_FREED 3
/* At twice the slots, the sums without one are sent and forgotten. Each takes about 700 bytes. */
#define MAX_SUMS (2ULL * SUM_SETS * SUM_WAYS)

struct sum {
	struct sum *next; /* of the same process */
	uint64_t key;
	uint32_t pid;
	struct syscall_id syscall;
	struct definition *stack;
	int32_t slot;
	uint32_t idle_flushes;
	struct sum_slot unsent; /* from single calls */
	struct sum_slot taken;	/* what the kernel's slot held at the last flush */
};

struct process_sums {
	struct sum *active;   /* these are in `by_key` */
	struct sum *retiring; /* a program may still be adding to their slots */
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

static void sum_destroy(struct sums *sums, struct sum *sum)
{
	if (sum->slot != NO_SLOT)
		sums->is_taken[sum->slot] = false;
	definition_release(sum->stack);
	free(sum);
}

static void destroy_list(struct sums *sums, struct sum *first)
{
	for (struct sum *sum = first, *next; sum; sum = next) {
		next = sum->next;
		sum_destroy(sums, sum);
	}
}

void sums_deinit(struct sums *sums)
{
	map_for_each(slot, &sums->by_pid) {
		destroy_list(sums, ((struct process_sums *)slot->value)->active);
		destroy_list(sums, ((struct process_sums *)slot->value)->retiring);
	}
	map_deinit(&sums->by_key, NULL);
	map_deinit(&sums->by_pid, free);
}

/* Stacks that the kernel could not finish have no id, and are told apart by their frames. */
static uint64_t key_of(const struct call_record *call, const struct definition *stack)
{
	uint64_t id = stack->id & ID_IS_HASH
			      ? stack->id
			      : hash_add(hash_add(hash_bytes(stack->data, stack->bytes),
						  call->header.pid),
					 stack->state);

	return sum_key(id, call->header.number, call->header.flags & RECORD_COMPAT);
}

static struct sum *add_sum(struct sums *sums, uint64_t key, const struct call_record *call,
			   struct definition *stack)
{
	uint32_t pid = call->header.pid;
	struct process_sums *process = map_get_or_add(&sums->by_pid, pid, sizeof(*process));
	struct sum *sum = process ? map_add_zeroed(&sums->by_key, key, sizeof(*sum)) : NULL;

	if (!sum)
		return NULL;
	sum->next = process->active;
	process->active = sum;
	sum->key = key;
	sum->pid = pid;
	sum->syscall = record_syscall(&call->header);
	sum->slot = NO_SLOT;
	definition_hold(&sum->stack, stack);
	return sum;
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
		.chain = definition_chain(sum->stack),
		.sum = { sum->syscall, 0, unsent.errors, unsent.total_ns, unsent.max_ns,
			 unsent.histogram },
	};

	for (size_t i = 0; i < SUM_HISTOGRAM; i++)
		event.sum.calls += unsent.histogram[i];
	sum->idle_flushes = event.sum.calls ? 0 : sum->idle_flushes + 1;
	if (!event.sum.calls)
		return 0;
	sum->unsent = (struct sum_slot){};
	return sink_write(&sums->sink, &event, err);
}

/* A sum with a slot, which the kernel is told to stop using. */
static void retire(struct sums *sums, struct process_sums *process, struct sum *sum)
{
	__atomic_store_n(key_of_slot(sums, sum->slot), 0, __ATOMIC_RELEASE);
	sum->idle_flushes = 0;
	sum->next = process->retiring;
	process->retiring = sum;
}

/* Sends the active sums. Only those stay that have a slot and were idle for less than so long. */
static int flush_active(struct sums *sums, struct process_sums *process, uint32_t idle_flushes,
			uint64_t time_ns, struct cb_error *err)
{
	for (struct sum **link = &process->active, *sum; (sum = *link);) {
		TRY(flush(sums, sum, time_ns, err));
		if (sum->slot != NO_SLOT && sum->idle_flushes < idle_flushes) {
			link = &sum->next;
			continue;
		}
		*link = sum->next;
		map_remove(&sums->by_key, sum->key);
		if (sum->slot == NO_SLOT)
			sum_destroy(sums, sum);
		else
			retire(sums, process, sum);
	}
	return 0;
}

static int flush_retiring(struct sums *sums, struct process_sums *process, uint32_t idle_flushes,
			  uint64_t time_ns, struct cb_error *err)
{
	for (struct sum **link = &process->retiring, *sum; (sum = *link);) {
		TRY(flush(sums, sum, time_ns, err));
		if (sum->idle_flushes < idle_flushes) {
			link = &sum->next;
			continue;
		}
		*link = sum->next;
		sum_destroy(sums, sum);
	}
	return 0;
}

int sums_flush_process(struct sums *sums, uint32_t pid, uint64_t time_ns, bool has_ended,
		       struct cb_error *err)
{
	struct process_sums *process = map_get(&sums->by_pid, pid);

	if (!process)
		return 0;
	/* New code gives every stack a new id, so none of these sums has a future. */
	TRY(flush_active(sums, process, 0, time_ns, err));
	if (!has_ended)
		return 0;
	TRY(flush_retiring(sums, process, 0, time_ns, err));
	free(map_remove(&sums->by_pid, pid));
	return 0;
}

int sums_flush_all(struct sums *sums, uint64_t time_ns, struct cb_error *err)
{
	map_for_each(slot, &sums->by_pid) {
		TRY(flush_retiring(sums, slot->value, IDLE_UNTIL_FREED, time_ns, err));
		TRY(flush_active(sums, slot->value, IDLE_UNTIL_RETIRED, time_ns, err));
	}
	return 0;
}

int sums_add(struct sums *sums, const struct call_record *call, struct definition *stack,
	     struct cb_error *err)
{
	uint64_t key = key_of(call, stack);
	struct sum *sum = map_get(&sums->by_key, key);

	/* A stack that comes only once would waste a slot. */
	if (sum && stack->id & ID_IS_HASH)
		take_slot(sums, sum);
	if (!sum && !(sum = add_sum(sums, key, call, stack)))
		return error_no_memory(err);
	sum->unsent.total_ns += call->duration_ns;
	sum->unsent.max_ns = max_u64(sum->unsent.max_ns, call->duration_ns);
	sum->unsent.errors += !!(call->header.flags & RECORD_FAILED);
	sum->unsent.histogram[sum_bucket(call->duration_ns)]++;
	if (sums->by_key.count < MAX_SUMS)
		return 0;
	map_for_each(slot, &sums->by_pid)
		TRY(flush_active(sums, slot->value, UINT32_MAX, call->header.time_ns, err));
	return 0;
}

#include "analysis/profile.h"

#include "analysis/call_traits.h"
#include "base/numbers.h"
#include "base/scoped.h"

static const char NO_TARGET[] = "";
const char OTHER_TARGETS[] = "(other files)";

/*
 * A program may touch millions of files. Past the first limit a new one gets rows of its own only
 * for a call that is slow or fails, or once it proves busy. Past the second, none does.
 */
#define MAX_PLAIN_TARGETS 20000
#define MAX_TARGETS 100000
#define SLOW_CALL_NS NS_PER_MS
#define BUSY_TARGET_CALLS 32

uint64_t tally_weight(const struct tally *tally, enum weight weight)
{
	const uint64_t *ns = tally->ns;
	uint64_t wall_ns = 0;

	switch (weight) {
	case WEIGHT_CPU:
		return ns[STATE_USER] + ns[STATE_KERNEL] + tally->sampled_in_call_ns;
	case WEIGHT_BLOCKED:
		return ns[STATE_BLOCKED_IN_CALL] + ns[STATE_BLOCKED_OUTSIDE];
	case WEIGHT_CALLS:
		return tally->calls;
	default:
		for (int state = 0; state < THREAD_STATES; state++)
			wall_ns += ns[state];
		return wall_ns;
	}
}

uint64_t row_weight(const struct profile_row *row, enum weight weight)
{
	const uint64_t *ns = row->tally.ns;
	uint64_t idle_ns = row->key.is_idle ? ns[STATE_BLOCKED_IN_CALL] + ns[STATE_IN_CALL] : 0;

	if (weight == WEIGHT_BUSY)
		return tally_weight(&row->tally, WEIGHT_WALL) - idle_ns;
	return weight == WEIGHT_IDLE ? idle_ns : tally_weight(&row->tally, weight);
}

bool tally_merge(struct tally *into, const struct tally *from)
{
	for (int state = 0; state < THREAD_STATES; state++)
		into->ns[state] += from->ns[state];
	into->calls += from->calls;
	into->errors += from->errors;
	into->unfinished += from->unfinished;
	into->bytes_read += from->bytes_read;
	into->bytes_written += from->bytes_written;
	into->samples += from->samples;
	into->sample_periods += from->sample_periods;
	into->sampled_in_call_ns += from->sampled_in_call_ns;
	return latency_merge(&into->latency, &from->latency);
}

/* Targets that share a slot vote each other down, so only a frequent one gets far. */
static bool proves_busy(struct profile *profile, const char *target)
{
	uint64_t hash = hash_bytes(target, strlen(target));
	struct candidate *slot = &profile->candidates[hash % ARRAY_SIZE(profile->candidates)];

	if (!slot->votes)
		slot->hash = hash >> 32;
	slot->votes += slot->hash == hash >> 32 ? 1 : -1;
	if (slot->votes < BUSY_TARGET_CALLS)
		return false;
	slot->votes = 0;
	return true;
}

static bool has_room_for(struct profile *profile, const char *target, const struct call *call)
{
	size_t count = profile->targets.values.count;

	if (count < MAX_PLAIN_TARGETS || intern_find(&profile->targets, target, strlen(target)))
		return true;
	return count < MAX_TARGETS && (call_duration_ns(call) >= SLOW_CALL_NS || call_error(call) ||
				       proves_busy(profile, target));
}

static const char *intern_target(struct profile *profile, const struct call *call)
{
	struct subject_buffer buffer;
	const char *target = call_target(call, &buffer);

	if (!*target)
		return NO_TARGET;
	if (has_room_for(profile, target, call))
		return intern_string(&profile->targets, target);
	profile->has_other_targets = true;
	return OTHER_TARGETS;
}

/* `syscall` is NULL outside a call, and `call` unless there is a single one. */
static struct profile_row *find_row(struct profile *profile, const struct traced_thread *thread,
				    const struct stack *stack, const struct syscall_id *syscall,
				    const struct call *call)
{
	struct profile_key key = { .thread = profile->by_thread ? thread : NULL,
				   .comm = thread->comm,
				   .container = thread->process->container,
				   .stack = stack,
				   .target = NO_TARGET,
				   .is_in_call = syscall != NULL };
	bool is_new;

	if (syscall)
		key.syscall = *syscall;
	if (call) {
		key.target = intern_target(profile, call);
		key.error = call_error(call);
		if (!key.target)
			return NULL;
	}
	if (syscall)
		key.is_idle = call_is_idle(*syscall, stack, call, key.target);

	struct profile_row *row = intern(&profile->rows, &key, sizeof(key), &is_new);

	if (row && is_new)
		row->key = key;
	return profile->last_row = row;
}

static struct profile_row *row_of_call(struct profile *profile, const struct call *call)
{
	if (!profile->call_row)
		profile->call_row =
			find_row(profile, call->thread, call->stack, &call->syscall, call);
	return profile->last_row = profile->call_row;
}

static int on_charge(void *context, const struct charge *charge, struct cb_error *err)
{
	struct profile_row *row =
		charge->call ? row_of_call(context, charge->call)
			     : find_row(context, charge->thread, charge->stack,
					charge->is_in_call ? &charge->syscall : NULL, NULL);

	if (!row)
		return error_no_memory(err);
	row->tally.ns[charge->state] += charge->ns;
	return 0;
}

static int on_call_end(void *context, const struct call *call, struct cb_error *err)
{
	struct profile *profile = context;
	struct profile_row *row = row_of_call(profile, call);
	bool is_timed = call->ending != CALL_EXIT_LOST && !call->lacks_entry;

	profile->call_row = NULL;
	if (!row || (is_timed && !latency_add(&row->tally.latency, call_duration_ns(call))))
		return error_no_memory(err);
	row->tally.calls++;
	row->tally.errors += call_error(call) != 0;
	if (call->ending != CALL_RETURNED) {
		row->tally.unfinished += syscall_returns(call->syscall);
	} else if (call->ret > 0) {
		enum syscall_transfer transfer = syscall_transfer(call->syscall);

		row->tally.bytes_read += transfer == TRANSFER_READ ? call->ret : 0;
		row->tally.bytes_written += transfer == TRANSFER_WRITE ? call->ret : 0;
	}
	return 0;
}

static int on_sum(void *context, const struct call_sum *sum, struct cb_error *err)
{
	struct profile_row *row =
		find_row(context, sum->thread, sum->stack, &sum->sum.syscall, NULL);

	if (!row || !latency_add_sum(&row->tally.latency, &sum->sum))
		return error_no_memory(err);
	row->tally.calls += sum->sum.calls;
	row->tally.errors += sum->sum.errors;
	return 0;
}

static int on_occurrence(void *context, const struct occurrence *seen, struct cb_error *err)
{
	struct profile *profile = context;

	if (seen->reason != REASON_AUTO_SAMPLE)
		return 0;

	struct profile_row *row =
		seen->is_in_call
			? find_row(profile, seen->thread, seen->stack->user, &seen->syscall, NULL)
			: find_row(profile, seen->thread, seen->stack, NULL, NULL);

	if (!row)
		return error_no_memory(err);
	row->tally.samples++;
	row->tally.sample_periods += max_u64(seen->period, 1);
	if (seen->is_in_call && !profile->has_switches)
		row->tally.sampled_in_call_ns += seen->cpu_ns;
	return 0;
}

static int on_function(void *context, const struct function_span *span, struct cb_error *err)
{
	struct profile_row *row = find_row(context, span->thread, span->stack, NULL, NULL);

	if (!row || !latency_add(&row->tally.latency, span->end_ns - span->start_ns))
		return error_no_memory(err);
	row->tally.calls++;
	row->tally.unfinished += !span->is_finished;
	return 0;
}

struct consumer profile_consumer(struct profile *profile, const struct stream_info *info)
{
	profile->rows.value_size = sizeof(struct profile_row);
	profile->has_switches = info->has_switches;
	return (struct consumer){ .context = profile,
				  .call_end = on_call_end,
				  .sum = on_sum,
				  .occurrence = on_occurrence,
				  .charge = on_charge,
				  .function = on_function };
}

/* The programs at the two ends of a pipe. */
struct pipe_ends {
	const char *reader;
	const char *writer;
};

/*
 * A stage of a pipeline waits while the slowest one works. If both ends are in the recording,
 * that time is explained at the other end, and counting it here too would hide the answer.
 */
bool profile_finish(struct profile *profile)
{
	scoped(intern) struct intern pipes = { .value_size = sizeof(struct pipe_ends) };

	intern_for_each(struct profile_row, row, &profile->rows) {
		enum syscall_transfer transfer = syscall_transfer(row->key.syscall);

		if (strncmp(row->key.target, "pipe:", 5) != 0 || transfer == TRANSFER_NONE)
			continue;

		struct pipe_ends *ends = intern(&pipes, &row->key.target, sizeof(char *), NULL);

		if (!ends)
			return false;
		if (transfer == TRANSFER_READ)
			ends->reader = row->key.comm;
		else
			ends->writer = row->key.comm;
	}
	intern_for_each(struct profile_row, row, &profile->rows) {
		const struct pipe_ends *ends =
			intern_find(&pipes, &row->key.target, sizeof(char *));

		if (ends && ends->reader && ends->writer && ends->reader != ends->writer)
			row->key.is_idle = true;
	}
	return true;
}

void profile_deinit(struct profile *profile)
{
	intern_for_each(struct profile_row, row, &profile->rows)
		latency_deinit(&row->tally.latency);
	intern_deinit(&profile->rows);
	intern_deinit(&profile->targets);
}

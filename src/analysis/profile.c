#include "analysis/profile.h"

#include "analysis/call_traits.h"
#include "analysis/requests.h"
#include "base/numbers.h"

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

static const char *intern_target(struct profile *profile, const struct call *call,
				 const char *target)
{
	if (!*target)
		return NO_TARGET;
	if (has_room_for(profile, target, call))
		return intern_string(&profile->targets, target);
	profile->has_other_targets = true;
	return OTHER_TARGETS;
}

/* `syscall` is NULL outside a call. */
static struct profile_key key_of(const struct profile *profile, const struct traced_thread *thread,
				 const struct stack *stack, const struct syscall_id *syscall)
{
	return (struct profile_key){ .thread = profile->by_thread ? thread : NULL,
				     .comm = thread->comm,
				     .container = thread->process->container,
				     .stack = stack,
				     .target = NO_TARGET,
				     .syscall = syscall ? *syscall : (struct syscall_id){},
				     .is_in_call = syscall != NULL,
				     .reason.kind = syscall ? CAUSE_CALL : CAUSE_CODE };
}

/* `work` is NULL for a row that takes no time. `row` is NULL when out of memory. */
static struct profile_row *use_row(struct profile *profile, struct profile_row *row,
				   const struct thread_work *work)
{
	if (row && work)
		row->process = work->process;
	if (row && work && row->key.reason.by_name) {
		row->by_pid = work->by.pid;
		row->by_tid = work->by.tid;
	}
	return profile->last_row = row;
}

static struct profile_row *find_row(struct profile *profile, const struct profile_key *key,
				    const struct thread_work *work)
{
	return use_row(profile, key->target ? rows_find(&profile->rows, key) : NULL, work);
}

static struct profile_row *find_call_row(struct profile *profile, struct thread_work *work,
					 const struct call *call)
{
	struct profile_key key = key_of(profile, call->thread, call->stack, &call->syscall);
	struct subject_buffer buffer;
	const char *target = call_target(call, &buffer);
	struct profile_row **recent =
		&profile->recent_rows[call->stack->index % ARRAY_SIZE(profile->recent_rows)];

	key.target = *recent && !strcmp(target, (*recent)->key.target)
			     ? (*recent)->key.target
			     : intern_target(profile, call, target);
	key.error = call_error(call);
	key.reason = purposes_of_call(&profile->purposes, work, call, target);
	if (!*recent || memcmp(&key, &(*recent)->key, sizeof(key)) != 0)
		*recent = key.target ? rows_find(&profile->rows, &key) : NULL;
	return use_row(profile, *recent, work);
}

/* A call is judged once, for its charges and its end. */
static struct profile_row *row_of_call(struct profile *profile, struct thread_work *work,
				       const struct call *call)
{
	if (!profile->call_row)
		profile->call_row = find_call_row(profile, work, call);
	return profile->last_row = profile->call_row;
}

static struct profile_row *row_of_charge(struct profile *profile, struct thread_work *work,
					 const struct charge *charge)
{
	if (charge->call && !charge->is_throttled)
		return row_of_call(profile, work, charge->call);

	struct profile_key key = key_of(profile, charge->thread, charge->stack,
					charge->is_in_call ? &charge->syscall : NULL);

	key.reason = purposes_of_charge(&profile->purposes, work, charge, key.target);
	return find_row(profile, &key, work);
}

static int on_charge(void *context, const struct charge *charge, struct cb_error *err)
{
	struct profile *profile = context;
	struct thread_work *work = purposes_thread(&profile->purposes, charge->thread);
	struct profile_row *row = work ? row_of_charge(profile, work, charge) : NULL;

	if (!row)
		return error_no_memory(err);
	row->tally.ns[charge->state] += charge->ns;
	connections_note_step(&profile->purposes.connections, work, row, charge);
	return 0;
}

static int on_call_start(void *context, const struct call *call, struct cb_error *err)
{
	struct profile *profile = context;
	struct thread_work *work = purposes_thread(&profile->purposes, call->thread);

	if (!work)
		return error_no_memory(err);
	purposes_call_starts(&profile->purposes, work, call);
	return 0;
}

static int on_wait(void *context, const struct wait *wait, struct cb_error *err)
{
	struct profile *profile = context;
	struct thread_work *work = purposes_thread(&profile->purposes, wait->thread);

	if (!work)
		return error_no_memory(err);
	profile->queued_ns[wait->follows_recorded] +=
		less_or_zero(wait->end_ns, wait->woken_ns + wait->throttled_ns);
	purposes_waited(&profile->purposes, work, wait);
	return 0;
}

static int on_park(void *context, const struct park *park, struct cb_error *err)
{
	struct profile *profile = context;
	struct thread_work *work = purposes_thread(&profile->purposes, park->thread);

	if (!work)
		return error_no_memory(err);
	purposes_parked(&profile->purposes, work, park);
	return 0;
}

static int on_thread_end(void *context, const struct traced_thread *thread, struct cb_error *err)
{
	purposes_thread_ends(&((struct profile *)context)->purposes, thread);
	return 0;
}

static int on_process_end(void *context, const struct traced_process *process, struct cb_error *err)
{
	purposes_process_ends(&((struct profile *)context)->purposes, process);
	return 0;
}

/* The second descriptor of a copy gets a row for its bytes alone. */
static bool count_bytes(struct profile *profile, struct profile_row *row, const struct call *call)
{
	struct call_text parts = call_parts(call);
	struct transfer sides[2];
	size_t count = call_transfers(&parts, sides);

	for (size_t i = 0; i < count; i++) {
		if (i) {
			struct profile_key key =
				key_of(profile, call->thread, call->stack, &call->syscall);

			key.target = intern_target(profile, call, sides[i].name ?: "");
			if (!key.target || !(row = rows_find(&profile->rows, &key)))
				return false;
		}
		*(sides[i].direction == TRANSFER_READ ? &row->tally.bytes_read
						      : &row->tally.bytes_written) +=
			sides[i].bytes;
	}
	return true;
}

static int on_call_end(void *context, const struct call *call, struct cb_error *err)
{
	struct profile *profile = context;
	struct thread_work *work = purposes_thread(&profile->purposes, call->thread);
	struct profile_row *row = work ? row_of_call(profile, work, call) : NULL;
	bool is_counted = !(call->flags & ENTER_SAMPLED);
	bool is_timed = is_counted && call->ending != CALL_EXIT_LOST && !call->lacks_entry;

	profile->call_row = NULL;
	if (!row || (is_timed && !latency_add(&row->tally.latency, call_duration_ns(call))))
		return error_no_memory(err);
	if (!is_counted) {
		row->tally.latency.total_ns += call_duration_ns(call);
		return 0;
	}
	row->tally.calls++;
	row->tally.errors += row->key.error != 0;
	row->last_failure_ns = row->key.error ? call->end_ns : 0;
	if (call->ending != CALL_RETURNED) {
		row->tally.unfinished += syscall_returns(call->syscall);
	} else if (!count_bytes(profile, row, call)) {
		return error_no_memory(err);
	}
	return 0;
}

static int on_operation(void *context, const struct operation *operation, struct cb_error *err)
{
	struct profile *profile = context;
	const struct operation_event *event = &operation->event;
	struct profile_key key = key_of(profile, operation->thread, operation->stack, NULL);
	uint64_t duration_ns = operation_duration_ns(event, operation->end_ns);
	/* Its target competes for a place as that of a call of this length would. */
	struct call as_call = { .end_ns = duration_ns };

	key.operation = operation_key(event->id);
	key.target = intern_target(profile, &as_call, operation_subject(event) ?: "");
	key.error = operation_error(event->id, event->result);

	struct profile_row *row = key.target ? rows_find(&profile->operations, &key) : NULL;

	if (!row || (operation_is_timed(event) && !latency_add(&row->tally.latency, duration_ns)))
		return error_no_memory(err);
	row->tally.calls++;
	row->tally.errors += key.error != 0;
	row->tally.unfinished += event->ending == OPERATION_UNFINISHED;
	row->tally.bytes_read += operation_bytes(event, OPERATION_READS);
	row->tally.bytes_written += operation_bytes(event, OPERATION_WRITES);
	return 0;
}

static int on_sum(void *context, const struct call_sum *sum, struct cb_error *err)
{
	struct profile *profile = context;
	struct charge charge = { sum->thread,
				 sum->stack,
				 STATE_IN_CALL,
				 sum->sum.total_ns,
				 sum->time_ns,
				 .is_in_call = true,
				 .syscall = sum->sum.syscall };
	struct thread_work *work = purposes_thread(&profile->purposes, sum->thread);
	struct profile_row *row = work ? row_of_charge(profile, work, &charge) : NULL;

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

	struct profile_key key =
		seen->is_in_call ? key_of(profile, seen->thread, seen->stack->user, &seen->syscall)
				 : key_of(profile, seen->thread, seen->stack, NULL);
	struct profile_row *row = find_row(profile, &key, NULL);

	if (!row)
		return error_no_memory(err);
	row->tally.samples++;
	row->tally.sample_periods += max_u64(seen->period, 1);
	if (seen->is_in_call && !profile->purposes.has_switches)
		row->tally.sampled_in_call_ns += seen->cpu_ns;
	return 0;
}

static int on_function(void *context, const struct function_span *span, struct cb_error *err)
{
	struct profile_key key = key_of(context, span->thread, span->stack, NULL);
	struct profile_row *row = find_row(context, &key, NULL);

	if (!row || !latency_add(&row->tally.latency, span->end_ns - span->start_ns))
		return error_no_memory(err);
	row->tally.calls++;
	row->tally.unfinished += !span->is_finished;
	return 0;
}

struct consumer profile_consumer(struct profile *profile, const struct stream_info *info)
{
	purposes_init(&profile->purposes, info, profile->is_filtered);
	return (struct consumer){ .context = profile,
				  .thread_end = on_thread_end,
				  .process_end = on_process_end,
				  .call_start = on_call_start,
				  .call_end = on_call_end,
				  .operation = on_operation,
				  .sum = on_sum,
				  .occurrence = on_occurrence,
				  .wait = on_wait,
				  .park = on_park,
				  .charge = on_charge,
				  .function = on_function };
}

bool profile_finish(struct profile *profile)
{
	purposes_settle(&profile->purposes, &profile->rows);
	return !profile->purposes.is_out_of_memory &&
	       !profile->purposes.connections.is_out_of_memory;
}

void profile_deinit(struct profile *profile)
{
	purposes_deinit(&profile->purposes);
	rows_deinit(&profile->rows);
	rows_deinit(&profile->operations);
	intern_deinit(&profile->targets);
}

#include "analysis/path_shares.h"

#include "base/scoped.h"
#include "base/sorted.h"

#define PERIOD_NS (50 * NS_PER_MS)

enum {
	RUNNING_TIME,
	RUNNABLE_TIME,
	TIMES
};

struct logged_wait {
	uint64_t end_ns;
	uint64_t path_ns;
	struct profile_row *row;
};

struct period {
	uint64_t end_ns;
	uint64_t path_ns[TIMES];
	size_t first_entry;
};

/* What a thread did with one row within one period. */
struct entry {
	struct profile_row *row;
	uint64_t ns[TIMES];
	uint64_t calls;
};

struct thread_log {
	const struct traced_thread *thread;
	VEC(struct logged_wait) waits;
	VEC(struct period) periods;
	VEC(struct entry) entries;
	uint64_t period_start_ns;
};

static struct entry *find_entry(struct thread_log *log, struct profile_row *row, uint64_t time_ns)
{
	struct period *period =
		log->periods.count ? &log->periods.items[log->periods.count - 1] : NULL;

	if (!period || period->end_ns > log->period_start_ns + PERIOD_NS) {
		log->period_start_ns = period ? period->end_ns : time_ns;
		if (!vec_push(&log->periods, (struct period){ log->period_start_ns,
							      .first_entry = log->entries.count }))
			return NULL;
		period = &log->periods.items[log->periods.count - 1];
	}
	period->end_ns = max_u64(period->end_ns, time_ns);
	/* Threads share the hint, so a row may get several entries. That does no harm. */
	if (row->path_hint < period->first_entry || row->path_hint >= log->entries.count ||
	    log->entries.items[row->path_hint].row != row) {
		row->path_hint = log->entries.count;
		if (!vec_push(&log->entries, (struct entry){ row }))
			return NULL;
	}
	return &log->entries.items[row->path_hint];
}

static int on_charge(void *context, const struct charge *charge, struct cb_error *err)
{
	struct path_shares *path = context;
	struct profile_row *row = path->profile->last_row;

	if (!vec_cover(&path->threads, charge->thread->index))
		return error_no_memory(err);

	struct thread_log *log = &path->threads.items[charge->thread->index];

	log->thread = charge->thread;
	if (charge->state == STATE_BLOCKED_IN_CALL || charge->state == STATE_BLOCKED_OUTSIDE)
		return vec_push(&log->waits, (struct logged_wait){ charge->time_ns, .row = row })
			       ? 0
			       : error_no_memory(err);

	struct entry *entry = find_entry(log, row, charge->time_ns);

	if (!entry)
		return error_no_memory(err);
	entry->ns[charge->state == STATE_RUNNABLE ? RUNNABLE_TIME : RUNNING_TIME] += charge->ns;
	entry->calls += charge->call && charge->state == STATE_KERNEL && !charge->call->blocked_ns;
	return 0;
}

struct consumer path_shares_consumer(struct path_shares *path, struct profile *profile)
{
	path->profile = profile;
	path->shares.value_size = sizeof(struct path_share);
	return (struct consumer){ path, .charge = on_charge };
}

/* The index of the first item that ends at or after a time, or else of the last. */
#define find_end(vec, time_ns) \
	count_up_to_in((vec)->items, (vec)->count - 1, end_ns, less_or_zero(time_ns, 1))

void path_shares_add(struct path_shares *path, const struct path_step *step)
{
	uint64_t from_ns = step->from_ns;
	uint64_t until_ns = step->until_ns;

	if (step->thread_index >= path->threads.count || until_ns <= from_ns)
		return;

	struct thread_log *log = &path->threads.items[step->thread_index];

	if (step->state == PATH_BLOCKED && log->waits.count)
		log->waits.items[find_end(&log->waits, until_ns)].path_ns += until_ns - from_ns;
	if (step->state == PATH_BLOCKED || !log->periods.count)
		return;
	for (size_t i = find_end(&log->periods, from_ns); from_ns < until_ns; i++) {
		struct period *period = &log->periods.items[i];
		uint64_t end_ns =
			i + 1 == log->periods.count ? until_ns : min_u64(period->end_ns, until_ns);

		period->path_ns[step->state == PATH_RUNNABLE ? RUNNABLE_TIME : RUNNING_TIME] +=
			end_ns - from_ns;
		from_ns = end_ns;
	}
}

static bool add_share(struct path_shares *path, const struct thread_log *log,
		      const struct profile_row *row, enum thread_state state, uint64_t ns,
		      uint64_t count)
{
	const struct profile_row *exchange = row->key.reason.exchange;
	struct path_share_key key = { row, log->thread->process, row_cause_kind(row, state) };

	if (!ns)
		return true;
	/* A wait for a peer goes to the stack that sent to it. */
	if (exchange && key.kind == exchange->key.reason.kind)
		key = (struct path_share_key){ exchange, NULL, key.kind };

	struct path_share *share = intern(&path->shares, &key, sizeof(key), NULL);

	if (share)
		*share = (struct path_share){ key, share->ns + ns,
					      key.process ? share->count + count
							  : key.row->tally.calls };
	return share;
}

/* A period without such time hands its share to the next: a sample charges what went before it. */
static bool share_periods(struct path_shares *path, const struct thread_log *log, int time)
{
	uint64_t path_ns = 0;

	for (size_t i = 0; i < log->periods.count; i++) {
		const struct entry *first = log->entries.items + log->periods.items[i].first_entry;
		const struct entry *end =
			log->entries.items + (i + 1 < log->periods.count
						      ? log->periods.items[i + 1].first_entry
						      : log->entries.count);
		uint64_t whole_ns = 0;

		path_ns += log->periods.items[i].path_ns[time];
		for (const struct entry *entry = first; entry < end; entry++)
			whole_ns += entry->ns[time];

		uint64_t shared_ns =
			i + 1 < log->periods.count ? min_u64(path_ns, whole_ns) : path_ns;
		double part = whole_ns ? (double)shared_ns / (double)whole_ns : 0;

		path_ns -= shared_ns;
		for (const struct entry *entry = first; entry < end && shared_ns; entry++) {
			enum thread_state state = time == RUNNABLE_TIME	       ? STATE_RUNNABLE
						  : entry->row->key.is_in_call ? STATE_KERNEL
									       : STATE_USER;

			if (!add_share(path, log, entry->row, state,
				       (uint64_t)(part * (double)entry->ns[time]),
				       time == RUNNING_TIME ? entry->calls : 0))
				return false;
		}
	}
	return true;
}

/* A server's wait for a client is on the path to its exit, and is idle all the same. */
static bool is_server_idling(const struct profile_row *row)
{
	return row->purpose != PURPOSE_CAUSE && row->process && row->process->is_server &&
	       (row->process->has_requests || row->process->waits_for_input);
}

bool path_shares_finish(struct path_shares *path)
{
	scoped(vec) VEC(uint64_t) path_ns = {}; /* by row */

	if (!vec_cover(&path_ns, path->profile->rows.values.count))
		return false;
	vec_for_each(log, &path->threads) {
		vec_for_each(wait, &log->waits) {
			if (is_server_idling(wait->row)) {
				path->idle_ns += wait->path_ns;
				continue;
			}
			path_ns.items[intern_index(wait->row)] += wait->path_ns;
			if (!add_share(path, log, wait->row, STATE_BLOCKED_IN_CALL, wait->path_ns,
				       1))
				return false;
		}
		if (!share_periods(path, log, RUNNING_TIME) ||
		    !share_periods(path, log, RUNNABLE_TIME))
			return false;
	}
	intern_for_each(struct profile_row, row, &path->profile->rows) {
		uint64_t ns = path_ns.items[intern_index(row)];
		/* A goroutine may move to a thread that had been idle, and take the path there. */
		bool is_spare_thread = row->process && row->process->has_goroutines &&
				       row->process->busy_ns + row->process->parked_ns > ns / 2;

		if (ns > row_blocked_ns(row) / 2 && !is_spare_thread)
			row->purpose = PURPOSE_CAUSE;
	}
	return true;
}

void path_shares_deinit(struct path_shares *path)
{
	vec_for_each(log, &path->threads) {
		vec_deinit(&log->waits);
		vec_deinit(&log->periods);
		vec_deinit(&log->entries);
	}
	vec_deinit(&path->threads);
	intern_deinit(&path->shares);
}

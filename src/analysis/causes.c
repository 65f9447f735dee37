#include "analysis/causes.h"

#include "analysis/frames.h"
#include "analysis/operations.h"

/* Below this part of its kind's time, a file, peer or lock has no row of its own. */
#define MINOR_DIVISOR 20
/* A scope whose work took less than this part of the recording's length is idle. */
#define IDLE_DIVISOR 30
/* Code that asked for less than this part of a cause is not named for it. */
#define ORIGIN_DIVISOR 5

static const char SEVERAL[] = "";

struct ranking {
	struct report *report;
	enum cause_basis basis;
	struct parts parts[RANKS];
	struct intern on_path; /* struct path_times, by row */
};

static void cleanup_ranking(struct ranking *ranking)
{
	for (int rank = 0; rank < RANKS; rank++)
		vec_deinit(&ranking->parts[rank]);
	intern_deinit(&ranking->on_path);
}

const char *cause_kind_name(enum cause_kind kind)
{
	static const char *const names[CAUSE_KINDS] = {
		[CAUSE_CODE] = "code",		 [CAUSE_CALL] = "syscall",
		[CAUSE_FILE] = "file",		 [CAUSE_PEER] = "peer",
		[CAUSE_CONNECT] = "connect",	 [CAUSE_DNS] = "dns",
		[CAUSE_CLIENT] = "client",	 [CAUSE_LOCK] = "lock",
		[CAUSE_DEADLOCK] = "deadlock",	 [CAUSE_SLEEP] = "sleep",
		[CAUSE_TIMER] = "timer",	 [CAUSE_THREAD] = "thread",
		[CAUSE_CHILD] = "child",	 [CAUSE_PIPE] = "pipe",
		[CAUSE_INPUT] = "input",	 [CAUSE_NO_CPU] = "no_cpu",
		[CAUSE_THROTTLED] = "throttled", [CAUSE_FAULT] = "major_fault",
		[CAUSE_BLOCKED] = "blocked",	 [CAUSE_LOST] = "lost",
		[CAUSE_PARKED] = "parked",
	};

	return names[kind];
}

const char *cause_subject(const struct profile_row *row, enum cause_kind kind)
{
	if (kind == CAUSE_FILE || kind == CAUSE_CALL || kind == CAUSE_PIPE || kind == CAUSE_INPUT)
		return row->key.target;
	return kind == row->key.reason.kind && row->key.reason.on ? row->key.reason.on : "";
}

static bool is_deadlocked(const struct report *report, const struct profile_row *row)
{
	vec_for_each(deadlock, &report->waits.deadlocks)
		vec_for_each(link, &deadlock->links)
			if (link->lock && link->waiter.stack->user == row->key.stack &&
			    row->key.reason.on && !strcmp(link->lock->name, row->key.reason.on))
				return true;
	return false;
}

static void add_part(struct ranking *ranking, enum cause_rank rank, struct part part)
{
	if (!part.weight || (part.row->is_overruled && part.row->purpose == PURPOSE_IDLE))
		return;
	part.on = report_intern(ranking->report, part.on ?: cause_subject(part.row, part.kind));
	if (part.kind == CAUSE_LOCK && is_deadlocked(ranking->report, part.row)) {
		part.kind = CAUSE_DEADLOCK;
		rank = RANK_LEADING;
	}
	ranking->report->ran_out_of_memory |= !vec_push(&ranking->parts[rank], part);
}

/* Time that the critical path has is not counted a second time. */
static void add_time(struct ranking *ranking, const struct profile_row *row, struct part part,
		     bool is_wait, uint64_t *path_ns)
{
	enum cause_rank rank = RANK_LEADING;
	uint64_t shared_ns = min_u64(part.weight, *path_ns);
	bool wakes_itself =
		row->key.reason.kind == CAUSE_SLEEP || row->key.reason.kind == CAUSE_TIMER;

	/* Nor does anybody mind that an idle thread's tick comes late. */
	if (row->purpose == PURPOSE_IDLE &&
	    (is_wait || (wakes_itself && part.kind == CAUSE_NO_CPU)))
		return;
	if (is_wait && row->purpose == PURPOSE_UNKNOWN)
		rank = RANK_UNKNOWN;
	else if (!row->is_overruled &&
		 (ranking->basis == BASIS_PATH ||
		  (ranking->basis == BASIS_REQUESTS && !row->key.reason.is_for_requests)))
		rank = RANK_OTHER;
	*path_ns -= shared_ns;
	part.weight -= shared_ns;
	/* The path shows that nothing waited for it. */
	if (rank != RANK_UNKNOWN || ranking->basis != BASIS_PATH)
		add_part(ranking, rank, part);
}

/* A row's time on the critical path, by kind. */
struct path_times {
	uint64_t ns[CAUSE_KINDS];
};

static void add_row(struct ranking *ranking, const struct profile_row *row)
{
	struct path_times none = {};
	struct path_times *on_path = intern_find(&ranking->on_path, &row, sizeof(row)) ?: &none;
	uint64_t count = row->key.is_in_call ? row->tally.calls : 0;

	for (enum thread_state state = 0; state < THREAD_STATES; state++) {
		bool is_wait = state == STATE_BLOCKED_IN_CALL || state == STATE_IN_CALL ||
			       state == STATE_BLOCKED_OUTSIDE || state == STATE_UNKNOWN;
		struct part part = { row, row->tally.ns[state],
				     .kind = row_cause_kind(row, state) };

		/* The exchange itself has that time, under the stack that sent. */
		if (!part.weight || (row->key.reason.exchange && !row->is_overruled &&
				     part.kind == row->key.reason.kind))
			continue;
		if (part.kind != CAUSE_NO_CPU &&
		    (part.kind == row->key.reason.kind || !row_blocked_ns(row))) {
			part.count = count;
			count = 0;
		}
		add_time(ranking, row, part, is_wait, &on_path->ns[part.kind]);
	}
}

static void add_path(struct ranking *ranking)
{
	struct report *report = ranking->report;
	bool has_processes = correlator_totals(report->correlator)->processes > 1;

	ranking->on_path.value_size = sizeof(struct path_times);
	intern_for_each(struct path_share, share, &report->path.shares) {
		const struct profile_row *row = share->key.row;
		struct part part = { row, share->ns, .kind = share->key.kind,
				     .count = share->count };
		struct path_times *times = intern(&ranking->on_path, &row, sizeof(row), NULL);

		if (has_processes && (part.kind == CAUSE_CODE || part.kind == CAUSE_SLEEP ||
				      part.kind == CAUSE_TIMER))
			part.on = report_process_label(report, share->key.process);
		if (times)
			times->ns[part.kind] += part.weight;
		report->ran_out_of_memory |= !times;
		add_part(ranking, RANK_LEADING, part);
	}
}

/* A few health checks do not make a batch job a server. */
static bool requests_matter(const struct report *report, uint64_t duration_ns)
{
	uint64_t served_ns = 0;
	uint64_t other_ns = 0;

	if (!report->profile.purposes.connections.requests.values.count)
		return false;
	intern_for_each(struct profile_row, row, &report->profile.purposes.connections.requests)
		served_ns += row->tally.latency.total_ns;
	intern_for_each(struct profile_row, row, &report->profile.rows)
		if (row->purpose == PURPOSE_CAUSE && !row->key.reason.is_for_requests)
			other_ns += row_weight(row, WEIGHT_WALL);
	return served_ns >= duration_ns / 50 || served_ns >= other_ns / 20 ||
	       other_ns < duration_ns / IDLE_DIVISOR;
}

/* Whether the command was a server, or only waited while one ran. */
static bool path_says_little(const struct report *report)
{
	uint64_t little_ns = report->path.idle_ns;
	uint64_t rest_ns = 0;

	intern_for_each(struct path_share, share, &report->path.shares) {
		const struct process_work *process = share->key.row->process;
		enum cause_kind kind = share->key.kind;
		bool says_little = (process && process->has_requests) || kind == CAUSE_SLEEP ||
				   kind == CAUSE_TIMER || kind == CAUSE_INPUT;

		*(says_little ? &little_ns : &rest_ns) += share->ns;
	}
	return little_ns >= rest_ns;
}

/* Goroutines pass work to each other without waking a thread, so the path loses their trail. */
static bool path_is_of_goroutines(const struct report *report)
{
	uint64_t ns[2] = {};

	intern_for_each(struct path_share, share, &report->path.shares)
		if (share->key.row->process)
			ns[share->key.row->process->has_goroutines] += share->ns;
	return ns[true] > ns[false];
}

static enum cause_basis choose_basis(const struct report *report, uint64_t duration_ns)
{
	if (requests_matter(report, duration_ns) && path_says_little(report))
		return BASIS_REQUESTS;
	return report->path.shares.values.count && !path_is_of_goroutines(report) ? BASIS_PATH
										  : BASIS_THREADS;
}

static struct group_key by_kind(struct report *report, const struct part *part)
{
	return (struct group_key){ SEVERAL,
				   cause_kind_goes_by_syscall(part->kind)
					   ? by_activity(report, part).label
					   : report_intern(report, ""),
				   part->kind };
}

static struct group_key by_cause(struct report *report, const struct part *part)
{
	struct group_key key = by_kind(report, part);

	key.label = part->is_minor ? SEVERAL : part->on;
	return key;
}

struct group_key by_cause_on(struct report *report, const struct part *part)
{
	return (struct group_key){ part->on };
}

struct group_key by_running_function(struct report *report, const struct part *part)
{
	const struct stack *stack = part->row->key.stack;
	const struct stack *own = stack->user->count ? stack->user : stack;
	const struct source_location *leaf = stack_application_leaf(own);
	const char *errand = stack_kernel_errand(stack);

	if (!stack->count)
		return (struct group_key){ "" };

	const char *name = leaf ? leaf->function : function_or_module(report, own->frames[0]);

	return (struct group_key){ errand == PAGE_FAULTS
					   ? report_label(report, "%s under %s", errand, name)
					   : report_intern(report, name) };
}

/* NULL when out of memory. */
static const uint64_t *add_to(struct intern *sums, struct group_key key, uint64_t ns)
{
	uint64_t *sum = intern(sums, &key, sizeof(key), NULL);

	if (sum)
		*sum += ns;
	return sum;
}

bool is_on_uncounted_files(const struct part *part)
{
	return !strcmp(part->on, OTHER_TARGETS);
}

/* A thousand files that are each read once are one cause. */
static void mark_minor_parts(struct report *report, struct parts *parts)
{
	scoped(intern) struct intern sums = { .value_size = sizeof(uint64_t) };
	scoped(free) struct {
		const uint64_t *kind, *cause;
	} *ns = calloc(parts->count + 1, sizeof(*ns));
	bool ok = ns;

	for (size_t i = 0; ok && i < parts->count; i++) {
		const struct part *part = &parts->items[i];

		ns[i].kind = add_to(&sums, by_kind(report, part), part->weight);
		ns[i].cause = add_to(&sums, by_cause(report, part), part->weight);
		ok = ns[i].kind && ns[i].cause;
	}
	for (size_t i = 0; ok && i < parts->count; i++)
		parts->items[i].is_minor = *ns[i].cause < *ns[i].kind / MINOR_DIVISOR ||
					   is_on_uncounted_files(&parts->items[i]);
	report->ran_out_of_memory |= !ok;
}

/*
 * On a busy machine, even the timers of an idle server wait for a CPU. A program that is starved
 * waits far longer than it runs, so the wait counts, up to a few times the work.
 */
static uint64_t work_ns(const struct parts *parts)
{
	uint64_t ns = 0;
	uint64_t no_cpu_ns = 0;

	vec_for_each(part, parts) {
		if (part->kind != CAUSE_NO_CPU)
			ns += part->weight;
		else if (part->row->purpose == PURPOSE_CAUSE)
			no_cpu_ns += part->weight;
	}
	return ns + min_u64(no_cpu_ns, 5 * ns);
}

static uint64_t duration_of(const struct report *report)
{
	const struct stream_totals *totals = correlator_totals(report->correlator);

	return totals->end_ns - totals->start_ns;
}

static bool waits_for_work(const struct report *report)
{
	intern_for_each(struct profile_row, row, &report->profile.rows)
		if (row->process && row->process->waits_for_input)
			return true;
	return false;
}

/* Whether the waits of unknown purpose leave it plain that a quiet scope was idle. */
static bool is_plainly_idle(const struct report *report, const struct groups *unknown)
{
	bool only_sleeps = true;

	vec_for_each(cause, &unknown->sorted) {
		const struct tally *tally = &(*cause)->tally;

		if ((*cause)->heaviest.kind == CAUSE_LOST)
			return false;
		only_sleeps &=
			(*cause)->heaviest.kind == CAUSE_SLEEP && tally->unfinished == tally->calls;
	}
	return only_sleeps || waits_for_work(report);
}

struct causes rank_causes(struct report *report)
{
	return rank_causes_by(report, choose_basis(report, duration_of(report)));
}

struct causes rank_causes_by(struct report *report, enum cause_basis basis)
{
	scoped(ranking) struct ranking ranking = { report, basis };
	struct causes causes = { ranking.basis };

	if (ranking.basis == BASIS_PATH)
		add_path(&ranking);
	intern_for_each(struct profile_row, row, &report->profile.rows)
		add_row(&ranking, row);
	intern_for_each(struct profile_row, row, &report->profile.purposes.connections.exchanges)
		add_row(&ranking, row);
	intern_for_each(struct profile_row, row, &report->profile.purposes.connections.parks)
		add_row(&ranking, row);
	for (int rank = 0; rank < RANKS; rank++) {
		name_submitted_files(report, &ranking.parts[rank]);
		mark_minor_parts(report, &ranking.parts[rank]);
		causes.ranks[rank] = group_parts(report, &ranking.parts[rank], by_cause);
		vec_for_each(cause, &causes.ranks[rank].sorted)
			causes.ns[rank] += (*cause)->weight;
	}
	causes.work_ns = work_ns(&ranking.parts[RANK_LEADING]);
	causes.is_quiet = basis != BASIS_REQUESTS && report->info->has_switches &&
			  !report->profile.is_filtered &&
			  causes.work_ns < duration_of(report) / IDLE_DIVISOR;
	causes.is_idle = causes.is_quiet && is_plainly_idle(report, &causes.ranks[RANK_UNKNOWN]);
	return causes;
}

void cleanup_causes(struct causes *causes)
{
	for (int rank = 0; rank < RANKS; rank++)
		cleanup_groups(&causes->ranks[rank]);
}

uint64_t cause_count(const struct group *cause)
{
	uint64_t count = 0;

	vec_for_each(part, &cause->parts)
		count += part->count;
	return count;
}

const char *cause_on(const struct group *cause)
{
	return cause->heaviest.is_minor ? "" : cause->heaviest.on;
}

static const struct profile_row *heaviest_row(struct report *report, const struct group *cause,
					      part_classifier *classify)
{
	/* All that have no object are one group, so the answer is among the first two. */
	scoped(vec) struct parts heaviest = heaviest_parts(report, &cause->parts, classify, 2);

	vec_for_each(part, &heaviest)
		if (classify(report, part).object)
			return part->row;
	return NULL;
}

static struct group_key by_site(struct report *report, const struct part *part)
{
	const struct stack *stack = part->row->key.stack->user;

	return (struct group_key){ NULL, stack->count ? stack : NULL };
}

const struct profile_row *cause_site(struct report *report, const struct group *cause)
{
	return heaviest_row(report, cause, by_site) ?: cause->heaviest.row;
}

static struct group_key by_culprit(struct report *report, const struct part *part)
{
	const struct row_reason *reason = &part->row->key.reason;

	if ((part->kind != reason->kind && part->kind != CAUSE_DEADLOCK) || !reason->by_name)
		return (struct group_key){};
	return (struct group_key){ NULL, reason->by_stack ?: (const void *)reason->by_name };
}

const struct profile_row *cause_culprit(struct report *report, const struct group *cause)
{
	return heaviest_row(report, cause, by_culprit);
}

static struct group_key by_origin(struct report *report, const struct part *part)
{
	const struct origin *origin = part->row->key.reason.origin;

	return (struct group_key){ NULL, origin ? origin->site : NULL };
}

const struct origin *cause_origin(struct report *report, const struct group *cause)
{
	scoped(vec) struct parts heaviest = heaviest_parts(report, &cause->parts, by_origin, 2);

	vec_for_each(part, &heaviest)
		if (part->row->key.reason.origin && part->weight >= cause->weight / ORIGIN_DIVISOR)
			return part->row->key.reason.origin;
	return NULL;
}

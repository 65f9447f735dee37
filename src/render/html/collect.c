/* Spreads the profile's rows over time. Slots widen as it goes on, so that they stay few. */
#include "analysis/call_traits.h"
#include "base/numbers.h"
#include "render/html/summary.h"
#include "render/text/sections.h"

#define FIRST_SLOT_SHIFT 10
#define MOST_SLOTS 4096
#define FEWEST_SLOTS_WHILE_READING 256
#define MAX_CELLS_WHILE_READING 1000000

/* Of what the profile has just been given. */
static struct cell_key key_of(const struct page *page, const struct traced_thread *thread,
			      uint32_t kind)
{
	return (struct cell_key){ .lane = thread->index,
				  .node = intern_index(page->report->profile.last_row) + 1,
				  .kind = kind };
}

static bool make_room(struct page *page, uint64_t start_ns, uint64_t end_ns)
{
	unsigned steps = 0;

	page->first_ns = min_u64(page->first_ns, start_ns);
	page->last_ns = max_u64(page->last_ns, end_ns);
	if (page->max_slots > FEWEST_SLOTS_WHILE_READING &&
	    page_cell_count(page) > MAX_CELLS_WHILE_READING)
		page->max_slots /= 2;
	while ((page->last_ns - page->first_ns) >> (page->slot_shift + steps) >= page->max_slots)
		steps++;
	return !steps || page_widen_slots(page, steps);
}

static bool add_at(struct page *page, enum table table, struct cell_key key, uint64_t time_ns,
		   struct cell amount)
{
	if (!make_room(page, time_ns, time_ns))
		return false;
	key.slot = time_ns >> page->slot_shift;
	return page_add(&page->tables[table], &key, &amount);
}

static bool add_stretch(struct page *page, enum table table, struct cell_key key, uint64_t start_ns,
			uint64_t ns)
{
	ns = min_u64(ns, UINT64_MAX - start_ns);
	if (!make_room(page, start_ns, start_ns + ns))
		return false;
	while (ns) {
		uint64_t slot_ns = 1ULL << page->slot_shift;
		struct cell part = { min_u64(ns, slot_ns - start_ns % slot_ns) };

		key.slot = start_ns >> page->slot_shift;
		if (!page_add(&page->tables[table], &key, &part))
			return false;
		start_ns += part.ns;
		ns -= part.ns;
	}
	return true;
}

/* Time blocked in calls is taken from the charges, whose rows tell whether it was idle. */
static int on_span(void *context, const struct span *span, struct cb_error *err)
{
	struct cell_key key = { .lane = span->thread->index, .kind = span->state };

	if (span->state != STATE_BLOCKED_IN_CALL &&
	    !add_stretch(context, TABLE_STATES, key, span->start_ns, span->end_ns - span->start_ns))
		return error_no_memory(err);
	return 0;
}

static bool add_charge(struct page *page, const struct charge *charge)
{
	uint64_t start_ns = charge->time_ns - min_u64(charge->ns, charge->time_ns);
	struct cell_key key = key_of(page, charge->thread, charge->state);

	/* A sum holds the time of many threads, which can be more than has passed. */
	if (page->report->info->is_summary)
		return add_at(page, TABLE_TIME, key, charge->time_ns, (struct cell){ charge->ns });
	if (charge->call) {
		start_ns = charge->call->start_ns + page->charged_ns;
		page->charged_ns += charge->ns;
	}
	return add_stretch(page, TABLE_TIME, key, start_ns, charge->ns);
}

static int on_charge(void *context, const struct charge *charge, struct cb_error *err)
{
	return add_charge(context, charge) ? 0 : error_no_memory(err);
}

static uint32_t log2_of(uint64_t ns)
{
	return 63 - __builtin_clzll(ns | 1);
}

static int on_call_end(void *context, const struct call *call, struct cb_error *err)
{
	struct page *page = context;
	uint64_t ns = call_duration_ns(call);
	struct cell_key key = key_of(page, call->thread, log2_of(ns));
	struct cell amount = { ns, 1, call_error(call) != 0, ns };

	page->charged_ns = 0;
	if (call->flags & ENTER_SAMPLED)
		return 0;
	if (!add_at(page, TABLE_CALLS, key, call->start_ns, amount) || !slowest_add(page, call))
		return error_no_memory(err);
	return 0;
}

/* The page only adds cells up, so the first cell of a sum carries all but the counts. */
static int on_sum(void *context, const struct call_sum *sum, struct cb_error *err)
{
	struct page *page = context;
	struct cell_key key = key_of(page, sum->thread, 0);
	struct cell amount = { sum->sum.total_ns, 0, sum->sum.errors, sum->sum.max_ns };
	uint64_t calls_left = sum->sum.calls;

	for (key.kind = SUM_BUCKETS; calls_left && key.kind--;) {
		amount.calls =
			key.kind ? min_u64(sum->sum.histogram[key.kind], calls_left) : calls_left;
		if (!amount.calls)
			continue;
		if (!add_at(page, TABLE_CALLS, key, sum->time_ns, amount))
			return error_no_memory(err);
		calls_left -= amount.calls;
		amount = (struct cell){};
	}
	return 0;
}

static int on_function(void *context, const struct function_span *span, struct cb_error *err)
{
	struct cell_key key = key_of(context, span->thread, 0);

	if (!add_at(context, TABLE_CALLS, key, span->start_ns, (struct cell){ .calls = 1 }))
		return error_no_memory(err);
	return 0;
}

/* The report has just given the sample to its event's profile. */
static int on_occurrence(void *context, const struct occurrence *seen, struct cb_error *err)
{
	struct page *page = context;

	if (seen->reason != REASON_AUTO_SAMPLE)
		return 0;

	const struct sampled_event *event =
		intern_find(&page->report->sampled_events, seen->source, strlen(seen->source));
	struct cell_key key = { .lane = seen->thread->index,
				.node = intern_index(event->profile.last_row) + 1,
				.kind = intern_index(event) };

	if (!vec_cover(&page->is_clock, key.kind) ||
	    !add_at(page, TABLE_SAMPLES, key, seen->time_ns,
		    (struct cell){ max_u64(seen->period, 1), 1 }))
		return error_no_memory(err);
	page->is_clock.items[key.kind] = seen->cpu_ns && seen->cpu_ns == seen->period;
	return 0;
}

static bool add_path_step(void *context, const struct path_step *step)
{
	struct cell_key key = { .lane = step->thread_index, .kind = step->state };

	return add_stretch(context, TABLE_PATH, key, step->from_ns, step->until_ns - step->from_ns);
}

bool page_add_path(struct page *page)
{
	return path_walk_to_exit(&page->report->waits, add_path_step, page);
}

bool page_is_profile(const struct page *page)
{
	return page->report->sampled_events.values.count && !overview_has_causes(page->report) &&
	       !page->tables[TABLE_CALLS].values.count;
}

int page_create(struct report *report, struct page **out, struct cb_error *err)
{
	struct page *page = *out = malloc(sizeof(*page));
	/* Spans know no filter. Without them the timeline shows the time of the kept calls. */
	bool draws_spans = report->info->has_switches && !*report->filter->description;

	if (!page)
		return error_no_memory(err);
	*page = (struct page){ report,
			       .slot_shift = FIRST_SLOT_SHIFT,
			       .max_slots = MOST_SLOTS,
			       .first_ns = UINT64_MAX,
			       .rows.value_size = sizeof(enum gravity),
			       .slowest.value_size = sizeof(struct slow_calls),
			       .slowest_kept = SLOWEST_PER_SYSCALL };
	report->keeps_tasks = true;
	report_add_consumer(report, (struct consumer){ .context = page,
						       .span = draws_spans ? on_span : NULL,
						       .charge = on_charge,
						       .call_end = on_call_end,
						       .sum = on_sum,
						       .occurrence = report->info->format_version
									     ? NULL
									     : on_occurrence,
						       .function = on_function });
	return 0;
}

void page_destroy(struct page *page)
{
	for (int table = 0; table < TABLES; table++)
		intern_deinit(&page->tables[table]);
	intern_deinit(&page->rows);
	slowest_deinit(&page->slowest);
	vec_deinit(&page->is_clock);
	json_decref(page->answer);
	call_tree_deinit(&page->tree);
	free(page);
}

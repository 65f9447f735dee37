/* Sums the stream into cells. Slots widen as it goes on, so that their number stays bounded. */
#include "analysis/call_traits.h"
#include "base/numbers.h"
#include "render/html/summary.h"
#include "syscalls/format.h"

#define FIRST_SLOT_SHIFT 10
#define MOST_SLOTS 4096
#define FEWEST_SLOTS_WHILE_READING 256
#define MAX_CELLS_WHILE_READING 1000000
/* Past the first limit only a slow call names a new file, and past the second none does. */
#define MAX_FILES 20000
#define MAX_FILES_OF_SLOW_CALLS 40000
#define SLOW_CALL_NS NS_PER_MS

uint32_t page_row(struct page *page, struct syscall_id syscall, const char *file, bool is_idle)
{
	struct row_key key = { syscall, intern_string(&page->files, file), is_idle };
	const void *row = key.file ? intern(&page->rows, &key, sizeof(key), NULL) : NULL;

	return row ? intern_index(row) + 1 : 0;
}

static uint32_t row_of_call(struct page *page, const struct call *call)
{
	if (page->call_row)
		return page->call_row;

	struct subject_buffer buffer;
	const char *file = call_target(call, &buffer);
	bool is_idle = call_is_idle(call->syscall, call->stack, call, file);
	size_t limit = call_duration_ns(call) < SLOW_CALL_NS ? MAX_FILES : MAX_FILES_OF_SLOW_CALLS;

	if (*file && page->files.values.count >= limit &&
	    !intern_find(&page->files, file, strlen(file))) {
		file = OTHER_FILES;
		page->has_other_files = true;
	}
	return page->call_row = page_row(page, call->syscall, file, is_idle);
}

static uint32_t row_of_syscall(struct page *page, struct syscall_id syscall,
			       const struct stack *stack)
{
	return page_row(page, syscall, "", call_is_idle(syscall, stack, NULL, ""));
}

/* Fills in the lane and the site. */
static bool locate(struct page *page, const struct traced_thread *thread, const struct stack *stack,
		   struct cell_key *key)
{
	struct site site = { thread->comm, stack, key->row != 0 };
	const void *entry = intern(&page->sites, &site, sizeof(site), NULL);

	key->lane = thread->index;
	key->node = entry ? intern_index(entry) + 1 : 0;
	return entry;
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

static uint32_t kind_of(enum thread_state state, bool is_idle)
{
	bool waits = state == STATE_BLOCKED_IN_CALL || state == STATE_IN_CALL;

	return waits && is_idle ? STATE_IDLE : state;
}

static int on_call_start(void *context, const struct call *call, struct cb_error *err)
{
	struct page *page = context;
	struct subject_buffer buffer;

	if (!vec_cover(&page->is_idle, call->thread->index))
		return error_no_memory(err);
	page->is_idle.items[call->thread->index] =
		call_is_idle(call->syscall, call->stack, call, call_target(call, &buffer));
	return 0;
}

static int on_span(void *context, const struct span *span, struct cb_error *err)
{
	struct page *page = context;
	uint32_t lane = span->thread->index;
	bool is_idle = lane < page->is_idle.count && page->is_idle.items[lane];
	struct cell_key key = { .lane = lane, .kind = kind_of(span->state, is_idle) };

	if (!add_stretch(page, TABLE_STATES, key, span->start_ns, span->end_ns - span->start_ns))
		return error_no_memory(err);
	return 0;
}

static bool add_charge(struct page *page, const struct charge *charge)
{
	uint64_t start_ns = charge->time_ns - min_u64(charge->ns, charge->time_ns);
	struct cell_key key = {};

	if (charge->is_in_call) {
		key.row = charge->call ? row_of_call(page, charge->call)
				       : row_of_syscall(page, charge->syscall, charge->stack);
		if (!key.row)
			return false;
	}
	key.kind = kind_of(charge->state, key.row && page_row_key(page, key.row)->is_idle);
	if (!locate(page, charge->thread, charge->stack, &key))
		return false;
	/* A sum holds the time of many threads, which can be more than has passed. */
	if (page->info->is_summary)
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

static void count_stack(struct page *page, const struct stack *stack, uint64_t calls)
{
	if (stack->state == STACK_COMPLETE || stack->state == STACK_INCOMPLETE)
		page->calls_with_stack += calls;
	if (stack->state == STACK_COMPLETE)
		page->whole_stacks += calls;
}

static char *describe(const struct call *call)
{
	struct call_text parts = { call->syscall, call->args, call->details, call->ret };
	scoped(free) char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return NULL;
	fprintf(out, "%s(", syscall_name(call->syscall).text);
	if (call->lacks_entry || call->syscall.abi == ABI_UNKNOWN)
		fputs("...", out);
	else
		call_text_print_args(out, &parts);
	fputs(") = ", out);
	if (call->ending == CALL_RETURNED)
		call_text_print_result(out, &parts);
	else
		fputs(syscall_returns(call->syscall) ? "? (unfinished)" : "?", out);
	return fclose(out) == 0 ? move(text) : NULL;
}

static bool keep_if_slow(struct page *page, const struct call *call, uint32_t row)
{
	struct row_key key = { call->syscall, NULL, page_row_key(page, row)->is_idle };
	struct slow_calls *list = intern(&page->slowest, &key, sizeof(key), NULL);
	struct slow_call slow = { call->thread,	  call->thread->comm,	  call->stack,
				  call->start_ns, call_duration_ns(call), row };

	if (!list)
		return false;
	if (list->calls.count == SLOWEST_PER_SYSCALL) {
		if (slow.ns <= list->calls.items[list->calls.count - 1].ns)
			return true;
		free(list->calls.items[--list->calls.count].text);
	}
	if (!vec_reserve(&list->calls, 1) || !(slow.text = describe(call)))
		return false;

	size_t at = list->calls.count++;

	for (; at && list->calls.items[at - 1].ns < slow.ns; at--)
		list->calls.items[at] = list->calls.items[at - 1];
	list->calls.items[at] = slow;
	return true;
}

static uint32_t log2_of(uint64_t ns)
{
	return 63 - __builtin_clzll(ns | 1);
}

static int on_call_end(void *context, const struct call *call, struct cb_error *err)
{
	struct page *page = context;
	uint64_t ns = call_duration_ns(call);
	struct cell_key key = { .row = row_of_call(page, call), .kind = log2_of(ns) };
	struct cell amount = { ns, 1, call_error(call) != 0, ns };

	page->call_row = 0;
	page->charged_ns = 0;
	page->uses_io_uring |= syscall_is_io_uring(call->syscall);
	count_stack(page, call->stack, 1);
	if (!key.row || !locate(page, call->thread, call->stack, &key) ||
	    !add_at(page, TABLE_CALLS, key, call->start_ns, amount) ||
	    !keep_if_slow(page, call, key.row))
		return error_no_memory(err);
	return 0;
}

/* The page only adds cells up, so the first cell of a sum carries all but the counts. */
static int on_sum(void *context, const struct call_sum *sum, struct cb_error *err)
{
	struct page *page = context;
	struct cell_key key = { .row = row_of_syscall(page, sum->sum.syscall, sum->stack) };
	struct cell amount = { sum->sum.total_ns, 0, sum->sum.errors, sum->sum.max_ns };
	uint64_t calls_left = sum->sum.calls;

	count_stack(page, sum->stack, sum->sum.calls);
	if (!key.row || !locate(page, sum->thread, sum->stack, &key))
		return error_no_memory(err);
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
	struct cell_key key = {};

	if (!locate(context, span->thread, span->stack, &key) ||
	    !add_at(context, TABLE_CALLS, key, span->start_ns, (struct cell){ .calls = 1 }))
		return error_no_memory(err);
	return 0;
}

struct consumer page_consumer(struct page *page)
{
	/* Spans know no filter. Without them the timeline shows the time of the kept calls. */
	bool draws_spans = page->info->has_switches && !*page->filter;

	return (struct consumer){ .context = page,
				  .call_start = draws_spans ? on_call_start : NULL,
				  .span = draws_spans ? on_span : NULL,
				  .charge = on_charge,
				  .call_end = on_call_end,
				  .sum = on_sum,
				  .function = on_function };
}

int page_create(const struct stream_info *info, const char *filter, struct page **out,
		struct cb_error *err)
{
	struct page *page = *out = malloc(sizeof(*page));

	if (!page)
		return error_no_memory(err);
	*page = (struct page){ info,
			       filter,
			       .slot_shift = FIRST_SLOT_SHIFT,
			       .max_slots = MOST_SLOTS,
			       .first_ns = UINT64_MAX,
			       .slowest.value_size = sizeof(struct slow_calls),
			       .slowest_kept = SLOWEST_PER_SYSCALL };
	return 0;
}

void page_destroy(struct page *page)
{
	intern_for_each(struct slow_calls, list, &page->slowest) {
		vec_for_each(slow, &list->calls)
			free(slow->text);
		vec_deinit(&list->calls);
	}
	for (int table = 0; table < TABLES; table++)
		intern_deinit(&page->tables[table]);
	intern_deinit(&page->sites);
	intern_deinit(&page->rows);
	intern_deinit(&page->files);
	intern_deinit(&page->slowest);
	vec_deinit(&page->is_idle);
	call_tree_deinit(&page->tree);
	free(page);
}

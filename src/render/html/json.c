/* The summary as JSON. Lanes, nodes, rows and names that are in use get new, dense numbers. */
#include <inttypes.h>

#include "base/numbers.h"
#include "base/text.h"
#include "base/units.h"
#include "render/cause_text.h"
#include "render/html/summary.h"
#include "render/json_writer.h"
#include "render/losses.h"
#include "render/text/stack_text.h"
#include "syscalls/syscalls.h"

#define MAX_DEATHS_SHOWN 3
#define MAX_TEXT_BYTES 500
#define MAX_CAUSES 5

struct encoding {
	const struct page *page;
	const struct correlator *correlator;
	bool has_failed;
	struct intern names;
	struct intern rows;
	VEC(uint32_t) lanes; /* new numbers plus 1, by thread index; then that of OTHER_LANE */
	VEC(uint32_t) nodes;
};

static void cleanup_encoding(struct encoding *to)
{
	intern_deinit(&to->names);
	intern_deinit(&to->rows);
	vec_deinit(&to->lanes);
	vec_deinit(&to->nodes);
}

static void append(struct encoding *to, json_t *array, json_t *value)
{
	to->has_failed |= json_array_append_new(array, value) < 0;
}

static json_t *number(uint64_t value)
{
	return json_integer(json_count(value));
}

/* `is_escaped` says that it has been made safe to show already. */
static json_t *text_of(const char *text, bool is_escaped)
{
	size_t size = strnlen(text, MAX_TEXT_BYTES);
	char cut[MAX_TEXT_BYTES + sizeof("…")];

	while (size && (text[size] & 0xc0) == 0x80)
		size--;
	snprintf(cut, sizeof(cut), "%.*s%s", (int)size, text, text[size] ? "…" : "");

	scoped(free) char *safe = is_escaped ? text_to_utf8(cut) : text_escape(cut, NULL);

	return safe ? json_string(safe) : NULL;
}

static json_t *number_in(struct intern *table, const void *key, size_t size)
{
	const void *entry = intern(table, key, size, NULL);

	return entry ? number(intern_index(entry)) : NULL;
}

static json_t *name_number(struct encoding *to, const char *name)
{
	return number_in(&to->names, name, strlen(name));
}

static json_t *row_number(struct encoding *to, uint32_t row)
{
	return number_in(&to->rows, &row, sizeof(row));
}

static uint32_t *lane_slot(struct encoding *to, uint32_t lane)
{
	return &to->lanes.items[min_u64(lane, to->lanes.count - 1)];
}

static bool mark_used(struct encoding *to)
{
	if (!vec_cover(&to->lanes, correlator_totals(to->correlator)->threads) ||
	    !vec_cover(&to->nodes, to->page->tree.nodes.values.count))
		return false;
	for (int table = 0; table < TABLES; table++) {
		intern_for_each(struct cell, cell, &to->page->tables[table]) {
			const struct cell_key *key = intern_key(cell);
			const struct tree_node *node =
				key->node ? call_tree_node(&to->page->tree, key->node - 1) : NULL;

			*lane_slot(to, key->lane) = 1;
			for (; node && !to->nodes.items[node->index + 1]; node = node->parent)
				to->nodes.items[node->index + 1] = 1;
		}
	}
	return intern(&to->rows, &(uint32_t){ 0 }, sizeof(uint32_t), NULL);
}

static json_t *encode_lanes(struct encoding *to)
{
	json_t *lanes = json_array();

	for (uint32_t index = 0; index < to->lanes.count; index++) {
		if (!to->lanes.items[index])
			continue;

		bool is_other = index == to->lanes.count - 1;
		const struct traced_thread *thread =
			is_other ? NULL : correlator_thread(to->correlator, index);

		if (is_other)
			append(to, lanes,
			       json_pack("{ssso}", "name", "other threads", "id",
					 json_sprintf("(%" PRIu32 ")", to->page->merged_threads)));
		else
			append(to, lanes,
			       json_pack("{soso}", "name", text_of(thread->comm, false), "id",
					 json_sprintf("%" PRIu32, thread->tid)));
		to->lanes.items[index] = json_array_size(lanes);
	}
	return lanes;
}

static json_t *encode_nodes(struct encoding *to)
{
	json_t *parents = json_pack("[i]", 0);
	json_t *names = json_pack("[i]", 0);

	intern_for_each(struct tree_node, node, &to->page->tree.nodes) {
		if (!to->nodes.items[node->index + 1])
			continue;
		to->nodes.items[node->index + 1] = json_array_size(names);
		append(to, parents,
		       number(node->parent ? to->nodes.items[node->parent->index + 1] : 0));
		append(to, names, name_number(to, node->name));
	}
	return json_pack("{soso}", "parent", parents, "name", names);
}

static json_t *encode_cells(struct encoding *to, enum table table)
{
	static const char *const names[] = { "slot", "lane",  "kind",	"ns",	"node",
					     "row",  "calls", "errors", "maxNs" };
	static const size_t counts[TABLES] = {
		[TABLE_STATES] = 4, [TABLE_TIME] = 6, [TABLE_CALLS] = 9
	};
	uint64_t first_slot = to->page->first_ns >> to->page->slot_shift;
	json_t *cells = json_object();

	for (size_t column = 0; column < counts[table]; column++) {
		json_t *list = json_array();

		intern_for_each(struct cell, cell, &to->page->tables[table]) {
			const struct cell_key *key = intern_key(cell);
			uint64_t values[] = { key->slot - first_slot,
					      *lane_slot(to, key->lane) - 1,
					      key->kind,
					      cell->ns,
					      to->nodes.items[key->node],
					      key->row,
					      cell->calls,
					      cell->errors,
					      cell->max_ns };

			append(to, list,
			       strcmp(names[column], "row") ? number(values[column])
							    : row_number(to, key->row));
		}
		to->has_failed |= json_object_set_new(cells, names[column], list) < 0;
	}
	return cells;
}

static json_t *encode_stack(struct encoding *to, const struct stack *stack)
{
	json_t *names = json_array();
	char line[MAX_TEXT_BYTES + 2];

	for (uint32_t i = 0; i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		if (!frame->location_count)
			append(to, names, name_number(to, frame->name));
		for (uint32_t k = 0; k < frame->location_count; k++) {
			const struct source_location *at = &frame->locations[k];

			if (*at->file)
				snprintf(line, sizeof(line), "%s  %s:%" PRIu32, at->function,
					 basename(at->file), at->line);
			append(to, names, name_number(to, *at->file ? line : at->function));
		}
	}
	if (stack->state == STACK_INCOMPLETE)
		append(to, names, name_number(to, INCOMPLETE_FRAME));
	return names;
}

static json_t *encode_slow_call(struct encoding *to, const struct slow_call *slow)
{
	uint32_t lane = *lane_slot(to, slow->thread->index) ?: *lane_slot(to, OTHER_LANE);
	char thread[64];

	snprintf(thread, sizeof(thread), "%.40s %" PRIu32, slow->site->key.comm, slow->thread->tid);
	return json_pack(
		"{sososososososo}", "lane", number(lane - 1), "row", row_number(to, slow->row),
		"startNs", number(less_or_zero(slow->start_ns, to->page->first_ns)), "ns",
		number(slow->ns), "thread", text_of(thread, false), "text",
		text_of(slow->text, true), "stack", encode_stack(to, slow->site->key.stack));
}

static json_t *encode_slowest(struct encoding *to)
{
	json_t *calls = json_array();

	intern_for_each(struct slow_calls, list, &to->page->slowest)
		for (size_t i = 0; i < list->calls.count && i < to->page->slowest_kept; i++)
			append(to, calls, encode_slow_call(to, &list->calls.items[i]));
	return calls;
}

static json_t *encode_rows(struct encoding *to)
{
	json_t *rows = json_array();

	intern_for_each(char, entry, &to->rows) {
		uint32_t row = *(const uint32_t *)intern_key(entry);
		struct row_key key =
			row ? *page_row_key(to->page, row) : (struct row_key){ .file = "" };

		append(to, rows,
		       json_pack("{sssosb}", "syscall", row ? syscall_name(key.syscall).text : "",
				 "file", text_of(key.file, false), "idle", (int)key.is_idle));
	}
	return rows;
}

static json_t *encode_names(struct encoding *to)
{
	json_t *names = json_array();

	intern_for_each(char, entry, &to->names)
		append(to, names, text_of(intern_key(entry), false));
	return names;
}

PRINTF_LIKE(3) static void say(struct encoding *to, json_t *list, const char *format, ...)
{
	char text[MAX_TEXT_BYTES + 2];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	append(to, list, text_of(text, false));
}

static json_t *encode_warnings(struct encoding *to, const char *damage)
{
	const struct page *page = to->page;
	json_t *list = json_array();

	for (size_t i = 0; i != min_u64(page->report->signals.sorted.count, MAX_DEATHS_SHOWN);
	     i++) {
		const struct signal_row *row = page->report->signals.sorted.items[i];

		if (row->has_killed)
			say(to, list, "%s (pid %u) was killed by %s.", row->comm, row->pid,
			    row->cause.text);
	}
	if (page->report->info->content_bytes)
		say(to, list,
		    "Recorded with -s: calls show contents of buffers, which may be secret.");
	if (page->report->info->trigger && *page->report->info->trigger)
		say(to, list, "Written because: %s.", page->report->info->trigger);
	if (damage)
		say(to, list, "The file was read in part: %s.", damage);
	for (enum loss_kind kind = 0; kind < LOSS_KINDS; kind++)
		if (correlator_totals(to->correlator)->lost[kind])
			say(to, list, "%s %s.",
			    format_count(correlator_totals(to->correlator)->lost[kind]).text,
			    loss_text(kind)->what);
	if (*page->report->info->filter)
		say(to, list, "Recorded with the filter %s.", page->report->info->filter);
	if (*page->report->filter->description)
		say(to, list, "Only calls that pass the filter %s are shown.",
		    page->report->filter->description);
	if (report_uses_io_uring(page->report))
		say(to, list,
		    "The program uses io_uring, whose operations are not shown here: the text "
		    "report lists them.");
	return list;
}

static json_t *encode_notes(struct encoding *to)
{
	const struct page *page = to->page;
	json_t *list = json_array();

	say(to, list,
	    "Time is summed in slots of %s, and a selected range snaps to them. A call "
	    "counts in the slot where it began; its time counts where it passed.",
	    format_duration(1ULL << page->slot_shift).text);
	if (page->report->info->sample_hz)
		say(to, list,
		    "Time in user code goes to the stack of the next timer sample (%" PRIu32
		    " Hz), or to " NO_STACK_FRAME " if none follows.",
		    page->report->info->sample_hz);
	if (page->report->info->is_sampled)
		say(to, list,
		    "The recording was sampled: its times are estimates, and it has no single "
		    "calls.");
	if (page->report->info->is_summary)
		say(to, list,
		    "The recording holds sums, each placed at the time when it was taken.");
	if (!page->report->info->has_switches && page->rows.values.count)
		say(to, list,
		    "The recording has no context switches, so time in calls counts as "
		    "neither CPU nor blocked.");
	if (page->slowest.values.count)
		say(to, list, "The slowest calls come from the %zu slowest of each syscall.",
		    page->slowest_kept);
	if (page->merged_threads)
		say(to, list, "The %" PRIu32 " least active threads share one lane.",
		    page->merged_threads);
	if (page->report->profile.has_other_targets)
		say(to, list, "There were too many files to name: later ones count as %s.",
		    OTHER_TARGETS);
	if (page->least_share > 0)
		say(to, list,
		    "Stacks and files with less than %.3g%% of the time and of the calls are "
		    "merged into " SMALLER_STACKS " and %s. Totals are exact.",
		    100 * page->least_share, OTHER_TARGETS);
	return list;
}

static json_t *encode_path(struct report *report, const char *who, const struct stack *stack)
{
	struct path_style style = { .comm = *who ? who : NULL, .lines = 1, .columns = 200 };

	return text_of(stack && stack->count ? stack_path(report, stack, &style) : "", true);
}

static json_t *encode_cause(struct report *report, const struct causes *causes,
			    const struct group *cause)
{
	const struct profile_key *site = &cause_site(report, cause)->key;
	const struct profile_row *culprit = cause_culprit(report, cause);
	const struct row_reason *by = culprit ? &culprit->key.reason : NULL;

	return json_pack(
		"{so sf so so so so}", "ns", number(cause->weight), "share",
		(double)cause->weight / (double)causes->ns[RANK_LEADING], "title",
		text_of(cause_title(report, cause), false), "details",
		text_of(cause_details(report, causes, cause), false), "stack",
		encode_path(report, site->comm, site->stack), "by",
		encode_path(report,
			    by ? report_label(report, "%s %s",
					      by->kind == CAUSE_LOCK ? "held by" : "ended by",
					      by->by_name)
			       : "",
			    by ? by->by_stack : NULL));
}

static void set(struct encoding *to, json_t *object, const char *key, json_t *value)
{
	to->has_failed |= json_object_set_new(object, key, value) < 0;
}

static void set_causes(struct encoding *to, json_t *data)
{
	struct report *report = to->page->report;
	scoped(causes) struct causes causes = rank_causes(report);
	json_t *list = json_array();

	vec_for_each(cause, &causes.ranks[RANK_LEADING].sorted)
		if (!causes.is_quiet && json_array_size(list) < MAX_CAUSES &&
		    (*cause)->weight >= causes.ns[RANK_LEADING] / 40)
			append(to, list, encode_cause(report, &causes, *cause));
	set(to, data, "causesHeading",
	    text_of(causes.is_quiet || json_array_size(list) ? causes_heading(report, &causes) : "",
		    false));
	set(to, data, "causes", list);
}

json_t *page_to_json(const struct page *page, const char *damage)
{
	const struct correlator *correlator = page->report->correlator;
	struct stack_counts stacks = report_stack_counts(page->report);
	const struct stream_totals *totals = correlator_totals(correlator);
	scoped(encoding) struct encoding encoding = { page, correlator };
	struct encoding *to = &encoding;
	uint64_t slot_ns = 1ULL << page->slot_shift;
	json_auto_t *data = json_object();

	if (!mark_used(to))
		return NULL;
	set(to, data, "scope", text_of(page->report->info->scope, false));
	set(to, data, "durationNs", number(page->last_ns - page->first_ns));
	set(to, data, "slotNs", number(slot_ns));
	set(to, data, "leadNs", number(page->first_ns % slot_ns));
	set(to, data, "threads", number(totals->threads));
	set(to, data, "stacks",
	    number(stacks.of_calls[STACK_COMPLETE] + stacks.of_calls[STACK_INCOMPLETE]));
	set(to, data, "wholeStacks", number(stacks.of_calls[STACK_COMPLETE]));
	set(to, data, "lost", number(losses_in_scope(totals->lost)));
	set_causes(to, data);
	set(to, data, "warnings", encode_warnings(to, damage));
	set(to, data, "notes", encode_notes(to));
	/* Each of these uses the numbers of those before it. */
	set(to, data, "lanes", encode_lanes(to));
	set(to, data, "nodes", encode_nodes(to));
	set(to, data, "states", encode_cells(to, TABLE_STATES));
	set(to, data, "time", encode_cells(to, TABLE_TIME));
	set(to, data, "calls", encode_cells(to, TABLE_CALLS));
	set(to, data, "slowest", encode_slowest(to));
	set(to, data, "rows", encode_rows(to));
	set(to, data, "names", encode_names(to));
	return to->has_failed ? NULL : move(data);
}

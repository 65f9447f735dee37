/* The summary as JSON. Lanes, nodes, rows and names that are in use get new, dense numbers. */
#include <inttypes.h>

#include "base/numbers.h"
#include "base/text.h"
#include "render/html/summary.h"
#include "render/json_writer.h"
#include "render/losses.h"
#include "render/text/layout.h"
#include "syscalls/syscalls.h"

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

json_t *page_text(const char *text, bool is_escaped)
{
	int size = whole_prefix(text, MAX_TEXT_BYTES);
	char cut[MAX_TEXT_BYTES + sizeof("…")];

	snprintf(cut, sizeof(cut), "%.*s%s", size, text, text[size] ? "…" : "");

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

			if (table != TABLE_CAUSES)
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
			       json_pack("{soso}", "name", page_text(thread->comm, false), "id",
					 json_sprintf("%" PRIu32, thread->tid)));
		to->lanes.items[index] = json_array_size(lanes);
	}
	return lanes;
}

static json_t *encode_nodes(struct encoding *to)
{
	json_t *parents = json_pack("[i]", 0);
	json_t *names = json_pack("[i]", 0);
	json_t *own = json_pack("[i]", 0);

	intern_for_each(struct tree_node, node, &to->page->tree.nodes) {
		if (!to->nodes.items[node->index + 1])
			continue;
		to->nodes.items[node->index + 1] = json_array_size(names);
		append(to, parents,
		       number(node->parent ? to->nodes.items[node->parent->index + 1] : 0));
		append(to, names, name_number(to, node->name));
		append(to, own, number(node->weight == NODE_APPLICATION));
	}
	return json_pack("{sososo}", "parent", parents, "name", names, "isApplication", own);
}

enum field {
	SLOT,
	LANE,
	KIND,
	NS,
	NODE,
	ROW,
	CALLS,
	ERRORS,
	MAX_NS,
	FIELDS
};

static json_t *encode_field(struct encoding *to, const struct cell *cell, enum field field)
{
	const struct cell_key *key = intern_key(cell);
	const uint64_t values[FIELDS] = {
		[SLOT] = key->slot - (to->page->first_ns >> to->page->slot_shift),
		[LANE] = *lane_slot(to, key->lane) - 1,
		[KIND] = key->kind,
		[NS] = cell->ns,
		[NODE] = to->nodes.items[key->node],
		[CALLS] = cell->calls,
		[ERRORS] = cell->errors,
		[MAX_NS] = cell->max_ns,
	};

	return field == ROW ? row_number(to, key->row) : number(values[field]);
}

static json_t *encode_cells(struct encoding *to, enum table table)
{
	static const char *const names[FIELDS] = { "slot", "lane",  "kind",   "ns",   "node",
						   "row",  "calls", "errors", "maxNs" };
	static const struct {
		enum field first, last;
	} fields[TABLES] = {
		[TABLE_STATES] = { SLOT, NS },	   [TABLE_PATH] = { SLOT, NS },
		[TABLE_TIME] = { SLOT, ROW },	   [TABLE_CALLS] = { SLOT, MAX_NS },
		[TABLE_SAMPLES] = { SLOT, CALLS }, [TABLE_CAUSES] = { KIND, ROW },
	};
	json_t *cells = json_object();

	for (enum field field = fields[table].first; field <= fields[table].last; field++) {
		json_t *list = json_array();

		intern_for_each(struct cell, cell, &to->page->tables[table])
			append(to, list, encode_field(to, cell, field));
		to->has_failed |= json_object_set_new(cells, names[field], list) < 0;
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
	uint32_t lane = *lane_slot(to, slow->lane);
	char thread[64];

	snprintf(thread, sizeof(thread), "%.40s %" PRIu32, slow->site->key.comm, slow->thread->tid);
	return json_pack(
		"{sososososososo}", "lane", number(lane - 1), "row", row_number(to, slow->row),
		"startNs", number(less_or_zero(slow->start_ns, to->page->first_ns)), "ns",
		number(slow->ns), "thread", page_text(thread, false), "text",
		page_text(slow->text, true), "stack", encode_stack(to, slow->site->key.stack));
}

/* A call may be in the list of its syscall and in that of its lane. */
static bool is_first_copy(struct encoding *to, struct intern *seen, const struct slow_call *slow)
{
	uint64_t key[] = { slow->thread->index, slow->start_ns, slow->ns };
	bool is_new = false;

	to->has_failed |= !intern(seen, key, sizeof(key), &is_new);
	return is_new;
}

static json_t *encode_slowest(struct encoding *to)
{
	scoped(intern) struct intern seen = {};
	json_t *calls = json_array();

	intern_for_each(struct slow_calls, list, &to->page->slowest) {
		const struct slow_calls_key *key = intern_key(list);
		size_t most =
			key->is_of_lane ? to->page->slowest_kept_of_lane : to->page->slowest_kept;

		for (size_t i = 0; i < list->calls.count && i < most; i++)
			if (is_first_copy(to, &seen, &list->calls.items[i]))
				append(to, calls, encode_slow_call(to, &list->calls.items[i]));
	}
	return calls;
}

/* That of the thread that received it; null if others worked for it too, or it has none. */
static json_t *lane_of_request(struct encoding *to, const struct slow_request *request)
{
	for (size_t i = 0; i < REQUEST_PARTS; i++)
		if (request->parts[i].is_helper && request->parts[i].ns >= request->ns / 10)
			return json_null();

	uint32_t lane = request->parts[0].row ? *lane_slot(to, request->parts[0].thread_index) : 0;

	return lane ? number(lane - 1) : json_null();
}

static json_t *encode_requests(struct encoding *to)
{
	struct report *report = to->page->report;
	json_t *requests = json_array();

	vec_for_each(request, &report->profile.purposes.connections.slowest) {
		const char *text = report_label(report, "to %s%s%s%s", request->on,
						*request->client ? " from " : "", request->client,
						request->is_answered ? "" : ", not answered");
		const char *thread =
			report_label(report, "%s %" PRIu32, request->comm, request->tid);

		append(to, requests,
		       json_pack("{sosososososo}", "lane", lane_of_request(to, request), "startNs",
				 number(less_or_zero(request->start_ns, to->page->first_ns)), "ns",
				 number(request->ns), "thread", page_text(thread, false), "text",
				 page_text(text, false), "lines",
				 page_request_lines(report, request)));
	}
	return requests;
}

static json_t *encode_events(struct encoding *to)
{
	json_t *events = json_array();

	intern_for_each(struct sampled_event, event, &to->page->report->sampled_events)
		append(to, events,
		       json_pack("{sosb}", "name", page_text(intern_key(event), false), "isClock",
				 to->page->is_clock.items[intern_index(event)]));
	return events;
}

static json_t *encode_rows(struct encoding *to)
{
	json_t *rows = json_array();

	intern_for_each(char, entry, &to->rows) {
		uint32_t row = *(const uint32_t *)intern_key(entry);
		struct row_key key =
			row ? *page_row_key(to->page, row) : (struct row_key){ .file = "" };

		append(to, rows,
		       json_pack("{sssosbss*}", "syscall",
				 row ? syscall_name(key.syscall).text : "", "file",
				 page_text(key.file, false), "idle", (int)key.is_idle, "errno",
				 key.error ? errno_name((int)key.error).text : NULL));
	}
	return rows;
}

static json_t *encode_names(struct encoding *to)
{
	json_t *names = json_array();

	intern_for_each(char, entry, &to->names)
		append(to, names, page_text(intern_key(entry), false));
	return names;
}

static void set(struct encoding *to, json_t *object, const char *key, json_t *value)
{
	to->has_failed |= json_object_set_new(object, key, value) < 0;
}

/* perf lists threads that it never sampled. */
static uint64_t threads_in_lanes(const struct encoding *to)
{
	uint64_t count = to->page->merged_threads;

	for (size_t index = 0; index + 1 < to->lanes.count; index++)
		count += to->lanes.items[index] != 0;
	return count;
}

json_t *page_to_json(const struct page *page, const char *damage)
{
	const struct correlator *correlator = page->report->correlator;
	struct stack_counts stacks = report_stack_counts(page->report);
	const struct stream_totals *totals = correlator_totals(correlator);
	scoped(encoding) struct encoding encoding = { page, correlator };
	struct encoding *to = &encoding;
	uint64_t whole = stacks.of_calls[STACK_COMPLETE] + stacks.of_samples[STACK_COMPLETE];
	uint64_t cut = stacks.of_calls[STACK_INCOMPLETE] + stacks.of_samples[STACK_INCOMPLETE];
	uint64_t slot_ns = 1ULL << page->slot_shift;
	json_auto_t *data = json_object();

	if (!mark_used(to))
		return NULL;
	set(to, data, "scope", page_text(page->report->info->scope, false));
	set(to, data, "durationNs", number(page->last_ns - page->first_ns));
	set(to, data, "slotNs", number(slot_ns));
	set(to, data, "leadNs", number(page->first_ns % slot_ns));
	set(to, data, "threads",
	    number(page_is_profile(page) ? threads_in_lanes(to) : totals->threads));
	set(to, data, "stacks", number(whole + cut));
	set(to, data, "wholeStacks", number(whole));
	set(to, data, "lost", number(losses_in_scope(totals->lost)));
	set(to, data, "sampledHz",
	    number(page->report->info->is_sampled ? page->report->info->sample_hz : 0));
	set(to, data, "isProfile", json_boolean(page_is_profile(page)));
	set(to, data, "events", encode_events(to));
	to->has_failed |= json_object_update(data, page->answer) < 0;
	set(to, data, "warnings", page_warnings(page, damage));
	set(to, data, "notes", page_notes(page));
	/* Each of these uses the numbers of those before it. */
	set(to, data, "lanes", encode_lanes(to));
	set(to, data, "nodes", encode_nodes(to));
	set(to, data, "states", encode_cells(to, TABLE_STATES));
	set(to, data, "time", encode_cells(to, TABLE_TIME));
	set(to, data, "calls", encode_cells(to, TABLE_CALLS));
	set(to, data, "path", encode_cells(to, TABLE_PATH));
	set(to, data, "samples", encode_cells(to, TABLE_SAMPLES));
	set(to, data, "causeStacks", encode_cells(to, TABLE_CAUSES));
	set(to, data, "requests", encode_requests(to));
	set(to, data, "slowest", encode_slowest(to));
	set(to, data, "rows", encode_rows(to));
	set(to, data, "names", encode_names(to));
	return to->has_failed ? NULL : move(data);
}

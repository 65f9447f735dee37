#include "render/text/pane.h"

#include <time.h>

#include "base/numbers.h"
#include "base/text.h"
#include "render/cause_text.h"
#include "render/text/printed.h"
#include "render/text/stack_text.h"
#include "syscalls/syscalls.h"

#define STUCK_ABOVE_CAUSES 2
#define MINOR_CAUSE_DIVISOR 100
#define FRAME_ROWS 5

static const char STUCK_HEADING[] = "Calls that have not returned";

/* ---- Orders ---- */

typedef uint64_t measure(const struct group *group);

static uint64_t time_of(const struct group *group)
{
	return group->weight;
}

static uint64_t calls_of(const struct group *group)
{
	return group->tally.calls;
}

static uint64_t errors_of(const struct group *group)
{
	return group->tally.errors;
}

static uint64_t longest_of(const struct group *group)
{
	return group->tally.latency.max_ns;
}

static uint64_t read_of(const struct group *group)
{
	return group->tally.bytes_read;
}

static uint64_t written_of(const struct group *group)
{
	return group->tally.bytes_written;
}

static uint64_t bytes_of(const struct group *group)
{
	return read_of(group) + written_of(group);
}

static uint64_t cpu_time_of(const struct group *group)
{
	return tally_weight(&group->tally, WEIGHT_CPU);
}

struct order {
	const char *name; /* a column's title, if one shows it */
	measure *of;
};

static const struct view {
	const char *name;
	const struct group_table *table;
	struct order orders[6]; /* up to one without a name */
	int last_width;		/* what the last column should have, at the cost of minor ones */
} views[PANE_VIEWS] = {
	[PANE_CAUSES] = { "causes", NULL, { { "time", time_of }, { "count", cause_count } } },
	[PANE_SYSCALLS] = { "syscalls",
			    &syscall_table,
			    { { "total", time_of },
			      { "calls", calls_of },
			      { "errors", errors_of },
			      { "longest", longest_of },
			      { "bytes", bytes_of } },
			    7 },
	[PANE_FILES] = { "files",
			 &file_table,
			 { { "time", time_of },
			   { "calls", calls_of },
			   { "errors", errors_of },
			   { "read", read_of },
			   { "written", written_of } },
			 40 },
	[PANE_PEERS] = { "peers",
			 &peer_table,
			 { { "waited", time_of },
			   { "count", calls_of },
			   { "longest", longest_of } },
			 22 },
	[PANE_THREADS] = { "threads",
			   &thread_table,
			   { { "own time", time_of },
			     { "CPU time", cpu_time_of },
			     { "calls", calls_of } },
			   24 },
	[PANE_STUCK] = { "stuck", NULL, { { "time" } } },
};

static const struct order *order_of(const struct pane_request *request)
{
	const struct order *orders = views[request->view].orders;
	size_t count = 1;

	while (orders[count].name)
		count++;
	return &orders[request->order % count];
}

const char *pane_view_name(enum pane_view view)
{
	return views[view].name;
}

const char *pane_order_name(const struct pane_request *request)
{
	return order_of(request)->name;
}

static int compare_groups(const void *left, const void *right, void *context)
{
	const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;
	const struct order *order = context;

	return compare_u64(order->of(b), order->of(a)) ?: compare_u64(b->weight, a->weight);
}

static void sort_groups(const struct pane *pane, struct groups *groups)
{
	if (groups->sorted.count)
		qsort_r(groups->sorted.items, groups->sorted.count, sizeof(struct group *),
			compare_groups, (void *)order_of(&pane->request));
}

/* ---- The filter ---- */

static bool stack_has(const struct stack *stack, const char *word)
{
	for (uint32_t i = 0; i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		if (strcasestr(frame->name, word))
			return true;
		for (uint32_t k = 0; k < frame->location_count; k++)
			if (strcasestr(frame->locations[k].function, word) ||
			    strcasestr(basename(frame->locations[k].file), word))
				return true;
	}
	return false;
}

static bool row_has(const struct profile_row *row, const char *word)
{
	const struct profile_key *key = &row->key;

	return strcasestr(key->comm, word) || strcasestr(key->container ?: "", word) ||
	       strcasestr(key->target, word) || stack_has(key->stack, word);
}

static bool group_passes(const struct pane *pane, const struct group *group, const char *name)
{
	const char *word = pane->request.filter;

	if (strcasestr(name, word))
		return true;
	vec_for_each(part, &group->parts)
		if (row_has(part->row, word))
			return true;
	return false;
}

/* ---- Text ---- */

const char *pane_wrap(struct report *report, const char *text)
{
	return PRINTED(report, out, print_wrapped(out, text, report->columns ?: SIZE_MAX));
}

static void add(struct pane *pane, struct entry entry)
{
	pane->report->ran_out_of_memory |= *entry.text && !vec_push(&pane->entries, entry);
}

static void add_line(struct pane *pane, const char *line)
{
	const char *text =
		PRINTED(pane->report, out, text_print(out, line, NULL); fputc('\n', out));

	add(pane, (struct entry){ pane_wrap(pane->report, text) });
}

static void add_heading(struct pane *pane, const char *line)
{
	if (pane->entries.count)
		add_line(pane, "");
	add_line(pane, line);
}

static void add_rows_left(struct pane *pane, size_t count, size_t shown)
{
	if (count > shown)
		add_line(pane, report_label(pane->report, "  and %s more",
					    format_count(count - shown).text));
}

/* ---- Views ---- */

static void list_crowds(struct pane *pane, size_t most)
{
	struct report *report = pane->report;
	const char *word = pane->request.filter;
	size_t count = 0;

	pane->crowds = find_crowds(report);
	intern_for_each(struct crowd, crowd, &pane->crowds) {
		const struct open_call *call = crowd->first;
		const char *name = report_label(report, "%u %s %s", call->tid,
						syscall_name(call->syscall).text, call->target);

		if ((!strcasestr(name, word) && !row_has(call->row, word)) || count++ >= most)
			continue;
		if (count == 1 && pane->request.view == PANE_CAUSES)
			add_heading(pane, STUCK_HEADING);
		add(pane, (struct entry){ PRINTED(report, out, print_crowd(report, out, crowd)),
					  name, .crowd = crowd });
	}
	add_rows_left(pane, count, most);
}

static void list_rank(struct pane *pane, enum cause_rank rank)
{
	struct report *report = pane->report;
	const struct causes *causes = &pane->causes;
	bool hides_minor = !*pane->request.filter && order_of(&pane->request)->of == time_of;
	uint64_t least_ns =
		max_u64(causes->ns[rank], causes->ns[RANK_LEADING]) / MINOR_CAUSE_DIVISOR;
	size_t count = 0;
	size_t shown = 0;

	sort_groups(pane, &pane->causes.ranks[rank]);
	vec_for_each(at, &causes->ranks[rank].sorted) {
		const struct group *cause = *at;
		const char *title = cause_title(report, cause);

		if (!group_passes(pane, cause, title))
			continue;
		count++;
		if (shown == pane->request.most || (hides_minor && cause->weight < least_ns))
			continue;
		if (!shown++ && rank != RANK_LEADING)
			add_heading(pane, rank_heading(causes, rank));

		uint64_t whole_ns = rank == RANK_LEADING ? causes->ns[rank] : 0;
		const char *text = PRINTED(report, out,
					   print_cause_title(report, out, causes, cause, whole_ns);
					   print_cause_stacks(report, out, cause, 1));

		add(pane,
		    (struct entry){ text, report_label(report, "%d %s", rank, title), cause });
	}
	if (shown)
		add_rows_left(pane, count, shown);
}

static void list_causes(struct pane *pane)
{
	struct report *report = pane->report;
	const char *deadlocks = PRINTED(report, out, print_deadlocks(report, out));

	add(pane, (struct entry){ pane_wrap(report, deadlocks + (*deadlocks == '\n')) });
	list_crowds(pane, STUCK_ABOVE_CAUSES);
	if (!report->profile.rows.values.count)
		return;
	pane->causes = rank_causes(report);
	add_heading(pane, causes_heading(report, &pane->causes));
	for (enum cause_rank rank = 0; rank < RANKS; rank++)
		list_rank(pane, rank);
}

/* Hides minor columns from the right until the table fits, but not the one that it is sorted by. */
static void fit_columns(const struct pane *pane, struct column *columns)
{
	size_t last = 0;

	while (columns[last + 1].title)
		last++;

	size_t last_width = views[pane->request.view].last_width;

	for (size_t i = last + 1; i--;) {
		size_t width =
			last_column_start(columns) + (columns[last].is_hidden ? 0 : last_width);

		columns[i].is_hidden =
			width > pane->report->columns && columns[i].is_minor &&
			strcmp(columns[i].title, pane_order_name(&pane->request)) != 0;
	}
}

static const char *name_of(const struct pane *pane, const struct group *group)
{
	const struct traced_thread *thread = group->key.object;

	if (pane->request.view == PANE_THREADS)
		return report_label(pane->report, "%u %s", thread->tid, thread->comm);
	if (pane->request.view == PANE_PEERS)
		return report_label(pane->report, "%s %s", cause_kind_name(group->key.number),
				    group->key.label);
	return group->key.label;
}

static void list_table(struct pane *pane, struct group_table table)
{
	struct report *report = pane->report;
	size_t count = 0;

	if (report->columns)
		fit_columns(pane, table.columns);
	pane->titles = PRINTED(report, out, print_titles(out, table.columns));
	pane->groups = table.group(report);
	sort_groups(pane, &pane->groups);
	vec_for_each(group, &pane->groups.sorted) {
		const char *name = name_of(pane, *group);

		if (group_passes(pane, *group, name) && count++ < pane->request.most)
			add(pane, (struct entry){ PRINTED(report, out,
							  table.print_row(report, out,
									  table.columns, *group)),
						  name, *group });
	}
	add_rows_left(pane, count, pane->request.most);
}

static bool has_rows(const struct pane *pane)
{
	vec_for_each(entry, &pane->entries)
		if (entry->name)
			return true;
	return false;
}

static const char *why_empty(const struct pane *pane)
{
	if (*pane->request.filter)
		return "No row passes the filter.";
	if (pane->request.view == PANE_PEERS)
		return why_no_peers(pane->report);
	return pane->request.view == PANE_STUCK ? "No call seems stuck."
						: "Nothing in this interval.";
}

void pane_init(struct pane *pane, struct report *report, struct pane_request request)
{
	request.filter = report_intern(report, request.filter ?: "");
	*pane = (struct pane){ report, request, "" };
	if (request.view == PANE_CAUSES) {
		list_causes(pane);
	} else if (request.view == PANE_STUCK) {
		pane->titles = PRINTED(report, out, print_titles(out, crowd_columns));
		list_crowds(pane, request.most);
	} else {
		list_table(pane, *views[request.view].table);
	}
	if (!pane->entries.count || (*request.filter && !has_rows(pane)))
		add_line(pane, why_empty(pane));
}

void cleanup_pane(struct pane *pane)
{
	vec_deinit(&pane->entries);
	cleanup_causes(&pane->causes);
	cleanup_groups(&pane->groups);
	intern_deinit(&pane->crowds);
	*pane = (struct pane){};
}

const char *pane_heading(struct report *report)
{
	uint64_t end_ns = correlator_totals(report->correlator)->end_ns;
	time_t seconds = (time_t)((end_ns + report->info->wall_offset_ns) / NS_PER_S);
	struct tm local;
	char time_of_day[16];

	strftime(time_of_day, sizeof(time_of_day), "%H:%M:%S  ", localtime_r(&seconds, &local));
	return pane_wrap(report,
			 PRINTED(report, out, fputs(time_of_day, out); print_heading(report, out)));
}

int pane_print_frame(struct report *report, FILE *out, size_t view_count, struct cb_error *err)
{
	fputs(pane_heading(report), out);
	for (enum pane_view view = 0; view < view_count; view++) {
		scoped(pane) struct pane pane;

		pane_init(&pane, report, (struct pane_request){ view, .most = FRAME_ROWS });
		if ((view != PANE_CAUSES && !has_rows(&pane)) ||
		    (view == PANE_STUCK && pane.entries.count <= STUCK_ABOVE_CAUSES))
			continue;
		fprintf(out, "\n%s", pane.titles);
		vec_for_each(entry, &pane.entries)
			fputs(entry->text, out);
	}
	return report->ran_out_of_memory ? error_no_memory(err) : 0;
}

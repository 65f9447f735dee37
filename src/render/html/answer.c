/* The head of the page: the text report's first screen, from the code that prints that. */
#include "render/cause_text.h"
#include "render/html/summary.h"
#include "render/json_writer.h"
#include "render/text/printed.h"
#include "render/text/row_details.h"
#include "render/text/sections.h"

#define MAX_EVENTS 3
#define MAX_FUNCTIONS 6 /* for each event */

/* Those that are not empty. NULL when out of memory. */
static json_t *lines_of(const char *printed)
{
	json_auto_t *lines = json_array();
	scoped(free) char *text = strdup(printed);
	bool ok = text;

	for (char *rest = text, *line; ok && (line = strsep(&rest, "\n"));)
		ok = !*line || json_array_append_new(lines, page_text(line, true)) == 0;
	return ok ? move(lines) : NULL;
}

json_t *page_request_lines(struct report *report, const struct slow_request *request)
{
	return lines_of(PRINTED(report, out, print_request_parts(report, out, request)));
}

static json_t *section_lines(struct report *report, void (*print)(struct report *, FILE *))
{
	return lines_of(PRINTED(report, out, print(report, out)));
}

struct answer {
	struct page *page;
	json_t *headings;
	json_t *causes;
};

static bool add_heading(struct answer *answer, const char *text)
{
	return json_array_append_new(answer->headings, page_text(text, false)) == 0;
}

/*
 * Under the last heading, with every stack that has a part in it. `whole` is 0 for a cause without
 * a share. It takes over `fields`.
 */
static bool add_cause(struct answer *answer, const struct group *cause, uint64_t whole,
		      json_t *fields)
{
	struct cell_key key = { .kind = json_array_size(answer->causes) };
	json_t *common = json_pack("{sI sI sI}", "heading",
				   (json_int_t)json_array_size(answer->headings) - 1, "ns",
				   json_count(cause->weight), "whole", json_count(whole));
	bool ok = json_object_update_new(fields, common) == 0;

	if (json_array_append_new(answer->causes, fields) < 0 || !ok)
		return false;
	vec_for_each(part, &cause->parts)
		if (!page_locate(answer->page, part->row, &key) ||
		    !page_add(&answer->page->tables[TABLE_CAUSES], &key,
			      &(struct cell){ part->weight }))
			return false;
	return true;
}

static json_t *describe_cause(struct report *report, const struct causes *causes,
			      const struct group *cause, size_t stacks)
{
	const char *text = PRINTED(report, out, print_cause_stacks(report, out, cause, stacks));

	return json_pack("{so so so}", "title", page_text(cause_title(report, cause), false),
			 "details", page_text(cause_details(report, causes, cause), false), "lines",
			 lines_of(text));
}

static bool add_causes(struct answer *answer, const struct causes *causes)
{
	struct report *report = answer->page->report;
	struct shown_causes shown = overview_causes(report, causes);

	for (enum cause_rank rank = 0; rank < RANKS; rank++) {
		bool leads = rank == RANK_LEADING;

		if (!shown.counts[rank] && !(leads && causes->is_quiet))
			continue;
		if (!add_heading(answer, leads ? causes_heading(report, causes)
					       : rank_heading(causes, rank)))
			return false;
		for (size_t i = 0; i < shown.counts[rank]; i++) {
			const struct group *cause = causes->ranks[rank].sorted.items[i];
			size_t stacks = leads && cause->weight >= causes->ns[rank] / 4 ? 2 : 1;

			if (!add_cause(answer, cause, leads ? causes->ns[rank] : 0,
				       describe_cause(report, causes, cause, stacks)))
				return false;
		}
	}
	return true;
}

static json_t *describe_function(struct report *report, const struct sampled_event *event,
				 const struct group *function)
{
	const struct module *module = function->key.object;
	const char *text =
		function->heaviest.row->key.stack->count > 1
			? PRINTED(report, out, print_paths(report, out, function, 1, 0, NULL, NULL))
			: "";

	return json_pack(
		"{so so so sI sI}", "title",
		page_text(*function->key.label ? function->key.label : "(no address)", false),
		"details", page_text(module ? basename(module->id.path) : "", false), "lines",
		lines_of(text), "event", (json_int_t)intern_index(event), "samples",
		json_count(function->tally.samples));
}

/* In place of causes, a profile has the functions that its samples fell in. */
static bool add_functions(struct answer *answer, const struct sampled_event *event)
{
	struct report *report = answer->page->report;
	scoped(vec) struct parts parts = {};
	uint64_t periods = 0;

	select_parts(report, &event->profile, sampled_row, NULL, &parts);
	vec_for_each(part, &parts)
		periods += part->weight;

	scoped(groups) struct groups functions = group_parts(report, &parts, by_function);
	bool ok = add_heading(answer, report_label(report, "Where the samples of %s fell",
						   (const char *)intern_key(event)));

	for (size_t i = 0; ok && i < functions.sorted.count && i < MAX_FUNCTIONS; i++)
		ok = add_cause(answer, functions.sorted.items[i], periods,
			       describe_function(report, event, functions.sorted.items[i]));
	return ok;
}

json_t *page_find_answer(struct page *page, const struct causes *causes)
{
	struct report *report = page->report;
	json_auto_t *headings = json_array();
	json_auto_t *list = json_array();
	struct answer answer = { page, headings, list };

	if (overview_has_causes(report) && !add_causes(&answer, causes))
		return NULL;
	intern_for_each(struct sampled_event, event, &report->sampled_events)
		if (page_is_profile(page) && intern_index(event) < MAX_EVENTS &&
		    !add_functions(&answer, event))
			return NULL;
	return json_pack("{sO sO so so so sb}", "headings", headings, "causes", list, "deadlocks",
			 section_lines(report, print_deadlocks), "failures",
			 section_lines(report, print_real_failures), "steps",
			 section_lines(report, print_path_summary), "hasFailed",
			 report->command_failed);
}

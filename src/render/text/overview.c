/* The rest of the overview: where the time went, and the busiest stacks and functions. */
#include "analysis/activities.h"
#include "analysis/frames.h"
#include "base/numbers.h"
#include "base/text.h"
#include "render/text/row_details.h"
#include "render/text/sections.h"
#include "render/text/stack_text.h"

static struct group_key by_running_code(struct report *report, const struct part *part)
{
	const struct stack *stack = part->row->key.stack;

	if (!stack->count)
		return (struct group_key){ "not sampled" };
	if (stack->kernel_count && part->activity == USER_CODE)
		return (struct group_key){ report_intern(report, stack_kernel_errand(stack)) };
	return (struct group_key){ by_function(report, part).label };
}

static struct group_key by_wait_channel(struct report *report, const struct part *part)
{
	const char *channel = stack_wait_channel(part->row->key.stack);
	bool is_blocked = part->weight == part->row->tally.ns[STATE_BLOCKED_OUTSIDE];

	return (struct group_key){ channel && is_blocked ? channel : "" };
}

static void print_activity(struct report *report, FILE *out, const struct column *columns,
			   const struct group *group, uint64_t busy_ns)
{
	const char *activity = group->heaviest.activity;
	bool is_running = activity == USER_CODE || activity == RUNNING;
	const struct tally *tally = activity ? &(struct tally){} : &group->tally;
	uint64_t blocked_ns = tally->ns[STATE_BLOCKED_IN_CALL];
	uint64_t p99_ns = group->waiting_ns ? 0 : latency_percentile(&tally->latency, 99);
	uint64_t no_cpu_ns = 0;

	vec_for_each(part, &group->parts)
		no_cpu_ns += activity ? 0 : cpu_wait_in_call_ns(part->row);

	size_t used = PRINT_CELLS(
		out, columns, format_duration(group->weight).text,
		format_share(group->weight, busy_ns).text, some_count(tally->calls).text,
		some_duration(p99_ns).text,
		some_share(less_or_zero(blocked_ns, group->waiting_ns), group->weight).text,
		some_share(no_cpu_ns, group->weight).text, group->key.label);
	scoped(groups) struct groups on = group_parts(report, &group->parts,
						      is_running ? by_running_code
						      : activity ? by_wait_channel
								 : by_target);

	end_row_with(report, out, used, last_column_start(columns), &on, group->weight,
		     activity ? "functions" : "files");
	if (report->top || group->weight >= busy_ns / 25)
		print_paths(report, out, group, rows_shown(report, SIZE_MAX, 3),
			    report->top ? 0 : busy_ns / 25, format_duration,
			    is_running ? "(no sample covers this time)" : NULL);
}

void print_time(struct report *report, FILE *out)
{
	static const struct column columns[] = {
		{ "time", 7 },	 { "share", 5 },  { "calls", 9 }, { "p99", 7 }, { "blocked", 7 },
		{ "no CPU", 6 }, { "what", -10 }, { "on" },	  {},
	};
	scoped(vec) struct parts parts = {};
	uint64_t busy_ns = 0;

	select_activities(report, CPU_WAITS_IN_CALLS, &parts);
	vec_for_each(part, &parts)
		busy_ns += part->weight;
	if (!busy_ns)
		return;

	scoped(groups) struct groups activities = group_parts(report, &parts, by_activity);
	size_t most = rows_shown(report, activities.sorted.count, 7);
	uint64_t rest_ns = busy_ns;

	fputs("\nWhere the time went\n", out);
	print_titles(out, columns);
	for (size_t i = 0; i < most; i++) {
		const struct group *group = activities.sorted.items[i];

		if (!report->top && group->weight < busy_ns / 100)
			break;
		print_activity(report, out, columns, group, busy_ns);
		rest_ns -= group->weight;
	}
	if (rest_ns)
		PRINT_ROW(out, columns, format_duration(rest_ns).text,
			  format_share(rest_ns, busy_ns).text, "", "", "", "", "the rest");
}

static bool waiting_row(const struct profile_row *row, uint64_t *weight)
{
	return (*weight = row_weight(row, WEIGHT_IDLE));
}

void print_waiting(struct report *report, FILE *out)
{
	static const struct column columns[] = { { "", 7 }, { "", 0 }, {} };
	scoped(groups) struct groups waits = group_rows(report, waiting_row, by_activity);
	size_t most = rows_shown(report, waits.sorted.count, 3);

	if (most)
		fputs("\nWaiting for work or for other processes, and not counted as a cause\n",
		      out);
	for (size_t i = 0; i < most; i++) {
		const struct group *group = waits.sorted.items[i];
		scoped(groups) struct groups on = group_parts(report, &group->parts, by_target);
		size_t used = PRINT_CELLS(out, columns, format_duration(group->weight).text,
					  group->key.label);

		end_row_with(report, out, used, 0, &on, group->weight, "files");
		print_paths(report, out, group, rows_shown(report, SIZE_MAX, 2),
			    report->top ? 0 : group->weight / 10, format_duration, NULL);
	}
	print_rows_left(out, waits.sorted.count, most);
}

static bool counted_call(const struct profile_row *row, uint64_t *weight)
{
	return (*weight = row->tally.calls) && row->key.is_in_call && row->key.stack->count;
}

/* Whole groups for only a few of what may be very many stacks. */
static struct groups frequent_stacks(struct report *report, size_t most)
{
	scoped(vec) struct parts parts = {};
	scoped(intern) struct intern wanted = {};
	size_t kept = 0;

	select_parts(report, &report->profile, counted_call, NULL, &parts);

	scoped(vec) struct parts heaviest = heaviest_parts(report, &parts, by_stack, most);

	vec_for_each(part, &heaviest)
		report->ran_out_of_memory |=
			!intern(&wanted, &part->row->key.stack, sizeof(void *), NULL);
	vec_for_each(part, &parts)
		if (intern_find(&wanted, &part->row->key.stack, sizeof(void *)))
			parts.items[kept++] = *part;
	parts.count = kept;
	return group_parts(report, &parts, by_stack);
}

void print_frequent_stacks(struct report *report, FILE *out)
{
	static const struct column columns[] = { { "calls", 9 }, { "time", 7 }, { "syscall" }, {} };
	scoped(groups) struct groups stacks =
		frequent_stacks(report, rows_shown(report, SIZE_MAX, 5));
	size_t most = rows_shown(report, stacks.sorted.count, 5);

	while (!report->top && most > 1 &&
	       stacks.sorted.items[most - 1]->weight < stacks.sorted.items[0]->weight / 100)
		most--;

	if (!most)
		return;
	fputs("\nStacks that made the most calls\n", out);
	print_titles(out, columns);
	for (size_t i = 0; i < most; i++) {
		const struct group *group = stacks.sorted.items[i];
		scoped(groups) struct groups on = group_parts(report, &group->parts, by_target);
		size_t used = PRINT_CELLS(out, columns, format_count(group->weight).text,
					  some_duration(group->tally.latency.total_ns).text,
					  group->key.label);

		end_row_with(report, out, used, 0, &on, group->weight, "files");
		fprintf(out, "%*s  %s\n", DETAIL_INDENT, "",
			path_of(report, &group->heaviest.row->key));
	}
}

static void print_sampled_event(struct report *report, FILE *out, const struct sampled_event *event)
{
	static const struct column columns[] = {
		{ "share", 7 }, { "samples", 9 }, { "in", -22 }, { "function" }, {},
	};
	scoped(vec) struct parts parts = {};
	uint64_t periods = 0;
	uint64_t samples = 0;

	select_parts(report, &event->profile, sampled_row, NULL, &parts);
	vec_for_each(part, &parts) {
		periods += part->weight;
		samples += part->row->tally.samples;
	}

	scoped(groups) struct groups functions = group_parts(report, &parts, by_function);
	size_t most = rows_shown(report, functions.sorted.count, 15);

	fprintf(out, "\n%s sample%s of ", format_count(samples).text, plural(samples));
	text_print(out, intern_key(event), NULL);
	fputc('\n', out);
	print_titles(out, columns);
	for (size_t i = 0; i < most; i++) {
		const struct group *group = functions.sorted.items[i];
		const struct module *module = group->key.object;

		PRINT_ROW(out, columns, format_share(group->weight, periods).text,
			  format_count(group->tally.samples).text,
			  module ? basename(module->id.path) : "",
			  *group->key.label ? short_target(report, group->key.label)
					    : "(no address)");
		if (group->weight >= periods / 25 && group->heaviest.row->key.stack->count > 1)
			print_paths(report, out, group, 1, 0, NULL, NULL);
	}
	print_rows_left(out, functions.sorted.count, most);
}

void print_sampled_events(struct report *report, FILE *out)
{
	intern_for_each(struct sampled_event, event, &report->sampled_events)
		print_sampled_event(report, out, event);
}

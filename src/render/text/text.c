/* The text report: what was recorded and lost, and then the sections of the chosen view. */
#include "base/text.h"
#include "analysis/operations.h"
#include "base/numbers.h"
#include "render/losses.h"
#include "render/text/printed.h"
#include "render/text/sections.h"
#include "render/text/stack_text.h"

#define MAX_SCOPE_BYTES 200
#define MAX_NAMELESS_SHOWN 5

static const char *describe_stacks(struct report *report)
{
	struct stack_counts counts = report_stack_counts(report);
	uint64_t whole = counts.of_calls[STACK_COMPLETE] + counts.of_samples[STACK_COMPLETE];
	uint64_t cut = counts.of_calls[STACK_INCOMPLETE] + counts.of_samples[STACK_INCOMPLETE];

	/* A sampled recording has no count of its waits, so their time stands for them. */
	intern_for_each(struct profile_row, row, &report->profile.rows) {
		uint64_t ns = report->info->is_sampled ? tally_weight(&row->tally, WEIGHT_WALL) : 0;

		whole += row->key.stack->state == STACK_COMPLETE ? ns : 0;
		cut += row->key.stack->state == STACK_INCOMPLETE ? ns : 0;
	}
	if (whole + cut)
		return report_label(report, "stacks %s whole",
				    format_share(whole, whole + cut).text);
	return stacks_count(correlator_stacks(report->correlator)) > 1 &&
			       !report->info->format_version
		       ? "stacks unverified"
		       : "no stacks";
}

/* Calls; or, for another tool's recording without any, what it has instead. */
static const char *describe_size(struct report *report)
{
	const struct stream_totals *totals = correlator_totals(report->correlator);
	uint64_t count = totals->calls;
	const char *unit = "call";

	if (report->info->is_sampled)
		return report_label(report, "sampled at %u Hz", report->info->sample_hz);
	if (!count && !report->info->format_version) {
		intern_for_each(struct profile_row, row, &report->profile.rows)
			count += row->tally.calls;
		unit = count ? "function call" : "sample";
		count = count ? count : totals->samples;
	}
	return report_label(report, "%s %s%s", format_count(count).text, unit, plural(count));
}

static void print_title(struct report *report, FILE *out)
{
	const struct stream_totals *totals = correlator_totals(report->correlator);
	const char *scope = report->info->scope;
	int bytes = whole_prefix(scope, MAX_SCOPE_BYTES);
	const char *facts = report_label(
		report, "%s  %s  %s lost  %s",
		format_duration(totals->end_ns - totals->start_ns).text, describe_size(report),
		format_count(losses_in_scope(totals->lost)).text, describe_stacks(report));

	scope = report_label(report, "%.*s%s", bytes, scope, scope[bytes] ? "…" : "");
	text_print(out, scope, NULL);
	if (*scope)
		fputs(shown_width(scope) + 2 + shown_width(facts) > screen_columns(report) ? "\n"
											   : "  ",
		      out);
	fprintf(out, "%s\n", facts);
}

/* With a build id, a frame's offset can still be looked up in another copy of its binary. */
static void print_nameless_binaries(struct report *report, FILE *out)
{
	const struct stacks *stacks = correlator_stacks(report->correlator);
	scoped(intern) struct intern modules = { .value_size = sizeof(bool) };
	size_t left = rows_shown(report, SIZE_MAX, MAX_NAMELESS_SHOWN);

	for (size_t i = 0; i < frames_count(stacks); i++) {
		const struct frame *frame = frames_at(stacks, i);
		bool *has_names = intern(&modules, &frame->module, sizeof(frame->module), NULL);

		if (has_names)
			*has_names |= frame->location_count != 0;
		report->ran_out_of_memory |= !has_names;
	}
	intern_for_each(bool, has_names, &modules) {
		const struct module *module = *(const struct module *const *)intern_key(has_names);

		if (*has_names || !module || !module->id.build_id.size || !left)
			continue;
		left--;
		fprintf(out, "      no names for build id %s, ", format_build_id(module).text);
		text_print(out, module->id.path, NULL);
		fputc('\n', out);
	}
}

static void print_losses(struct report *report, FILE *out)
{
	const uint64_t *lost = correlator_totals(report->correlator)->lost;
	const char *cure = NULL;

	for (int kind = 0; kind < LOSS_KINDS; kind++) {
		if (!lost[kind])
			continue;
		fprintf(out, "lost: %s %s\n", format_count(lost[kind]).text, loss_text(kind)->what);
		if (kind == LOST_BINARIES)
			print_nameless_binaries(report, out);
		if (!cure && report->info->format_version)
			cure = loss_text(kind)->cure;
	}
	if (cure)
		fprintf(out, "      to lose less, record with %s\n", cure);
}

static void print_notes(struct report *report, FILE *out)
{
	if (report->info->trigger && *report->info->trigger) {
		fputs("written because: ", out);
		text_print(out, report->info->trigger, NULL);
		fputc('\n', out);
	}
	if (*report->info->filter) {
		fputs("note: recorded with ", out);
		text_print(out, report->info->filter, NULL);
		fputs("; other calls are not counted, and their CPU time is sampled\n", out);
	}
	if (report->filter && *report->filter->description) {
		fputs("note: only calls that pass ", out);
		text_print(out, report->filter->description, NULL);
		fputs(" are shown, and only the time inside them\n", out);
	}
	if (report->info->content_bytes)
		fprintf(out,
			"note: recorded with -s %u; it holds contents of buffers, which may be "
			"secret\n",
			report->info->content_bytes);
	if (report->info->is_sampled)
		fputs("note: times are estimated from samples and waits; there are no counts or "
		      "results\n",
		      out);
	if (report->info->is_summary)
		fputs("note: a summary has no files or errnos, and its percentiles are within a "
		      "factor of 2\n",
		      out);
	if (report_lacks_operations(report))
		fputs("note: this program uses io_uring, but none of its operations was recorded: "
		      "any are not shown\n",
		      out);
}

static void print_split(struct report *report, FILE *out)
{
	scoped(groups) struct groups all = group_rows(report, any_row, as_one);
	const struct stream_totals *totals = correlator_totals(report->correlator);

	if (!all.sorted.count || !report->info->has_switches || !all.sorted.items[0]->weight)
		return;

	const struct group *group = all.sorted.items[0];
	const uint64_t *ns = group->tally.ns;
	const struct {
		const char *name;
		uint64_t ns;
	} states[] = {
		{ "user code", ns[STATE_USER] },
		{ "kernel", ns[STATE_KERNEL] },
		{ "blocked", tally_weight(&group->tally, WEIGHT_BLOCKED) + ns[STATE_IN_CALL] -
				     group->waiting_ns },
		{ "waiting for a CPU", ns[STATE_RUNNABLE] },
		{ "for work", group->waiting_ns },
	};

	fprintf(out, "%s in %s thread%s", format_duration(group->weight).text,
		format_count(totals->threads).text, plural(totals->threads));
	for (size_t i = 0; i < ARRAY_SIZE(states); i++)
		fprintf(out, "%c %s %s", i ? ',' : ':', states[i].name,
			format_share(states[i].ns, group->weight).text);
	if (ns[STATE_UNKNOWN])
		fprintf(out, ", unknown %s", format_share(ns[STATE_UNKNOWN], group->weight).text);
	fputc('\n', out);
}

void print_heading(struct report *report, FILE *out)
{
	print_title(report, out);
	print_deaths(report, out);
	print_losses(report, out);
	print_notes(report, out);
	print_split(report, out);
}

/* What a section would print. It adds to `lines`. */
static const char *draft(struct report *report, void (*print)(struct report *, FILE *),
			 size_t *lines)
{
	const char *text = PRINTED(report, out, print(report, out));

	*lines += count_lines(text);
	return text;
}

static bool asks_for_failures(const struct report *report)
{
	return report->filter && report->filter->failed_only;
}

/* The causes get the lines of the first screen that the heading and the failures leave. */
static struct shown_causes print_answer(struct report *report, FILE *out,
					const struct causes *causes)
{
	struct shown_causes shown = {};
	size_t lines = report->heading_lines + 2;
	const char *failures =
		asks_for_failures(report) ? "" : draft(report, print_real_failures, &lines);
	const char *deadlocks = draft(report, print_deadlocks, &lines);
	const char *steps = draft(report, print_path_summary, &lines);

	fputs(deadlocks, out);
	if (report->command_failed)
		fputs(failures, out);
	shown.counts[RANK_LEADING] =
		print_leading_causes(report, out, causes, less_or_zero(FIRST_SCREEN_LINES, lines));
	/* They continue the paragraph of the causes. */
	fputs(*steps ? steps + (causes->ns[RANK_LEADING] != 0) : "", out);
	if (!report->command_failed)
		fputs(failures, out);
	print_lesser_causes(report, out, causes, &shown);
	return shown;
}

bool overview_has_causes(const struct report *report)
{
	return report->info->has_switches || correlator_totals(report->correlator)->calls ||
	       report->info->format_version;
}

struct shown_causes overview_causes(struct report *report, const struct causes *causes)
{
	struct shown_causes shown = {};

	report->heading_lines = 0;
	draft(report, print_heading, &report->heading_lines);
	PRINTED(report, out, shown = print_answer(report, out, causes));
	return shown;
}

static void print_overview(struct report *report, FILE *out)
{
	if (asks_for_failures(report))
		print_failures(report, out);
	if (overview_has_causes(report)) {
		scoped(causes) struct causes causes = rank_causes(report);

		print_answer(report, out, &causes);
		print_open_calls(report, out);
		print_waiting(report, out);
		print_time(report, out);
	}
	print_operations(report, out);
	print_sampled_events(report, out);
	print_functions(report, out);
	if (!asks_for_failures(report))
		print_failures(report, out);
	print_signals(report, out);
	print_frequent_stacks(report, out);
	print_syscalls(report, out);
}

int report_print_text(struct report *report, FILE *out, struct cb_error *err)
{
	static void (*const views[])(struct report *, FILE *) = {
		[VIEW_OVERVIEW] = print_overview,    [VIEW_SYSCALL] = print_syscalls,
		[VIEW_STACK] = print_stacks,	     [VIEW_FILE] = print_files,
		[VIEW_PROCESS] = print_processes,    [VIEW_THREAD] = print_threads,
		[VIEW_CONTAINER] = print_containers, [VIEW_CAUSE] = print_causes,
		[VIEW_PEER] = print_peers,	     [VIEW_REQUEST] = print_requests,
		[VIEW_LOCK] = print_locks,	     [VIEW_PATH] = print_path,
	};

	const char *heading = draft(report, print_heading, &report->heading_lines);

	fputs(heading, out);
	if (report->profile.rows.values.count || report->profile.operations.values.count)
		views[report->view](report, out);
	else
		fputs("\nNo calls or samples to show.\n", out);
	return report->ran_out_of_memory ? error_no_memory(err) : 0;
}

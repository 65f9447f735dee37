/* The deaths in the heading, and the table of signals. */
#include <signal.h>

#include "base/text.h"
#include "render/text/sections.h"
#include "render/text/stack_text.h"
#include "syscalls/signals.h"

#define DEATHS_SHOWN 3
#define SIGNALS_SHOWN 5
#define DEATH_INDENT 8

static void print_place(struct report *report, FILE *out, const char *label,
			const struct stack *stack)
{
	struct path_style style = { .indent = DEATH_INDENT + strlen(label) };

	if (stack && stack->count)
		fprintf(out, "%*s%s%s\n", DEATH_INDENT, "", label,
			stack_path(report, stack, &style));
}

static void print_death(struct report *report, FILE *out, const struct signal_row *row,
			bool with_stacks)
{
	const struct stream_totals *totals = correlator_totals(report->correlator);
	bool has_sender = row->sender.tid && row->sender.pid != row->pid;

	fputs("killed: ", out);
	text_print(out, *row->comm ? row->comm : "?", NULL);
	fprintf(out, " (pid %u) after %s, by %s", row->pid,
		format_duration(less_or_zero(row->time_ns, totals->start_ns)).text,
		row->cause.text);
	if (has_sender && *row->sender.comm) {
		fputs(" (", out);
		text_print(out, row->sender.comm, NULL);
		fputc(')', out);
	}
	fputc('\n', out);
	if (!with_stacks)
		return;
	print_place(report, out, "in ", row->stack);
	if (has_sender)
		print_place(report, out, "sent from ", row->sender.stack);
}

void print_deaths(struct report *report, FILE *out)
{
	size_t count = 0;

	while (count < report->signals.sorted.count &&
	       report->signals.sorted.items[count]->has_killed)
		count++;

	size_t shown = rows_shown(report, count, DEATHS_SHOWN);

	for (size_t i = 0; i != shown; i++) {
		const struct signal_row *row = report->signals.sorted.items[i];

		print_death(report, out, row, row->is_grave || (!i && row->info.number != SIGPIPE));
	}
	if (count > shown)
		fprintf(out, "%*sand %s more; --top all shows them\n", DEATH_INDENT, "",
			format_count(count - shown).text);
}

struct signal_total {
	uint64_t count;
	const struct signal_row *first;
};

/* By kind and effect, whatever the process and the stack. */
void print_signals(struct report *report, FILE *out)
{
	static const struct column columns[] = { { "count", 10 },     { "signal", -10 },
						 { "code", -13 },     { "effect", -8 },
						 { "most often in" }, {} };
	scoped(intern) struct intern totals = { .value_size = sizeof(struct signal_total) };

	vec_for_each(at, &report->signals.sorted) {
		const struct signal_row *row = *at;
		const int32_t key[] = { row->info.number, row->info.code, (int32_t)row->step };

		/* A child's end is in the other sections. */
		if (row->has_killed || row->info.number == SIGCHLD)
			continue;

		struct signal_total *total = intern(&totals, key, sizeof(key), NULL);

		report->ran_out_of_memory |= !total;
		if (total)
			*total = (struct signal_total){ total->count + row->count,
							total->first ?: row };
	}

	size_t shown = rows_shown(report, totals.values.count, SIGNALS_SHOWN);

	if (!shown)
		return;
	fputs("\nSignals\n", out);
	print_titles(out, columns);
	for (size_t i = 0; i != shown; i++) {
		const struct signal_total *total = totals.values.items[i];
		const struct signal_row *row = total->first;
		const char *where = report_label(report, "%s (pid %u)", row->comm, row->pid);

		if (row->sender.pid && row->sender.pid != row->pid)
			where = report_label(report, "%s, from pid %u", where, row->sender.pid);
		PRINT_ROW(out, columns, format_count(total->count).text,
			  signal_name(row->info.number).text,
			  signal_code_name(row->info.number, row->info.code).text,
			  signal_step_name(row->step), where);
	}
	print_rows_left(out, totals.values.count, shown);
}

/* The answer to "why is it stuck?". */
#include "base/numbers.h"
#include "render/text/row_details.h"
#include "render/text/sections.h"
#include "render/text/stack_text.h"
#include "syscalls/syscalls.h"

#define STUCK_NS (100 * NS_PER_MS)

/* A thread that is still in a call when its program exits was not waited for. */
static bool seems_stuck(const struct report *report, const struct open_call *call)
{
	const struct stream_totals *totals = correlator_totals(report->correlator);

	if (call->row->purpose == PURPOSE_IDLE || (call->thread_ended && !call->was_killed))
		return false;
	/* A sleep ends in its own time. */
	if (call->row->key.reason.kind == CAUSE_SLEEP)
		return false;
	return call->began_before ||
	       call->duration_ns >= max_u64(STUCK_NS, (totals->end_ns - totals->start_ns) / 10);
}

const struct column crowd_columns[] = {
	{ "for", 8 }, { "thread", -24 }, { "syscall", -10 }, { "on" }, { "" }, {},
};

void print_crowd(struct report *report, FILE *out, const struct crowd *crowd)
{
	const struct open_call *call = crowd->first;
	const char *channel = stack_wait_channel(call->blocked_at);
	const char *thread = report_label(report, "%u %s", call->tid, call->comm);
	struct path_style style = { .indent = DETAIL_INDENT + 2 };
	const char *path = stack_path(report, call->stack, &style);

	if (crowd->others)
		thread = report_label(report, "%s and %zu more", thread, crowd->others);
	PRINT_ROW(out, crowd_columns,
		  report_label(report, "%s%s", call->began_before ? ">" : "",
			       format_duration(call->duration_ns).text),
		  thread, syscall_name(call->syscall).text, short_target(report, call->target),
		  channel ? report_label(report, "(in %s)", channel) : "");
	if (*path)
		fprintf(out, "%*s%s\n", (int)style.indent, "", path);
}

struct intern find_crowds(struct report *report)
{
	struct intern crowds = { .value_size = sizeof(struct crowd) };

	vec_for_each(call, &report->open_calls) {
		struct group_key key = { call->target, call->stack, call->syscall.number };

		if (!seems_stuck(report, call))
			continue;

		struct crowd *crowd = intern(&crowds, &key, sizeof(key), NULL);

		if (!crowd)
			report->ran_out_of_memory = true;
		else if (crowd->first)
			crowd->others++;
		else
			crowd->first = call;
	}
	return crowds;
}

void print_open_calls(struct report *report, FILE *out)
{
	scoped(intern) struct intern crowds = find_crowds(report);
	size_t most = rows_shown(report, crowds.values.count, 8);

	if (!most)
		return;
	fputs("\nCalls that never returned\n", out);
	print_titles(out, crowd_columns);
	for (size_t i = 0; i < most; i++)
		print_crowd(report, out, crowds.values.items[i]);
	print_rows_left(out, crowds.values.count, most);
}

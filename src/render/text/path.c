/* The critical path: `--by path`, and its few lines on the first screen. */
#include "analysis/path_parts.h"
#include "base/numbers.h"
#include "base/text.h"
#include "render/text/sections.h"
#include "render/text/stack_text.h"

#define DEFAULT_ROWS 20
#define SUMMARY_ROWS 4
#define LEAST_SUMMARY_PERCENT 3
#define MAX_ANCESTORS 6

static const char *const waited_for[WAKER_KINDS] = {
	[WAKER_UNKNOWN] = "blocked",
	[WAKER_THREAD] = "for a lock or a signal",
	[WAKER_OUTSIDE] = "for a process outside the recording",
	[WAKER_TIMER] = "for a timer",
	[WAKER_DISK] = "for a disk",
	[WAKER_NETWORK] = "for the network",
	[WAKER_DEVICE] = "for a device",
	[WAKER_KERNEL_THREAD] = "for a kernel thread",
};

static int compare_weights(const void *left, const void *right)
{
	return compare_u64(*(const uint64_t *)right, *(const uint64_t *)left);
}

/* The least time of the `count` heaviest threads. */
static uint64_t least_shown_ns(struct report *report, const struct path_parts *path, size_t count)
{
	scoped(vec) VEC(uint64_t) weights = {};

	vec_for_each(thread, &path->threads)
		report->ran_out_of_memory |= !vec_push(&weights, thread->ns);
	vec_sort(&weights, compare_weights);
	return count && count < weights.count ? weights.items[count - 1] : 0;
}

/* No wakeup backs such a step, so the reader is told of it. */
static void print_polling(struct report *report, FILE *out, const struct path_thread *step)
{
	text_print(out,
		   report_label(report, "%s seems to poll: it slept until %s was done",
				report_thread_label(report, step->thread),
				report_thread_label(report, step->polls_for)),
		   NULL);
	fputc('\n', out);
}

static void print_step(struct report *report, FILE *out, const struct column *columns,
		       const struct path_parts *path, const struct path_thread *step,
		       const char *name)
{
	PRINT_ROW(out, columns,
		  step->thread ? format_duration(step->longest_from_ns - path->from_ns).text : "",
		  format_duration(step->ns).text,
		  format_share(step->ns, path->until_ns - path->from_ns).text,
		  some_duration(step->state_ns[PATH_RUNNING]).text,
		  some_duration(step->state_ns[PATH_RUNNABLE]).text,
		  some_duration(step->state_ns[PATH_BLOCKED]).text, name);

	const struct path_part *wait = step->longest_wait;
	const struct path_style style = { .indent = 14 };

	if (step->polls_for) {
		fprintf(out, "%12s", "");
		print_polling(report, out, step);
	}
	if (!wait || wait->ns * 10 < step->ns)
		return;
	fprintf(out, "%12s%s %s\n", "", format_duration(wait->ns).text, waited_for[wait->waker]);
	if (wait->stack->count)
		fprintf(out, "%14s%s\n", "", stack_path(report, wait->stack, &style));
}

void print_path(struct report *report, FILE *out)
{
	static const struct column columns[] = {
		{ "from", 10 },	   { "time", 9 },    { "share", 5 }, { "on a CPU", 9 },
		{ "CPU wait", 9 }, { "blocked", 9 }, { "thread" },   {},
	};
	scoped(path_parts) struct path_parts path = {};
	struct path_thread rest = {};
	size_t rest_count = 0;

	report->ran_out_of_memory |= !path_parts_find(&report->waits, &path);
	if (!path.process) {
		fputs("\nNo critical path: it needs every wait, with what ended it. Record with "
		      "callboard,\nwithout --sampled, --summary or --no-off-cpu.\n",
		      out);
		return;
	}
	fprintf(out, "\nThe critical path: %s to the %s ",
		format_duration(path.until_ns - path.from_ns).text,
		path.process->has_exited ? "exit of" : "recording's end in the first thread of");
	text_print(out, report_process_label(report, path.process), NULL);
	fputc('\n', out);
	print_titles(out, columns);

	uint64_t least_ns =
		least_shown_ns(report, &path, rows_shown(report, path.threads.count, DEFAULT_ROWS));

	vec_for_each(step, &path.threads) {
		if (step->ns >= least_ns) {
			print_step(report, out, columns, &path, step,
				   report_thread_label(report, step->thread));
			continue;
		}
		rest_count++;
		rest.ns += step->ns;
		for (size_t i = 0; i < ARRAY_SIZE(rest.state_ns); i++)
			rest.state_ns[i] += step->state_ns[i];
	}
	if (rest_count)
		print_step(report, out, columns, &path, &rest,
			   report_label(report, "%s more; --top all shows them",
					format_count(rest_count).text));
}

/* "make > sh > gcc": who started a process. */
static void print_ancestors(struct report *report, FILE *out, const struct traced_process *process,
			    int room)
{
	const struct traced_process *parent =
		correlator_process(report->correlator, process->parent_index);

	if (parent->parent_index != NO_PARENT) {
		if (room > 1)
			print_ancestors(report, out, parent, room - 1);
		fputs(room > 1 ? " > " : "… > ", out);
	}
	text_print(out, parent->comm, NULL);
}

static void print_longest_steps(struct report *report, FILE *out, const struct path_parts *path)
{
	static const struct column columns[] = { { "time", 9 }, { "share", 4 }, { "process" }, {} };
	bool leaves_process = false;
	uint64_t total_ns = path->until_ns - path->from_ns;
	uint64_t least_ns = max_u64(least_shown_ns(report, path, SUMMARY_ROWS),
				    total_ns / 100 * LEAST_SUMMARY_PERCENT);

	vec_for_each(step, &path->threads)
		leaves_process |= step->ns >= least_ns && step->thread->process != path->process;
	if (!leaves_process || !path->process->has_exited)
		return;
	fputs("\nThe steps that held up the end, in order (all of them: --by path)\n", out);
	vec_for_each(step, &path->threads) {
		const struct traced_process *process = step->thread->process;

		if (step->ns < least_ns)
			continue;
		PRINT_CELLS(out, columns, format_duration(step->ns).text,
			    format_share(step->ns, total_ns).text,
			    report_thread_label(report, step->thread));
		if (process->parent_index != NO_PARENT) {
			fputs(", from ", out);
			print_ancestors(report, out, process, MAX_ANCESTORS);
		}
		fputc('\n', out);
	}
}

void print_path_summary(struct report *report, FILE *out)
{
	scoped(path_parts) struct path_parts path = {};
	bool has_steps = correlator_totals(report->correlator)->processes >= 3;

	if (!has_steps && !report->waits.graph.polling.loops.values.count)
		return;
	report->ran_out_of_memory |= !path_parts_find(&report->waits, &path);
	if (has_steps)
		print_longest_steps(report, out, &path);
	vec_for_each(step, &path.threads) {
		if (step->polls_for) {
			fputc('\n', out);
			print_polling(report, out, step);
			break;
		}
	}
}

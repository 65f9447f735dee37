#include "analysis/report.h"

#include <inttypes.h>
#include <stdarg.h>

#include "analysis/call_traits.h"
#include "base/numbers.h"

/* Threads that die in a short call tell nothing, and a server may have millions of them. */
#define LEAST_KILLED_CALL_NS (50 * NS_PER_MS)

const char *report_label(struct report *report, const char *format, ...)
{
	scoped(free) char *text = NULL;
	const char *label = NULL;
	va_list args;

	va_start(args, format);
	if (vasprintf(&text, format, args) >= 0)
		label = intern_string(&report->labels, text);
	else
		text = NULL;
	va_end(args);
	report->ran_out_of_memory |= !label;
	return label ? label : "";
}

const char *report_command_line(struct report *report, const struct traced_process *process)
{
	scoped(free) char *line = process->argv_bytes ? malloc(process->argv_bytes) : NULL;

	if (!line)
		return process->comm;
	memcpy(line, process->argv, process->argv_bytes);
	for (uint32_t i = 0; i + 1 < process->argv_bytes; i++)
		if (!line[i])
			line[i] = ' ';
	return report_label(report, "%s", line);
}

const char *report_process_label(struct report *report, const struct traced_process *process)
{
	return report_label(
		report, "%s",
		process_label(&report->process_labels, report->correlator, process).text);
}

static struct open_call describe_open_call(struct report *report, const struct call *call)
{
	struct subject_buffer buffer;
	const char *target = call_target(call, &buffer);
	struct open_call open = {
		.pid = call->thread->process->pid,
		.tid = call->thread->tid,
		.comm = call->thread->comm,
		.syscall = call->syscall,
		.target = report_label(report, "%s", target),
		.stack = call->stack,
		.blocked_at = call->blocked_at,
		.duration_ns = call_duration_ns(call),
		.began_before = call->flags & ENTER_BEFORE_ATTACH,
		.thread_ended = call->ending != CALL_STILL_OPEN,
		.is_idle = call_is_idle(call->syscall, call->stack, call, target),
	};

	/* The address tells whether two threads wait for the same lock. */
	if (!strcmp(syscall_name(call->syscall).text, "futex"))
		open.target = report_label(report, "0x%" PRIx64, call->args[0]);
	return open;
}

/* A fatal signal first interrupts each thread's call, which then never reaches the program. */
static bool was_interrupted(const struct call *call)
{
	return call->ending == CALL_RETURNED &&
	       (call->ret == -EINTR ||
		syscall_outcome(call->syscall, call->ret) == OUTCOME_RESTART);
}

static int note_call_end(void *context, const struct call *call, struct cb_error *err)
{
	struct report *report = context;
	bool is_long = call_duration_ns(call) >= LEAST_KILLED_CALL_NS;

	free(map_remove(&report->interrupted, call->thread->index));
	if (call->ending == CALL_STILL_OPEN ||
	    (is_long && call->ending == CALL_THREAD_ENDED && syscall_returns(call->syscall)))
		return vec_push(&report->open_calls, describe_open_call(report, call))
			       ? 0
			       : error_no_memory(err);
	if (!is_long || !was_interrupted(call))
		return 0;

	struct open_call *open = malloc(sizeof(*open));

	if (!open || !map_put(&report->interrupted, call->thread->index, open)) {
		free(open);
		return error_no_memory(err);
	}
	*open = describe_open_call(report, call);
	return 0;
}

static int note_thread_end(void *context, const struct traced_thread *thread, struct cb_error *err)
{
	struct report *report = context;
	scoped(free) struct open_call *open = map_remove(&report->interrupted, thread->index);

	if (open && thread->has_exited && !vec_push(&report->open_calls, *open))
		return error_no_memory(err);
	return 0;
}

static int note_sample(void *context, const struct occurrence *seen, struct cb_error *err)
{
	struct report *report = context;
	struct occurrence with_kernel_frames = *seen;
	bool is_new;

	if (seen->reason != REASON_AUTO_SAMPLE)
		return 0;

	struct sampled_event *event =
		intern(&report->sampled_events, seen->source, strlen(seen->source), &is_new);

	if (!event)
		return error_no_memory(err);
	if (is_new)
		event->consumer = profile_consumer(&event->profile, report->info);
	with_kernel_frames.is_in_call = false;
	return event->consumer.occurrence(event->consumer.context, &with_kernel_frames, err);
}

void report_start(struct report *report, const struct stream_info *info)
{
	report->info = info;
	report->sampled_events.value_size = sizeof(struct sampled_event);
	report->profile.by_thread |= report->view == VIEW_THREAD || report->view == VIEW_PROCESS;
	if (info->has_switches) {
		report->keeps_tasks = true;
		report->waits.keeps_graph |= info->has_wakers && info->saw_start;
		report->profile.explainer = wait_analysis_explainer(&report->waits);
		report_add_consumer(report, wait_analysis_consumer(&report->waits));
	}
	report_add_consumer(report, profile_consumer(&report->profile, info));
	report_add_consumer(
		report,
		(struct consumer){ .context = report,
				   .thread_end = note_thread_end,
				   .call_end = note_call_end,
				   .occurrence = info->format_version ? NULL : note_sample });
}

void report_add_consumer(struct report *report, struct consumer consumer)
{
	report->ran_out_of_memory |= !vec_push(&report->consumers, consumer);
}

static int compare_open_calls(const void *left, const void *right)
{
	const struct open_call *a = left, *b = right;
	int order = compare_u64(b->duration_ns, a->duration_ns);

	return order ? order : compare_u64(a->tid, b->tid);
}

void report_finish(struct report *report, const struct correlator *correlator)
{
	report->ran_out_of_memory |= !wait_analysis_finish(&report->waits, correlator);
	report->ran_out_of_memory |= !profile_finish(&report->profile);
	report->correlator = correlator;
	vec_sort(&report->open_calls, compare_open_calls);
}

void cleanup_report(struct report *report)
{
	intern_for_each(struct sampled_event, event, &report->sampled_events)
		profile_deinit(&event->profile);
	intern_deinit(&report->sampled_events);
	intern_deinit(&report->labels);
	profile_deinit(&report->profile);
	wait_analysis_deinit(&report->waits);
	process_labels_deinit(&report->process_labels);
	vec_deinit(&report->consumers);
	vec_deinit(&report->open_calls);
	map_deinit(&report->interrupted, free);
}

struct stack_counts report_stack_counts(const struct report *report)
{
	struct stack_counts counts = {};

	intern_for_each(struct profile_row, row, &report->profile.rows) {
		enum stack_state state = min_u64(row->key.stack->state, STACK_UNVERIFIED);

		counts.of_calls[state] += row->key.is_in_call ? row->tally.calls : 0;
		counts.of_samples[state] += row->tally.samples;
	}
	return counts;
}

bool report_uses_io_uring(const struct report *report)
{
	intern_for_each(struct profile_row, row, &report->profile.rows)
		if (row->key.is_in_call && syscall_is_io_uring(row->key.syscall) &&
		    (row->tally.calls > row->tally.errors || !row->tally.calls))
			return true;
	return false;
}

#include "analysis/report.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/wait.h>

#include "analysis/call_traits.h"
#include "base/numbers.h"

/* Threads that die in a short call tell nothing, and a server may have millions of them. */
#define LEAST_KILLED_CALL_NS (50 * NS_PER_MS)
#define MAX_THREADS_KILLED 10000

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

const char *report_intern(struct report *report, const char *text)
{
	const char *label = intern_string(&report->labels, text);

	report->ran_out_of_memory |= !label;
	return label ? label : "";
}

const char *report_syscall_label(struct report *report, struct syscall_id syscall)
{
	uint64_t key = (uint64_t)syscall.abi << 32 | (uint32_t)syscall.number;
	const char *label = map_get(&report->syscall_labels, key);

	if (!label) {
		label = report_intern(report, syscall_name(syscall).text);
		report->ran_out_of_memory |= !map_put(&report->syscall_labels, key, (void *)label);
	}
	return label;
}

const char *report_command_line(struct report *report, const struct traced_process *process)
{
	if (process->title)
		return process->title;

	scoped(free) char *line = process->argv_bytes ? malloc(process->argv_bytes) : NULL;

	if (!line)
		return process->comm;
	memcpy(line, process->argv, process->argv_bytes);
	for (uint32_t i = 0; i + 1 < process->argv_bytes; i++)
		if (!line[i])
			line[i] = ' ';
	return report_intern(report, line);
}

const char *report_process_label(struct report *report, const struct traced_process *process)
{
	return report_intern(
		report, process_label(&report->process_labels, report->correlator, process).text);
}

const char *report_thread_label(struct report *report, const struct traced_thread *thread)
{
	const struct traced_process *process = thread->process;
	const char *kind = thread->comm == process->comm ? "thread" : thread->comm;

	return report_label(report, "%s (%s %u)", report_process_label(report, process),
			    thread->tid == process->pid ? "pid" : kind, thread->tid);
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
		.target = report_intern(report, target),
		.stack = call->stack,
		.blocked_at = call->blocked_at,
		.duration_ns = call_duration_ns(call),
		.began_before = call->flags & ENTER_BEFORE_ATTACH,
		.thread_ended = call->ending != CALL_STILL_OPEN,
		.row = report->profile.last_row,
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

static int note_process_end(void *context, const struct traced_process *process,
			    struct cb_error *err)
{
	struct report *report = context;

	report->command_failed |= !process->index && process->has_status &&
				  WIFEXITED(process->wait_status) &&
				  WEXITSTATUS(process->wait_status);
	if (process->has_status && WIFSIGNALED(process->wait_status))
		for (size_t i = report->open_calls.count;
		     i-- && report->open_calls.count - i < MAX_THREADS_KILLED;)
			report->open_calls.items[i].was_killed |=
				report->open_calls.items[i].pid == process->pid;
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
	report->keeps_tasks |= report->profile.by_thread;
	if (info->has_switches) {
		report->keeps_tasks = true;
		report->waits.keeps_graph |= info->has_wakers && !info->is_sampled &&
					     (info->saw_start || report->view == VIEW_PATH);
		report->profile.purposes.explainer = wait_analysis_explainer(&report->waits);
		report_add_consumer(report, wait_analysis_consumer(&report->waits));
	}
	report->profile.is_filtered = report->filter && *report->filter->description;
	report_add_consumer(report, profile_consumer(&report->profile, info));
	report->profile.purposes.has_path = info->has_wakers && info->saw_start &&
					    !info->is_summary && !info->is_sampled &&
					    !report->profile.is_filtered;
	if (report->profile.purposes.has_path)
		report_add_consumer(report, path_shares_consumer(&report->path, &report->profile));
	report_add_consumer(report, signal_rows_consumer(&report->signals));
	report_add_consumer(report, searches_consumer(&report->searches, &report->profile));
	report_add_consumer(
		report,
		(struct consumer){ .context = report,
				   .thread_end = note_thread_end,
				   .process_end = note_process_end,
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

static bool frame_matches(const struct frame *frame, const regex_t *pattern)
{
	for (uint32_t i = 0; i < frame->location_count; i++)
		if (!regexec(pattern, frame->locations[i].function, 0, NULL, 0))
			return true;
	return !frame->location_count && !regexec(pattern, frame->name, 0, NULL, 0);
}

/* Gives a purpose to the rows under the functions that the user named. */
static void overrule(struct report *report, struct intern *rows, size_t index)
{
	const regex_t *pattern = &report->overrulings->items[index].pattern;
	enum purpose purpose = report->overrulings->items[index].purpose;
	scoped(vec) VEC(int8_t) matches = {}; /* 1 or -1, by frame */

	if (!vec_cover(&matches, frames_count(correlator_stacks(report->correlator)))) {
		report->ran_out_of_memory = true;
		return;
	}
	intern_for_each(struct profile_row, row, rows) {
		const struct profile_row *exchange = row->key.reason.exchange;
		bool is_named = exchange && exchange->is_overruled && exchange->purpose == purpose;

		for (uint32_t i = 0; i < row->key.stack->count && !is_named; i++) {
			const struct frame *frame = row->key.stack->frames[i];

			if (!matches.items[frame->index])
				matches.items[frame->index] =
					frame_matches(frame, pattern) ? 1 : -1;
			is_named = matches.items[frame->index] > 0;
		}
		row->purpose = is_named ? purpose : row->purpose;
		row->is_overruled |= is_named;
		report->has_matched[index] |= is_named;
	}
}

static bool add_path_step(void *context, const struct path_step *step)
{
	path_shares_add(context, step);
	return true;
}

void report_finish(struct report *report, const struct correlator *correlator)
{
	report->ran_out_of_memory |= !wait_analysis_finish(&report->waits, correlator);
	report->ran_out_of_memory |= !profile_finish(&report->profile);
	report->correlator = correlator;
	signal_rows_sort(&report->signals);
	if (report->path.profile)
		report->ran_out_of_memory |=
			!path_walk_to_exit(&report->waits, add_path_step, &report->path) ||
			!path_shares_finish(&report->path);
	for (size_t i = 0; report->overrulings && i < report->overrulings->count; i++) {
		overrule(report, &report->profile.purposes.connections.exchanges, i);
		overrule(report, &report->profile.purposes.connections.parks, i);
		overrule(report, &report->profile.rows, i);
	}
	vec_sort(&report->open_calls, compare_open_calls);
}

void cleanup_report(struct report *report)
{
	intern_for_each(struct sampled_event, event, &report->sampled_events)
		profile_deinit(&event->profile);
	intern_deinit(&report->sampled_events);
	intern_deinit(&report->labels);
	map_deinit(&report->syscall_labels, NULL);
	profile_deinit(&report->profile);
	wait_analysis_deinit(&report->waits);
	process_labels_deinit(&report->process_labels);
	path_shares_deinit(&report->path);
	signal_rows_deinit(&report->signals);
	searches_deinit(&report->searches);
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

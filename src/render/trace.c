#include "render/trace.h"

#include <stdio_ext.h>
#include <sys/wait.h>

#include "analysis/call_traits.h"
#include "base/numbers.h"
#include "base/print.h"
#include "base/scoped.h"
#include "base/text.h"
#include "base/units.h"
#include "model/deaths.h"
#include "render/losses.h"
#include "syscalls/format.h"
#include "syscalls/syscalls.h"

#define BLOCKED_NS (250 * NS_PER_MS)
/* Well below the stream's buffer, so that writes end at a line's end. */
#define FLUSH_BYTES (32 * KIB)

#define PLAIN "\033[0m"
#define BOLD "\033[1m"
#define DIM "\033[2m"
#define RED "\033[31m"
#define YELLOW "\033[33m"

static void paint(const struct trace *trace, const char *colour)
{
	if (trace->options.with_colour)
		print_word(trace->options.out, colour);
}

static void print_seconds(FILE *out, uint64_t ns, int width)
{
	print_digits(out, ns / NS_PER_S, 10, width, ' ');
	putc_unlocked('.', out);
	print_digits(out, ns % NS_PER_S / NS_PER_US, 10, 6, '0');
}

static void print_time_of_day(struct trace *trace, uint64_t time_ns)
{
	uint64_t wall_ns = time_ns + trace->options.wall_offset_ns;
	time_t second = (time_t)(wall_ns / NS_PER_S);
	FILE *out = trace->options.out;
	struct tm local;

	if (second != trace->shown_second && localtime_r(&second, &local))
		strftime(trace->time_of_day, sizeof(trace->time_of_day), "%H:%M:%S.", &local);
	trace->shown_second = second;
	print_word(out, trace->time_of_day);
	print_digits(out, wall_ns % NS_PER_S / NS_PER_US, 10, 6, '0');
}

static void print_prefix(struct trace *trace, uint64_t time_ns, const char *comm, uint32_t tid)
{
	FILE *out = trace->options.out;

	paint(trace, DIM);
	if (trace->options.wall_offset_ns)
		print_time_of_day(trace, time_ns);
	else
		print_seconds(out, less_or_zero(time_ns, trace->origin_ns), 3);
	putc_unlocked(' ', out);
	text_print(out, *comm ? comm : "?", NULL);
	putc_unlocked('/', out);
	print_unsigned(out, tid);
	paint(trace, PLAIN);
	putc_unlocked(' ', out);
}

static void print_location(FILE *out, const struct source_location *location, bool is_inlined)
{
	print_word(out, " > ");
	text_print(out, location->function, NULL);
	if (*location->file) {
		print_word(out, " at ");
		text_print(out, location->file, NULL);
		putc_unlocked(':', out);
		print_unsigned(out, location->line);
	}
	print_word(out, is_inlined ? " (inlined)\n" : "\n");
}

static void print_stack(FILE *out, const struct stack *stack)
{
	for (uint32_t i = 0; i != stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		if (!frame->location_count)
			print_location(out, &(struct source_location){ frame->name, "" }, false);
		for (uint32_t j = 0; j != frame->location_count; j++)
			print_location(out, &frame->locations[j], j + 1 != frame->location_count);
	}
	if (stack->state == STACK_INCOMPLETE)
		print_word(out, " > (incomplete stack)\n");
}

static void print_ending(const struct trace *trace, const struct call *call,
			 const struct call_text *text)
{
	FILE *out = trace->options.out;

	if (call->ending == CALL_RETURNED) {
		print_word(out, " = ");
		if (syscall_outcome(call->syscall, call->ret) == OUTCOME_ERROR)
			paint(trace, RED);
		call_text_print_result(out, text);
		paint(trace, PLAIN);
	} else if (!syscall_returns(call->syscall)) {
		print_word(out, " = ?");
		return;
	} else {
		paint(trace, YELLOW);
		print_word(out, call->ending == CALL_RUNNING	 ? " <unfinished ...>"
				: call->ending == CALL_EXIT_LOST ? " = ? (result lost)"
								 : " = ? (unfinished)");
		paint(trace, PLAIN);
	}
	if (call->ending == CALL_RUNNING || call->lacks_entry)
		return;

	bool is_exact = call->ending == CALL_RETURNED && !(call->flags & ENTER_BEFORE_ATTACH);

	paint(trace, DIM);
	print_word(out, is_exact ? " <" : " <at least ");
	print_seconds(out, call_duration_ns(call), 0);
	putc_unlocked('>', out);
	paint(trace, PLAIN);
}

static void print_call(struct trace *trace, const struct call *call, bool is_resumed)
{
	struct call_text text = call_parts(call);
	FILE *out = trace->options.out;

	print_prefix(trace, call->start_ns, call->thread->comm, call->thread->tid);
	if (is_resumed && call->ending == CALL_RETURNED)
		print_word(out, "<... resumed> ");
	if (call->flags & ENTER_RESUMED)
		print_word(out, "<restart_syscall> ");
	paint(trace, BOLD);
	print_word(out, syscall_name(call->syscall).text);
	paint(trace, PLAIN);
	putc_unlocked('(', out);
	if (call->lacks_entry)
		print_word(out, "...");
	else
		call_text_print_args(out, &text);
	putc_unlocked(')', out);
	print_ending(trace, call, &text);
	putc_unlocked('\n', out);
	if (trace->options.with_stacks && !is_resumed)
		print_stack(out, call->stack);
}

int trace_flush(struct trace *trace, struct cb_error *err)
{
	if (fflush(trace->options.out) != 0 || ferror(trace->options.out))
		return error_errno(err, "write the trace");
	return 0;
}

static int end_line(struct trace *trace, struct cb_error *err)
{
	FILE *out = trace->options.out;

	return __fpending(out) >= FLUSH_BYTES || ferror_unlocked(out) ? trace_flush(trace, err) : 0;
}

static void note_time(struct trace *trace, uint64_t time_ns)
{
	if (!trace->has_origin)
		trace->origin_ns = time_ns;
	trace->has_origin = true;
}

static int on_call_start(void *context, const struct call *call, struct cb_error *err)
{
	struct trace *trace = context;

	note_time(trace, call->start_ns);
	if (!trace->has_io_uring && syscall_is_io_uring(call->syscall)) {
		trace->has_io_uring = true;
		if (trace->options.as_json && !trace->options.with_events)
			fputs("--- this program uses io_uring, whose operations are not shown "
			      "without --events ---\n",
			      trace->options.notes);
	}
	if (trace->options.is_live && !trace->options.as_json &&
	    !map_put(&trace->running, call->thread->index, (void *)call))
		return error_no_memory(err);
	return 0;
}

static int on_call_end(void *context, const struct call *call, struct cb_error *err)
{
	struct trace *trace = context;

	if (trace->options.as_json) {
		TRY(trace_print_json(trace, call, err));
	} else {
		map_remove(&trace->running, call->thread->index);
		print_call(trace, call, map_remove(&trace->announced, call->thread->index));
	}
	return end_line(trace, err);
}

/* A crash has its stack in any case. */
static void print_signal(struct trace *trace, const struct signal *signal)
{
	const struct signal_sender *sender = &signal->sender;
	bool is_fatal = signal->step == SIGNAL_STEP_FATAL;
	FILE *out = trace->options.out;

	print_prefix(trace, signal->time_ns, signal->thread->comm, signal->thread->tid);
	paint(trace, is_fatal ? RED : YELLOW);
	fprintf(out, "--- %s ", signal_name(signal->info.number).text);
	signal_info_print(out, &signal->info);
	print_word(out, " ---");
	paint(trace, PLAIN);
	putc_unlocked('\n', out);
	if (trace->options.with_stacks ||
	    (is_fatal && signal_is_crash(&signal->info, sender->pid, signal->thread->process->pid)))
		print_stack(out, signal->stack);
	if (trace->options.with_stacks && sender->stack->count &&
	    sender->tid != signal->thread->tid) {
		print_word(out, " sent by ");
		text_print(out, sender->comm, NULL);
		fprintf(out, "/%u:\n", sender->tid);
		print_stack(out, sender->stack);
	}
}

static int on_signal(void *context, const struct signal *signal, struct cb_error *err)
{
	struct trace *trace = context;

	note_time(trace, signal->time_ns);
	if (!trace->options.as_json)
		print_signal(trace, signal);
	else if (trace->options.with_events)
		trace_print_signal_json(trace, signal);
	return end_line(trace, err);
}

static void print_operation_result(struct trace *trace, const struct operation_event *event)
{
	static const char *const endings[] = { [OPERATION_UNFINISHED] = "? (unfinished)",
					       [OPERATION_SILENT] =
						       "? (no completion unless it fails)",
					       [OPERATION_END_MISSED] = "? (completion not seen)" };
	FILE *out = trace->options.out;

	print_word(out, " = ");
	if (event->ending != OPERATION_COMPLETED) {
		print_word(out, endings[event->ending]);
	} else if (event->result < 0 && event->result > -4096) {
		paint(trace, operation_error(event->id, event->result) ? RED : PLAIN);
		fprintf(out, "-1 %s (%s)", errno_name((int)-event->result).text,
			strerror((int)-event->result));
		paint(trace, PLAIN);
	} else {
		print_signed(out, event->result);
	}
}

/* io_uring:read(</srv/data>, fixed_file) = 4096 <0.000081> */
static void print_operation(struct trace *trace, const struct operation *operation)
{
	const struct operation_event *event = &operation->event;
	const char *subject = operation_subject(event);
	bool is_path = !details_find(event->details, DETAIL_ARG(0));
	const char *separator = subject ? ", " : "";
	FILE *out = trace->options.out;

	print_prefix(trace, event->start_ns, operation->thread->comm, operation->thread->tid);
	paint(trace, BOLD);
	print_word(out, operation_title(event->id).text);
	paint(trace, PLAIN);
	putc_unlocked('(', out);
	if (subject) {
		putc_unlocked(is_path ? '"' : '<', out);
		text_print(out, subject, is_path ? "\"" : NULL);
		putc_unlocked(is_path ? '"' : '>', out);
	}
	for (int bit = 0; bit < OPERATION_FLAGS; bit++) {
		if (event->flags >> bit & 1) {
			print_word(out, separator);
			print_word(out, operation_flag_name(bit));
			separator = ", ";
		}
	}
	putc_unlocked(')', out);
	print_operation_result(trace, event);
	if (operation_is_timed(event)) {
		paint(trace, DIM);
		print_word(out, event->ending == OPERATION_COMPLETED ? " <" : " <at least ");
		print_seconds(out, operation_duration_ns(event, operation->end_ns), 0);
		putc_unlocked('>', out);
		paint(trace, PLAIN);
	}
	putc_unlocked('\n', out);
	if (trace->options.with_stacks)
		print_stack(out, operation->stack);
}

static int on_operation(void *context, const struct operation *operation, struct cb_error *err)
{
	struct trace *trace = context;

	note_time(trace, operation->event.start_ns);
	trace->has_told_of_operations = true;
	if (!trace->options.as_json)
		print_operation(trace, operation);
	else if (trace->options.with_events)
		trace_print_operation_json(trace, operation);
	return end_line(trace, err);
}

static int on_process_end(void *context, const struct traced_process *process, struct cb_error *err)
{
	struct trace *trace = context;
	int status = process->wait_status;
	FILE *out = trace->options.out;

	if (trace->has_io_uring && !trace->has_told_of_operations && !trace->options.as_json) {
		fputs("--- io_uring is in use, but no operation has been recorded: any are not "
		      "shown ---\n",
		      out);
		trace->has_told_of_operations = true;
	}
	if (!process->has_exited || trace->options.as_json)
		return 0;
	note_time(trace, process->end_ns);
	print_prefix(trace, process->end_ns, process->comm, process->pid);
	if (!process->has_status)
		fputs("+++ exited +++\n", out);
	else if (process->death.is_out_of_memory)
		fprintf(out, "+++ killed by SIGKILL from %s +++\n", death_cause(process).text);
	else if (WIFSIGNALED(status))
		fprintf(out, "+++ killed by %s%s +++\n", signal_name(WTERMSIG(status)).text,
			WCOREDUMP(status) ? " (core dumped)" : "");
	else
		fprintf(out, "+++ exited with %d +++\n", WEXITSTATUS(status));
	return end_line(trace, err);
}

static int on_lost(void *context, const struct lost_event *lost, struct cb_error *err)
{
	struct trace *trace = context;

	/* A trace shows neither. */
	if (lost->kind == LOST_SAMPLES || lost->kind == LOST_SWITCHES)
		return 0;
	fprintf(trace->options.notes, "--- lost: %s %s ---\n", format_count(lost->count).text,
		loss_text(lost->kind < LOSS_KINDS ? lost->kind : LOST_RECORDS)->what);
	return end_line(trace, err);
}

static int compare_starts(const void *a, const void *b)
{
	const struct call *const *first = a, *const *second = b;

	return compare_u64((*first)->start_ns, (*second)->start_ns);
}

static int on_tick(void *context, uint64_t time_ns, struct cb_error *err)
{
	scoped(vec) VEC(struct call *) blocked = {};
	struct trace *trace = context;

	map_for_each(slot, &trace->running) {
		struct call *call = slot->value;

		if (call->start_ns + BLOCKED_NS <= time_ns && syscall_returns(call->syscall) &&
		    !vec_push(&blocked, call))
			return error_no_memory(err);
	}
	vec_sort(&blocked, compare_starts);
	vec_for_each(call, &blocked) {
		map_remove(&trace->running, (*call)->thread->index);
		if (!map_put(&trace->announced, (*call)->thread->index, *call))
			return error_no_memory(err);
		print_call(trace, *call, false);
	}
	return trace_flush(trace, err);
}

struct consumer trace_consumer(struct trace *trace)
{
	return (struct consumer){ .context = trace,
				  .call_start = on_call_start,
				  .call_end = on_call_end,
				  .process_end = on_process_end,
				  .signal = on_signal,
				  .operation = on_operation,
				  .lost = on_lost,
				  .tick = on_tick };
}

void cleanup_trace(struct trace *trace)
{
	map_deinit(&trace->running, NULL);
	map_deinit(&trace->announced, NULL);
	if (trace->scratch)
		fclose(trace->scratch);
	free(trace->scratch_text);
}

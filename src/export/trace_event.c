/*
 * Chrome's trace-event JSON, written as the stream passes. A call is a complete event that points
 * at its stack. Neither Perfetto nor speedscope follows that pointer, so each function is also a
 * begin and an end around the consecutive calls that were made under it.
 */
#include <inttypes.h>

#include "analysis/call_traits.h"
#include "analysis/call_tree.h"
#include "base/numbers.h"
#include "base/print.h"
#include "base/text.h"
#include "export/export.h"
#include "syscalls/format.h"

/* Viewers keep microseconds in doubles, which lose nanoseconds after weeks of uptime. */
#define MAX_FIRST_TIME_NS (3600 * NS_PER_S)

/* Stacks that change with every call would make gigabytes of them, which no viewer opens. */
#define MAX_FUNCTION_BARS 1000000

struct lane {
	const struct tree_node *open; /* the innermost function that has begun */
	uint64_t last_ns;
	uint32_t tid; /* as it was at first: an exec may change it */
};

struct trace {
	FILE *out;
	bool is_out_of_memory;
	bool has_events;
	uint64_t origin_ns;
	uint64_t operations;
	uint64_t function_bars;
	uint64_t arrows;
	uint64_t calls_without_bars;
	VEC(struct lane) lanes; /* by thread index */
	FILE *args_stream;	/* writes to `args` */
	char *args;
	size_t args_size;
	struct call_tree tree;
	struct tree_path path;
};

static void put(struct trace *trace, const char *text)
{
	print_word(trace->out, text);
}

static void put_microseconds(struct trace *trace, uint64_t ns)
{
	print_unsigned(trace->out, ns / NS_PER_US);
	put(trace, ".");
	print_digits(trace->out, ns % NS_PER_US, 10, 3, '0');
}

static int check(struct trace *trace, struct cb_error *err)
{
	if (trace->is_out_of_memory)
		return error_no_memory(err);
	return ferror_unlocked(trace->out) ? error_errno(err, "write") : 0;
}

/* `head` has the phase and the category. The caller closes the object. */
static void open_event(struct trace *trace, const struct traced_thread *thread, const char *head,
		       const char *name, uint64_t time_ns)
{
	put(trace, trace->has_events ? ",\n{" : "\n{");
	trace->has_events = true;
	put(trace, head);
	put(trace, ",\"name\":");
	text_print_json(trace->out, name);
	put(trace, ",\"pid\":");
	print_unsigned(trace->out, thread->process->pid);
	put(trace, ",\"tid\":");
	print_unsigned(trace->out, trace->lanes.items[thread->index].tid);
	put(trace, ",\"ts\":");
	put_microseconds(trace, less_or_zero(time_ns, trace->origin_ns));
}

static void put_extent(struct trace *trace, uint64_t ns, const struct tree_node *leaf)
{
	put(trace, ",\"dur\":");
	put_microseconds(trace, ns);
	if (leaf) {
		put(trace, ",\"sf\":");
		print_unsigned(trace->out, leaf->index + 1);
	}
}

/* The functions reach 1 ns past their calls, so that no rounding can break the nesting. */
static void move_to_stack(struct trace *trace, const struct traced_thread *thread,
			  const struct tree_node *leaf, uint64_t time_ns)
{
	struct lane *lane = &trace->lanes.items[thread->index];
	uint64_t margin_ns = time_ns > lane->last_ns + 2;

	if (leaf == lane->open)
		return;
	trace->is_out_of_memory |= !tree_path_set(&trace->path, leaf);
	for (; lane->open; lane->open = lane->open->parent) {
		if (lane->open->depth <= trace->path.nodes.count &&
		    trace->path.nodes.items[lane->open->depth - 1] == lane->open)
			break;
		open_event(trace, thread, "\"ph\":\"E\",\"cat\":\"stack\"", lane->open->name,
			   lane->last_ns + margin_ns);
		put(trace, "}");
	}
	for (size_t i = lane->open ? lane->open->depth : 0; i < trace->path.nodes.count; i++) {
		open_event(trace, thread, "\"ph\":\"B\",\"cat\":\"stack\"",
			   trace->path.nodes.items[i]->name, time_ns - margin_ns);
		put(trace, "}");
		trace->function_bars++;
	}
	lane->open = leaf;
}

static const char *format_arguments(struct trace *trace, const struct call *call)
{
	if (!trace->args_stream)
		trace->args_stream = open_memstream(&trace->args, &trace->args_size);
	if (trace->args_stream) {
		rewind(trace->args_stream);
		call_text_print_args(
			trace->args_stream,
			&(struct call_text){ call->syscall, call->args, call->details });
		fputc('\0', trace->args_stream);
		if (fflush(trace->args_stream) == 0)
			return trace->args;
	}
	trace->is_out_of_memory = true;
	return "";
}

static void put_arguments(struct trace *trace, const struct call *call)
{
	struct subject_buffer buffer;
	const char *target = call_target(call, &buffer);

	put(trace, ",\"args\":{");
	if (!call->lacks_entry && call->syscall.abi != ABI_UNKNOWN) {
		put(trace, "\"args\":");
		text_print_json(trace->out, format_arguments(trace, call));
		put(trace, ",");
	}
	if (*target) {
		put(trace, "\"on\":");
		text_print_json(trace->out, target);
		put(trace, ",");
	}
	if (call_error(call)) {
		put(trace, "\"errno\":");
		text_print_json(trace->out, errno_name((int)call_error(call)).text);
		put(trace, ",");
	}
	if (call->ending == CALL_RETURNED) {
		put(trace, "\"ret\":");
		print_signed(trace->out, call->ret);
	} else if (call->ending == CALL_SAMPLED) {
		put(trace, "\"estimated\":true");
	} else {
		put(trace, "\"unfinished\":true");
	}
	put(trace, "}");
}

static int on_call_end(void *context, const struct call *call, struct cb_error *err)
{
	struct trace *trace = context;
	struct tree_node *leaf = NULL;

	if (!call_tree_enter_stack(&trace->tree, &leaf, call->stack))
		return error_no_memory(err);

	bool has_room = trace->function_bars < MAX_FUNCTION_BARS;
	/* Captures from other systems have spans of their own, which the bars would cut across. */
	bool has_bars = has_room && call->syscall.abi != ABI_UNKNOWN;

	trace->calls_without_bars += !has_room;
	move_to_stack(trace, call->thread, has_bars ? leaf : NULL, call->start_ns);
	trace->lanes.items[call->thread->index].last_ns = call->end_ns;
	open_event(trace, call->thread, "\"ph\":\"X\",\"cat\":\"syscall\"",
		   syscall_name(call->syscall).text, call->start_ns);
	put_extent(trace, call_duration_ns(call), leaf);
	put_arguments(trace, call);
	put(trace, "}");
	return check(trace, err);
}

/* Operations overlap, so each is a pair of async events, which viewers draw apart from the thread.
 */
static int on_operation(void *context, const struct operation *operation, struct cb_error *err)
{
	struct trace *trace = context;
	const struct operation_event *event = &operation->event;
	struct operation_name title = operation_title(event->id);
	struct tree_node *leaf = NULL;

	if (!call_tree_enter_stack(&trace->tree, &leaf, operation->stack))
		return error_no_memory(err);
	open_event(trace, operation->thread, "\"ph\":\"b\",\"cat\":\"operation\"", title.text,
		   event->start_ns);
	fprintf(trace->out, ",\"id\":%" PRIu64, ++trace->operations);
	if (leaf)
		fprintf(trace->out, ",\"sf\":%" PRIu64, (uint64_t)leaf->index + 1);
	put(trace, ",\"args\":{\"on\":");
	text_print_json(trace->out, operation_subject(event) ?: "");
	if (event->ending == OPERATION_COMPLETED)
		fprintf(trace->out, ",\"ret\":%" PRId64, event->result);
	put(trace, "}}");
	open_event(trace, operation->thread, "\"ph\":\"e\",\"cat\":\"operation\"", title.text,
		   event->start_ns + operation_duration_ns(event, operation->end_ns));
	fprintf(trace->out, ",\"id\":%" PRIu64 "}", trace->operations);
	return check(trace, err);
}

static int on_function(void *context, const struct function_span *span, struct cb_error *err)
{
	struct trace *trace = context;

	open_event(trace, span->thread, "\"ph\":\"X\",\"cat\":\"function\"",
		   span->stack->count ? span->stack->frames[0]->name : "", span->start_ns);
	put_extent(trace, span->end_ns - span->start_ns, NULL);
	put(trace, span->is_finished ? "}" : ",\"args\":{\"unfinished\":true}}");
	return check(trace, err);
}

static void put_arrow_end(struct trace *trace, const struct traced_thread *thread, const char *head,
			  const char *name, uint64_t time_ns)
{
	open_event(trace, thread, head, name, time_ns);
	put(trace, ",\"cat\":\"wakeup\",\"id\":");
	print_unsigned(trace->out, trace->arrows);
	put(trace, "}");
}

/* Viewers tie an arrow to the call around each of its ends or, without "bp", to the next one. */
static int on_wait(void *context, const struct wait *wait, struct cb_error *err)
{
	struct trace *trace = context;
	const struct traced_thread *waker = wait->waker.thread;
	const char *name = wait->is_first ? "start" : "wake";

	if (!waker || (!wait->is_first && (!wait->call || wait->woken_ns == wait->start_ns)))
		return 0;
	trace->arrows++;
	/* A thread's last call ends a little before the kernel tells its parent. */
	put_arrow_end(trace, waker, "\"ph\":\"s\"", name,
		      wait->waker.has_ended ? min_u64(wait->woken_ns, waker->end_ns - 1)
					    : wait->woken_ns);
	put_arrow_end(trace, wait->thread,
		      wait->is_first ? "\"ph\":\"f\"" : "\"ph\":\"f\",\"bp\":\"e\"", name,
		      wait->end_ns);
	return check(trace, err);
}

static int on_thread_start(void *context, const struct traced_thread *thread, struct cb_error *err)
{
	struct trace *trace = context;

	if (!trace->lanes.count)
		trace->origin_ns = less_or_zero(thread->start_ns, MAX_FIRST_TIME_NS);
	if (!vec_cover(&trace->lanes, thread->index))
		return error_no_memory(err);
	trace->lanes.items[thread->index].tid = thread->tid;
	return 0;
}

static void put_name(struct trace *trace, const struct traced_thread *thread, const char *kind,
		     const char *name)
{
	if (!*name)
		return;
	open_event(trace, thread, "\"ph\":\"M\"", kind, 0);
	put(trace, ",\"args\":{\"name\":");
	text_print_json(trace->out, name);
	put(trace, "}}");
}

static void start(void *state, const struct export_job *job, struct consumer *consumers)
{
	struct trace *trace = state;

	trace->out = job->out;
	put(trace, "{\"traceEvents\":[");
	consumers[0] = (struct consumer){
		trace,		 .thread_start = on_thread_start, .call_end = on_call_end,
		.wait = on_wait, .operation = on_operation,	  .function = on_function
	};
}

static int finish(void *state, const struct export_job *job, struct cb_error *err)
{
	struct trace *trace = state;

	for (uint32_t i = 0; i < trace->lanes.count; i++) {
		const struct traced_thread *thread = correlator_thread(job->correlator, i);

		move_to_stack(trace, thread, NULL, UINT64_MAX);
		put_name(trace, thread, "thread_name", thread->comm);
		if (trace->lanes.items[i].tid == thread->process->pid)
			put_name(trace, thread, "process_name", thread->process->comm);
		TRY(check(trace, err));
	}
	if (trace->calls_without_bars)
		job->say("warning: the last %" PRIu64
			 " calls have their stacks only as `sf`, which few "
			 "viewers draw; keep fewer calls with -e or --slower-than",
			 trace->calls_without_bars);
	put(trace, "\n],\"stackFrames\":{");
	intern_for_each(struct tree_node, node, &trace->tree.nodes) {
		put(trace, node->index ? ",\n\"" : "\n\"");
		print_unsigned(trace->out, node->index + 1);
		put(trace, "\":{\"name\":");
		text_print_json(trace->out, node->name);
		if (node->parent) {
			put(trace, ",\"parent\":\"");
			print_unsigned(trace->out, node->parent->index + 1);
			put(trace, "\"");
		}
		put(trace, "}");
		TRY(check(trace, err));
	}
	put(trace, "\n},\"displayTimeUnit\":\"ns\",\"otherData\":{\"scope\":");
	text_print_json(trace->out, job->info->scope);
	put(trace, ",\"origin_ns\":");
	print_unsigned(trace->out, trace->origin_ns);
	put(trace, "}}\n");
	return check(trace, err);
}

static void deinit(void *state)
{
	struct trace *trace = state;

	if (trace->args_stream)
		fclose(trace->args_stream);
	free(trace->args);
	vec_deinit(&trace->lanes);
	vec_deinit(&trace->path.nodes);
	call_tree_deinit(&trace->tree);
}

const struct export_format export_trace_event = {
	.name = "trace-event",
	.summary = "a timeline in JSON, for Perfetto and speedscope",
	.needs_single_calls = true,
	.state_size = sizeof(struct trace),
	.start = start,
	.finish = finish,
	.deinit = deinit,
};

/*
 * A version 5 flight-data-recorder log. Each call is entered under all the functions of its stack
 * and left again, so a function's count and time are those of the calls that it led to.
 */
#include "analysis/call_tree.h"
#include "base/numbers.h"
#include "base/text.h"
#include "export/export.h"
#include "formats/xray/map.h"
#include "formats/xray/writer.h"
#include "syscalls/syscalls.h"

#define BUFFER_BYTES (16 * MIB)

struct timed_call {
	uint64_t start_ns;
	uint64_t end_ns;
	const struct stack *stack;
	struct syscall_id syscall;
};

struct thread_log {
	VEC(struct timed_call) calls;
};

struct xray {
	struct intern threads; /* by index */
	struct call_tree tree; /* a function's id is its name's index plus 1 */
	struct tree_path path;
	struct xray_writer writer;
	VEC(char *) names;
};

static int on_call_end(void *context, const struct call *call, struct cb_error *err)
{
	struct xray *xray = context;
	struct thread_log *log =
		intern(&xray->threads, &call->thread->index, sizeof(call->thread->index), NULL);
	struct timed_call timed = { call->start_ns, call->end_ns, call->stack, call->syscall };

	return log && vec_push(&log->calls, timed) ? 0 : error_no_memory(err);
}

static void start(void *state, const struct export_job *job, struct consumer *consumers)
{
	struct xray *xray = state;

	xray->threads.value_size = sizeof(struct thread_log);
	consumers[0] =
		(struct consumer){ xray, .call_end = on_call_end, .function = export_refuse_spans };
}

static bool write_call(struct xray *xray, const struct timed_call *call)
{
	/* The prefix keeps a syscall apart from the C library's function of that name. */
	char name[sizeof("sys_") + sizeof(struct syscall_name)];
	struct tree_node *leaf = NULL;

	stpcpy(stpcpy(name, "sys_"), syscall_name(call->syscall).text);
	if (!call_tree_enter_stack(&xray->tree, &leaf, call->stack) ||
	    !call_tree_enter(&xray->tree, &leaf, name) || !tree_path_set(&xray->path, leaf))
		return false;
	vec_for_each(node, &xray->path.nodes)
		if (!xray_write_function(&xray->writer, XRAY_ENTER, (*node)->name_index + 1,
					 call->start_ns))
			return false;
	for (; leaf; leaf = leaf->parent)
		if (!xray_write_function(&xray->writer, XRAY_EXIT, leaf->name_index + 1,
					 call->end_ns))
			return false;
	return true;
}

static bool write_thread(struct xray *xray, const struct thread_log *log,
			 const struct correlator *correlator)
{
	const struct traced_thread *thread =
		correlator_thread(correlator, *(const uint32_t *)intern_key(log));
	struct xray_writer *writer = &xray->writer;
	scoped(free) char *name = text_escape(*thread->comm ? thread->comm : "thread", NULL);

	/* `llvm-xray account` fails unless the thread that it visits first has the first record. */
	if (!name ||
	    !xray_start_buffer(writer, thread->process->pid, thread->tid,
			       correlator_totals(correlator)->start_ns) ||
	    !xray_write_custom_event(writer, name))
		return false;
	vec_for_each(call, &log->calls) {
		if (writer->buffer.count > BUFFER_BYTES &&
		    !xray_start_buffer(writer, thread->process->pid, thread->tid, writer->time_ns))
			return false;
		if (!write_call(xray, call))
			return false;
	}
	return true;
}

/* llvm-xray prints names as they are: on a terminal, in folded stacks and between CSV's quotes. */
static char *escape_name(const char *name)
{
	scoped(free) char *safe = text_escape(name, ";");
	char *result = safe ? malloc(strlen(safe) * strlen("\\x22") + 1) : NULL;
	char *end = result;

	for (const char *at = safe; result; at++) {
		if (*at == '"')
			end = stpcpy(end, "\\x22");
		else if (!(*end++ = *at))
			break;
	}
	return result;
}

static int finish(void *state, const struct export_job *job, struct cb_error *err)
{
	struct xray *xray = state;

	if (!xray->threads.values.count)
		return error_set(err, -ENODATA, "there are no calls to put in an XRay log");
	xray_writer_init(&xray->writer, job->out);
	intern_for_each(struct thread_log, log, &xray->threads)
		if (!write_thread(xray, log, job->correlator))
			return error_no_memory(err);
	xray_end_buffer(&xray->writer);
	if (!vec_reserve(&xray->names, xray->tree.names.values.count))
		return error_no_memory(err);
	for (size_t i = 0; i < xray->tree.names.values.count; i++) {
		char *name = escape_name(call_tree_name(&xray->tree, i));

		if (!name)
			return error_no_memory(err);
		xray->names.items[xray->names.count++] = name;
	}
	xray_map_write(job->companion, (const char *const *)xray->names.items, xray->names.count);
	return 0;
}

static void deinit(void *state)
{
	struct xray *xray = state;

	intern_for_each(struct thread_log, log, &xray->threads)
		vec_deinit(&log->calls);
	vec_for_each(name, &xray->names)
		free(*name);
	intern_deinit(&xray->threads);
	call_tree_deinit(&xray->tree);
	vec_deinit(&xray->path.nodes);
	vec_deinit(&xray->writer.buffer);
	vec_deinit(&xray->names);
}

const struct export_format export_xray = {
	.name = "xray",
	.summary = "an XRay log, and FILE.map with its names, for llvm-xray",
	.companion_suffix = XRAY_MAP_SUFFIX,
	.is_binary = true,
	.needs_counts = true,
	.needs_single_calls = true,
	.state_size = sizeof(struct xray),
	.start = start,
	.finish = finish,
	.deinit = deinit,
};

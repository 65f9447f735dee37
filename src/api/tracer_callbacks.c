/* From the public options and callbacks to the recorder's and the correlator's. */

#include "api/handles.h"
#include "api/tracer.h"
#include "record/programs.h"

_Static_assert((int)CB_SCOPE_COMMAND == SCOPE_COMMAND && (int)CB_SCOPE_ALL == SCOPE_ALL &&
		       (int)CB_SCOPE_CONTAINER == SCOPE_CONTAINER,
	       "one list of scopes");
_Static_assert((int)CB_LOST_CALLS == LOST_CALLS && (int)CB_LOST_BINARIES == LOST_BINARIES,
	       "one list of losses");

/* Copies a struct that starts with its size. A newer one is fine if it sets nothing newer. */
static int copy_sized(void *to, size_t our_size, const void *from, const char *name,
		      struct cb_error *err)
{
	size_t size = *(const size_t *)from;

	if (size < 2 * sizeof(size) || size > 4096)
		return error_set(err, -EINVAL, "set `size` to sizeof(struct %s)", name);
	for (size_t i = our_size; i < size; i++)
		if (((const char *)from)[i])
			return error_set(err, -E2BIG,
					 "struct %s has fields that need a newer libcallboard",
					 name);
	memcpy(to, from, min_u64(size, our_size));
	return 0;
}

static int check_options(const struct cb_tracer_options *options, struct cb_error *err)
{
	if (options->scope > CB_SCOPE_ALL)
		return error_set(err, -EINVAL, "no scope has the number %d", options->scope);
	if ((options->scope == CB_SCOPE_COMMAND) != (options->command && *options->command))
		return error_set(err, -EINVAL, "give either a command or another scope");
	if (options->scope != CB_SCOPE_COMMAND && options->scope != CB_SCOPE_ALL &&
	    !options->target)
		return error_set(err, -EINVAL, "this scope needs a target");
	if (options->sample_hz > MAX_SAMPLE_HZ || options->buffer_bytes > MAX_BUFFER_BYTES)
		return error_set(err, -EINVAL, "sample_hz may be %d at most, and buffer_bytes 2 GB",
				 MAX_SAMPLE_HZ);
	return 0;
}

int cb_tracer_open(const struct cb_tracer_options *given, struct cb_tracer **out,
		   struct cb_error *err)
{
	struct cb_tracer_options wanted = {};
	bool is_commands_fault;

	TRY(copy_sized(&wanted, sizeof(wanted), given, "cb_tracer_options", err));
	TRY(check_options(&wanted, err));

	struct record_options options = {
		.command = wanted.scope == CB_SCOPE_COMMAND ? wanted.command : NULL,
		.user = wanted.user,
		.scope = { (enum scope_kind)wanted.scope, wanted.target, wanted.waits,
			   wanted.with_children },
		.unwind = wanted.without_stacks ? UNWIND_NONE : UNWIND_KERNEL,
		.sample_hz = wanted.sample_hz,
		.no_samples = !wanted.sample_hz,
		.assumes_patched_kernel = wanted.patched_kernel,
		.no_switches = !wanted.with_switches,
		.buffer_bytes = wanted.buffer_bytes,
		.duration_ns = wanted.duration_ns,
	};

	if (wanted.syscalls)
		TRY(syscall_filter_add(&options.filter, wanted.syscalls, err));
	if (wanted.failed_only)
		syscall_filter_keep_failed(&options.filter);
	if (wanted.slower_than_ns)
		syscall_filter_keep_slower(&options.filter, wanted.slower_than_ns);
	return tracer_open(&options, out, &is_commands_fault, err);
}

#define DEFINE_FORWARD(callback, type)                                                          \
	static int forward_##callback(void *context, const struct type *object,                 \
				      struct cb_error *err)                                     \
	{                                                                                       \
		const struct cb_tracer_callbacks *to = context;                                 \
		return to->callback ? to->callback(to->context, (const void *)object, err) : 0; \
	}

DEFINE_FORWARD(call_start, call)
DEFINE_FORWARD(call_end, call)
DEFINE_FORWARD(occurrence, occurrence)
DEFINE_FORWARD(process_end, traced_process)

static int forward_lost(void *context, const struct lost_event *lost, struct cb_error *err)
{
	const struct cb_tracer_callbacks *to = context;

	return to->lost ? to->lost(to->context, (enum cb_loss)lost->kind, lost->count, err) : 0;
}

static int forward_tick(void *context, uint64_t time_ns, struct cb_error *err)
{
	const struct cb_tracer_callbacks *to = context;

	return to->tick ? to->tick(to->context, time_ns, err) : 0;
}

int cb_tracer_run(struct cb_tracer *tracer, const struct cb_tracer_callbacks *given,
		  struct cb_error *err)
{
	struct cb_tracer_callbacks callbacks = {};
	struct consumer consumer = {
		.context = &callbacks,
		.call_start = forward_call_start,
		.call_end = forward_call_end,
		.occurrence = forward_occurrence,
		.process_end = forward_process_end,
		.lost = forward_lost,
		.tick = forward_tick,
	};

	TRY(copy_sized(&callbacks, sizeof(callbacks), given, "cb_tracer_callbacks", err));
	return tracer_consume(tracer, &consumer, 1, err);
}

uint32_t cb_process_pid(const struct cb_process *process)
{
	return as_process(process)->pid;
}

const char *cb_process_name(const struct cb_process *process)
{
	return as_process(process)->comm;
}

int cb_process_wait_status(const struct cb_process *process)
{
	return as_process(process)->has_status ? as_process(process)->wait_status : -1;
}

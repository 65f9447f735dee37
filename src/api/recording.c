#include "callboard/recording.h"

#include "analysis/call_traits.h"
#include "api/handles.h"
#include "base/numbers.h"
#include "formats/source.h"
#include "model/callstack_pack.h"
#include "model/syscall_board.h"
#include "resolve/resolver.h"
#include "syscalls/format.h"
#include "syscalls/table.h"

struct cb_thread {
	const struct cb_recording *recording;
	const struct traced_thread *traced;
};

struct cb_recording {
	struct correlator *correlator;
	struct syscall_board board;
	struct callstack_pack pack;
	VEC(struct cb_thread) threads;
	char *warning;
	bool is_summary;
};

DEFINE_SCOPED(recording, struct cb_recording *, cb_recording_close)

static int read_source(struct cb_recording *recording, struct source *source, struct cb_error *err)
{
	struct consumer consumers[] = { syscall_board_consumer(&recording->board),
					callstack_pack_consumer(&recording->pack) };
	struct correlator_options options = { .consumers = consumers,
					      .consumer_count = ARRAY_SIZE(consumers),
					      .keeps_tasks = true };
	scoped(resolver) struct resolver *resolver = NULL;

	TRY(correlator_create(source_info(source), &options, &recording->correlator, err));
	TRY(resolver_create(source_info(source),
			    &(struct resolver_options){ recording->correlator }, &resolver, err));

	struct sink sink = resolver_sink(resolver);

	TRY(source_run(source, &sink, err));
	TRY(correlator_finish(recording->correlator, err));
	for (uint32_t i = 0; i < correlator_totals(recording->correlator)->threads; i++) {
		struct cb_thread thread = { recording,
					    correlator_thread(recording->correlator, i) };

		if (!vec_push(&recording->threads, thread))
			return error_no_memory(err);
	}
	recording->is_summary = source_info(source)->is_summary;
	if (source_warning(source) && !(recording->warning = strdup(source_warning(source))))
		return error_no_memory(err);
	return 0;
}

int cb_recording_open(const char *path, struct cb_recording **out, struct cb_error *err)
{
	scoped(source) struct source *source = NULL;
	scoped(recording) struct cb_recording *recording = calloc(1, sizeof(*recording));

	if (!recording)
		return error_no_memory(err);
	TRY(source_open(path, &source, err));
	TRY(read_source(recording, source, err));
	*out = move(recording);
	return 0;
}

void cb_recording_close(struct cb_recording *recording)
{
	if (!recording)
		return;
	syscall_board_deinit(&recording->board);
	callstack_pack_deinit(&recording->pack);
	correlator_destroy(recording->correlator);
	vec_deinit(&recording->threads);
	free(recording->warning);
	free(recording);
}

const char *cb_recording_warning(const struct cb_recording *recording)
{
	return recording->warning;
}

bool cb_recording_is_summary(const struct cb_recording *recording)
{
	return recording->is_summary;
}

uint64_t cb_recording_lost_calls(const struct cb_recording *recording)
{
	return correlator_totals(recording->correlator)->lost[LOST_CALLS];
}

uint64_t cb_recording_lost_samples(const struct cb_recording *recording)
{
	return correlator_totals(recording->correlator)->lost[LOST_SAMPLES];
}

uint64_t cb_recording_lost_switches(const struct cb_recording *recording)
{
	return correlator_totals(recording->correlator)->lost[LOST_SWITCHES];
}

size_t cb_recording_thread_count(const struct cb_recording *recording)
{
	return recording->threads.count;
}

const struct cb_thread *cb_recording_thread(const struct cb_recording *recording, size_t index)
{
	return index < recording->threads.count ? &recording->threads.items[index] : NULL;
}

uint32_t cb_thread_pid(const struct cb_thread *thread)
{
	return thread->traced->process->pid;
}

uint32_t cb_thread_tid(const struct cb_thread *thread)
{
	return thread->traced->tid;
}

const char *cb_thread_name(const struct cb_thread *thread)
{
	return thread->traced->comm;
}

uint64_t cb_thread_start_ns(const struct cb_thread *thread)
{
	return thread->traced->start_ns;
}

uint64_t cb_thread_end_ns(const struct cb_thread *thread)
{
	return thread->traced->end_ns;
}

size_t cb_thread_call_count(const struct cb_thread *thread)
{
	size_t count;

	syscall_board_calls(&thread->recording->board, thread->traced->index, &count);
	return count;
}

const struct cb_call *cb_thread_call(const struct cb_thread *thread, size_t index)
{
	size_t count;
	const struct call *calls =
		syscall_board_calls(&thread->recording->board, thread->traced->index, &count);

	return index < count ? (const void *)&calls[index] : NULL;
}

const struct cb_call *cb_thread_call_at(const struct cb_thread *thread, uint64_t time_ns)
{
	return (const void *)syscall_board_call_at(&thread->recording->board, thread->traced->index,
						   time_ns);
}

bool cb_thread_has_syscall(const struct cb_thread *thread, uint64_t time_ns)
{
	return syscall_board_has_syscall(&thread->recording->board, thread->traced->index, time_ns);
}

static const char *name_of(struct syscall_id syscall)
{
	const char *name = syscall_layout(syscall).row->name;

	return name ? name : "unknown";
}

const char *cb_call_name(const struct cb_call *call)
{
	return name_of(as_call(call)->syscall);
}

uint32_t cb_call_pid(const struct cb_call *call)
{
	return as_call(call)->thread->process->pid;
}

uint32_t cb_call_tid(const struct cb_call *call)
{
	return as_call(call)->thread->tid;
}

const char *cb_call_thread_name(const struct cb_call *call)
{
	return as_call(call)->thread->comm;
}

char *cb_call_text(const struct cb_call *handle)
{
	const struct call *call = as_call(handle);
	struct call_text text = { call->syscall, call->args, call->details, call->ret };
	scoped(free) char *line = NULL;
	size_t size;
	FILE *out = open_memstream(&line, &size);

	if (!out)
		return NULL;
	fprintf(out, "%s(", syscall_name(call->syscall).text);
	call_text_print_args(out, &text);
	fputs(") = ", out);
	if (cb_call_returned(handle))
		call_text_print_result(out, &text);
	else
		fputc('?', out);
	return fclose(out) == 0 ? move(line) : NULL;
}

int32_t cb_call_number(const struct cb_call *call)
{
	return as_call(call)->syscall.number;
}

const char *cb_call_abi(const struct cb_call *call)
{
	static const char *const names[ABI_COUNT] = { [ABI_UNKNOWN] = "unknown",
						      [ABI_X86_64] = "x86_64",
						      [ABI_I386] = "i386",
						      [ABI_ARM64] = "arm64",
						      [ABI_ARM] = "arm" };

	return names[as_call(call)->syscall.abi];
}

uint64_t cb_call_argument(const struct cb_call *call, size_t index)
{
	return index < SYSCALL_ARGS ? as_call(call)->args[index] : 0;
}

uint64_t cb_call_start_ns(const struct cb_call *call)
{
	return as_call(call)->start_ns;
}

uint64_t cb_call_end_ns(const struct cb_call *call)
{
	return as_call(call)->end_ns;
}

uint64_t cb_call_blocked_ns(const struct cb_call *call)
{
	return as_call(call)->blocked_ns;
}

bool cb_call_returned(const struct cb_call *call)
{
	return as_call(call)->ending == CALL_RETURNED;
}

int64_t cb_call_result(const struct cb_call *call)
{
	return as_call(call)->ret;
}

int cb_call_errno(const struct cb_call *call)
{
	return (int)call_error(as_call(call));
}

size_t cb_call_target(const struct cb_call *call, char *buffer, size_t size)
{
	struct subject_buffer joined;

	return snprintf(buffer, size, "%s", call_target(as_call(call), &joined));
}

const struct cb_stack *cb_call_stack(const struct cb_call *call)
{
	return (const void *)as_call(call)->stack;
}

size_t cb_thread_occurrence_count(const struct cb_thread *thread)
{
	size_t count;

	callstack_pack_occurrences(&thread->recording->pack, thread->traced->index, &count);
	return count;
}

const struct cb_occurrence *cb_thread_occurrence(const struct cb_thread *thread, size_t index)
{
	size_t count;
	const struct occurrence *all =
		callstack_pack_occurrences(&thread->recording->pack, thread->traced->index, &count);

	return index < count ? (const void *)&all[index] : NULL;
}

const struct cb_call *cb_thread_call_behind(const struct cb_thread *thread,
					    const struct cb_occurrence *occurrence)
{
	const struct occurrence *seen = as_occurrence(occurrence);

	if (!seen->is_in_call || !cb_thread_has_syscall(thread, seen->call_start_ns))
		return NULL;
	return cb_thread_call_at(thread, seen->call_start_ns);
}

enum cb_reason cb_occurrence_reason(const struct cb_occurrence *occurrence)
{
	static const enum cb_reason reasons[] = { [REASON_SYSCALL] = CB_REASON_SYSCALL,
						  [REASON_AUTO_SAMPLE] = CB_REASON_AUTO_SAMPLE,
						  [REASON_SWITCH] = CB_REASON_SWITCH };

	return reasons[as_occurrence(occurrence)->reason];
}

uint32_t cb_occurrence_tid(const struct cb_occurrence *occurrence)
{
	return as_occurrence(occurrence)->thread->tid;
}

uint64_t cb_occurrence_time_ns(const struct cb_occurrence *occurrence)
{
	return as_occurrence(occurrence)->time_ns;
}

const char *cb_occurrence_syscall(const struct cb_occurrence *occurrence)
{
	const struct occurrence *seen = as_occurrence(occurrence);

	return seen->is_in_call ? name_of(seen->syscall) : NULL;
}

const struct cb_stack *cb_occurrence_stack(const struct cb_occurrence *occurrence)
{
	return (const void *)as_occurrence(occurrence)->stack;
}

size_t cb_stack_depth(const struct cb_stack *stack)
{
	return as_stack(stack)->count;
}

const struct cb_frame *cb_stack_frame(const struct cb_stack *stack, size_t index)
{
	return index < as_stack(stack)->count ? (const void *)as_stack(stack)->frames[index] : NULL;
}

bool cb_stack_is_complete(const struct cb_stack *stack)
{
	return as_stack(stack)->state == STACK_COMPLETE;
}

const char *cb_frame_name(const struct cb_frame *frame)
{
	return as_frame(frame)->name;
}

const char *cb_frame_module(const struct cb_frame *frame)
{
	return as_frame(frame)->module ? as_frame(frame)->module->id.path : "";
}

uint64_t cb_frame_offset(const struct cb_frame *frame)
{
	return as_frame(frame)->offset;
}

bool cb_frame_is_kernel(const struct cb_frame *frame)
{
	return as_frame(frame)->kind == CODE_KERNEL;
}

const char *cb_frame_location(const struct cb_frame *frame, size_t index, const char **file,
			      uint32_t *line)
{
	if (index >= as_frame(frame)->location_count)
		return NULL;

	const struct source_location *location = &as_frame(frame)->locations[index];

	if (file)
		*file = location->file;
	if (line)
		*line = location->line;
	return location->function;
}

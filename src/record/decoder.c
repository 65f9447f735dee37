#include "record/decoder.h"

#include "base/scoped.h"
#include "record/describe.h"
#include "record/operations.h"
#include "record/plans.h"
#include "record/sums.h"
#include "record/waiting.h"

#define SUM_PERIOD_NS NS_PER_S
#define ONCE_IDS (STACK_ID_ONCE_SWITCH - STACK_ID_ONCE_CALL + 1)

struct decoded_thread {
	struct definition *call_stack;
	struct definition *once[ONCE_IDS];
	/* Of its last switch out: */
	struct definition *away_stack;
	uint64_t away_ns;
	bool is_blocked;
	uint64_t exec_ns;
	detail_text exec_details; /* for the exit of its exec */
};

struct decoder {
	struct labels *labels;
	struct waiting waiting;
	struct sink sink;
	struct map threads;
	uint64_t sample_period_ns;
	bool is_sampled;
	uint64_t time_ns;
	uint64_t summed_ns;
	uint64_t cut_stacks; /* not yet reported */
	detail_text details;
	struct definition *no_stack, *gone_stack, *lost_stack;
	struct sums sums;
	struct operations operations;
	struct definitions definitions;
};

static void thread_destroy(void *value)
{
	struct decoded_thread *thread = value;

	if (!thread)
		return;
	definition_release(thread->call_stack);
	definition_release(thread->away_stack);
	for (size_t i = 0; i < ONCE_IDS; i++)
		definition_release(thread->once[i]);
	vec_deinit(&thread->exec_details);
	free(thread);
}

void decoder_destroy(struct decoder *decoder)
{
	if (!decoder)
		return;
	map_deinit(&decoder->threads, thread_destroy);
	operations_deinit(&decoder->operations);
	sums_deinit(&decoder->sums);
	definitions_deinit(&decoder->definitions);
	definition_release(decoder->no_stack);
	definition_release(decoder->gone_stack);
	definition_release(decoder->lost_stack);
	vec_deinit(&decoder->details);
	if (decoder->labels)
		labels_destroy(decoder->labels);
	waiting_deinit(&decoder->waiting);
	free(decoder);
}

DEFINE_SCOPED(decoder, struct decoder *, decoder_destroy)

int decoder_create(struct programs *programs, struct scope *scope, struct decoder **out,
		   struct cb_error *err)
{
	scoped(decoder) struct decoder *decoder = calloc(1, sizeof(*decoder));

	if (!decoder || !(decoder->no_stack = definition_create(STACK_ID_NONE, 0, "", 0)) ||
	    !(decoder->gone_stack = definition_create(STACK_ID_GONE, 0, "", 0)) ||
	    !(decoder->lost_stack = definition_create(STACK_ID_LOST, 0, "", 0)))
		return error_no_memory(err);
	decoder->gone_stack->state = decoder->lost_stack->state = STACK_INCOMPLETE;
	decoder->lost_stack->is_cut = true;
	decoder->sample_period_ns = programs->sample_hz ? NS_PER_S / programs->sample_hz : 0;
	decoder->is_sampled = programs->options->sampled;
	decoder->definitions.shared = decoder->sums.shared = programs->shared;
	decoder->sums.slots = programs->sums;
	decoder->operations = (struct operations){ &decoder->sink, &programs->options->filter };
	waiting_init(&decoder->waiting, programs, scope);
	TRY(labels_create(scope, &decoder->labels, err));
	*out = move(decoder);
	return 0;
}

/* ---- Stacks ---- */

static int define_stack(struct decoder *decoder, struct decoded_thread *thread,
			const struct stack_record *record, struct cb_error *err)
{
	struct definition *stack =
		definition_create(record->id, record->header.time_ns, record->frames,
				  record->frame_count * sizeof(*record->frames));

	if (!stack)
		return error_no_memory(err);
	stack->state = record->result == WALKED_NOTHING ? STACK_NOT_TAKEN
		       : record->result == WALKED_WHOLE ? STACK_COMPLETE
							: STACK_INCOMPLETE;
	stack->leaf_is_exact = record->leaf_is_exact;
	stack->is_cut = record->result == WALKED_NO_ROOM;
	if (record->id & ID_IS_HASH) {
		definitions_add(&decoder->definitions, stack);
	} else {
		definition_hold(&thread->once[record->id - STACK_ID_ONCE_CALL], stack);
		definition_release(stack);
	}
	return 0;
}

static struct definition *find_stack(struct decoder *decoder, const struct decoded_thread *thread,
				     uint64_t id)
{
	struct definition *stack = NULL;

	if (id & ID_IS_HASH)
		stack = definitions_find(&decoder->definitions, id);
	else if (id == STACK_ID_OF_CALL)
		return thread->call_stack ? thread->call_stack : decoder->no_stack;
	else if (id == STACK_ID_NONE)
		return decoder->no_stack;
	else if (id == STACK_ID_GONE)
		return decoder->gone_stack;
	else if (id >= STACK_ID_ONCE_CALL)
		stack = thread->once[id - STACK_ID_ONCE_CALL];
	if (!stack)
		stack = decoder->lost_stack;
	decoder->cut_stacks += stack->is_cut;
	return stack;
}

/* ---- Ring records ---- */

static bool describe(struct decoder *decoder, const void *items, size_t bytes, struct details *out)
{
	return describe_items(&decoder->details, &decoder->definitions, items, bytes, out);
}

static bool decode_enter(struct decoder *decoder, struct decoded_thread *thread,
			 const struct enter_record *record, size_t bytes, struct event *event)
{
	uint8_t flags = record->header.flags;
	struct definition *stack = find_stack(decoder, thread, record->stack_id);

	/* Any entry but the late one of that exec itself means that its exit was not kept. */
	if (record->start_ns > thread->exec_ns)
		thread->exec_details.count = 0;
	event->kind = EVENT_ENTER;
	event->chain = definition_chain(stack);
	definition_hold(&thread->call_stack, stack);
	event->enter.syscall = record_syscall(&record->header);
	event->enter.start_ns = record->start_ns;
	event->enter.goroutine = record->goroutine;
	event->enter.flags = (flags & RECORD_BEFORE_ATTACH ? ENTER_BEFORE_ATTACH : 0) |
			     (flags & RECORD_SEEN_AT_EXIT ? ENTER_SEEN_AT_EXIT : 0) |
			     (decoder->is_sampled ? ENTER_SAMPLED : 0) |
			     (flags & RECORD_RESUMED ? ENTER_RESUMED : 0) |
			     (flags & RECORD_BY_SOCKETCALL ? ENTER_BY_SOCKETCALL : 0);
	memcpy(event->enter.args, record->args, sizeof(record->args));
	return describe(decoder, record + 1, bytes - sizeof(*record), &event->enter.details);
}

static bool decode_exit(struct decoder *decoder, struct decoded_thread *thread,
			const struct exit_record *record, size_t bytes, struct event *event)
{
	event->kind = EVENT_EXIT;
	event->chain = (struct chain){};
	event->exit.syscall = record_syscall(&record->header);
	event->exit.ret = record->ret;
	event->exit.entry = NULL;
	event->exit.end_ns = record->end_ns;
	if (!describe(decoder, record + 1, bytes - sizeof(*record), &event->exit.details))
		return false;
	if (thread->exec_details.count)
		event->exit.details =
			(struct details){ thread->exec_details.items, thread->exec_details.count };
	thread->exec_details.count = 0;
	return true;
}

static void decode_sample(struct decoder *decoder, struct decoded_thread *thread,
			  const struct sample_record *record, struct event *event)
{
	struct definition *stack = find_stack(decoder, thread, record->stack_id);
	struct call_link call = { LINK_OUTSIDE };

	if (record->header.flags & RECORD_IN_CALL)
		call = (struct call_link){ LINK_INSIDE, record_syscall(&record->header),
					   record->call_start_ns };
	event->chain = definition_chain(stack);
	event->chain.kernel = (const uint64_t *)record->kernel;
	event->chain.kernel_count = record->kernel_count;
	if (record->header.type == RECORD_SAMPLE) {
		event->kind = EVENT_SAMPLE;
		event->sample =
			(struct sample_event){ decoder->sample_period_ns, "cpu-clock", call };
		return;
	}
	definition_hold(&thread->away_stack, stack);
	thread->away_ns = decoder->is_sampled && record->call_start_ns
				  ? min_u64(record->call_start_ns, event->time_ns)
				  : event->time_ns;
	thread->is_blocked = !(record->header.flags & RECORD_PREEMPTED);
	event->kind = EVENT_SWITCH_OUT;
	event->switch_out = (struct switch_out_event){ !thread->is_blocked, record->task_state,
						       call, event->time_ns - thread->away_ns };
}

static void decode_switch_in(struct decoder *decoder, struct decoded_thread *thread,
			     const struct switch_in_record *record, struct event *event)
{
	/* A sampled wait that stands only for the time without a CPU has no wakeup. */
	uint64_t woken_ns =
		record->woken_ns ? min_u64(record->woken_ns, event->time_ns) : thread->away_ns;

	event->kind = EVENT_SWITCH_IN;
	event->chain =
		definition_chain(thread->away_stack ? thread->away_stack : decoder->no_stack);
	event->switch_in.blocked_ns =
		thread->is_blocked ? max_u64(woken_ns, thread->away_ns) - thread->away_ns : 0;
	event->switch_in.blocked_is_known = true;
}

static int send_note(struct decoder *decoder, const struct event *about, struct wait_note note,
		     struct cb_error *err)
{
	struct event event = { .kind = EVENT_WAIT_NOTE,
			       .cpu = about->cpu,
			       .pid = about->pid,
			       .tid = about->tid,
			       .time_ns = about->time_ns,
			       .note = note };

	event.note.text = note.text ?: "";
	return sink_write(&decoder->sink, &event, err);
}

/* What a switch in knows about the wait that it ends, beyond its times. */
static int explain_switch_in(struct decoder *decoder, const struct decoded_thread *thread,
			     const struct switch_in_record *record, const struct event *event,
			     struct cb_error *err)
{
	const struct waker_note *waker = &record->waker;
	char name[sizeof(waker->name) + 1] = "";

	if (record->throttled_ns)
		TRY(send_note(decoder, event,
			      (struct wait_note){ NOTE_THROTTLED, .ns = record->throttled_ns },
			      err));
	if (!thread->is_blocked || (record->woken_ns && waker->has_record))
		return 0;

	struct wait_note note = { NOTE_WAKER, .text = name };

	note.waker = record->woken_ns ? (enum waker_kind)waker->kind : WAKER_UNKNOWN;
	if (note.waker == WAKER_THREAD)
		note.tid = waker->tid;
	if (note.waker == WAKER_KERNEL_THREAD)
		memcpy(name, waker->name, sizeof(waker->name));
	return send_note(decoder, event, note, err);
}

static void decode_signal(struct decoder *decoder, const struct decoded_thread *thread,
			  const struct signal_record *record, struct event *event)
{
	event->kind = EVENT_SIGNAL;
	event->chain = definition_chain(find_stack(decoder, thread, record->stack_id));
	event->signal = (struct signal_event){ record->step, record->other_pid, record->other_tid,
					       record->memory_limit_bytes, record->info };
}

static void decode_wake(struct decoder *decoder, const struct decoded_thread *thread,
			const struct wake_record *record, struct event *event)
{
	event->kind = EVENT_WAKE;
	event->chain = definition_chain(find_stack(decoder, thread, record->stack_id));
	event->wake = (struct wake_event){ record->woken_tid, record->header.flags & RECORD_IN_CALL,
					   record_syscall(&record->header) };
}

static void decode_park(struct decoder *decoder, const struct decoded_thread *thread,
			const struct park_record *record, struct event *event)
{
	event->kind = EVENT_PARK;
	event->chain = definition_chain(find_stack(decoder, thread, record->stack_id));
	event->park.goroutine = record->goroutine;
}

static int take_futex(struct decoder *decoder, const struct futex_record *record,
		      const struct event *event, struct cb_error *err)
{
	struct wait_note owner = { NOTE_LOCK_OWNER, .tid = record->futex.owner_id,
				   .own_id = record->futex.own_id };

	if (record->futex.owner_id)
		TRY(send_note(decoder, event, owner, err));
	return send_note(decoder, event,
			 (struct wait_note){ NOTE_LOCK_NAME, .address = record->futex.address },
			 err);
}

static int take_fault(struct decoder *decoder, const struct fault_record *record,
		      const struct event *event, struct cb_error *err)
{
	const struct definition *file =
		record->file_id ? definitions_find(&decoder->definitions, record->file_id) : NULL;

	if (record->file_id && !file)
		return 0;
	return send_note(
		decoder, event,
		(struct wait_note){ NOTE_MAJOR_FAULT, .text = file ? described_name(file) : "" },
		err);
}

static int take_operation(struct decoder *decoder, const struct decoded_thread *thread,
			  const struct operation_record *record, size_t bytes, struct cb_error *err)
{
	struct details details;

	if (record->step != STEP_SUBMITTED)
		return operations_advance(&decoder->operations, record, err);
	if (!describe(decoder, record + 1, bytes - sizeof(*record), &details))
		return error_no_memory(err);
	return operations_submit(&decoder->operations, record,
				 find_stack(decoder, thread, record->stack_id), details, err);
}

static struct decoded_thread *find_thread(struct decoder *decoder, uint32_t tid)
{
	return map_get_or_add(&decoder->threads, tid, sizeof(struct decoded_thread));
}

static int take_record(struct decoder *decoder, const struct record_header *header, size_t bytes,
		       struct cb_error *err)
{
	struct decoded_thread *thread = find_thread(decoder, header->tid);
	const void *record = header;
	struct definition *file;
	struct event event;
	bool ok = true;

	if (!thread)
		return error_no_memory(err);
	event.cpu = header->cpu;
	event.pid = header->pid;
	event.tid = header->tid;
	event.time_ns = decoder->time_ns = header->time_ns;
	event.snapshot = NULL;
	switch (header->type) {
	case RECORD_ENTER:
		ok = decode_enter(decoder, thread, record, bytes, &event);
		break;
	case RECORD_EXIT:
		ok = decode_exit(decoder, thread, record, bytes, &event);
		break;
	case RECORD_SAMPLE:
	case RECORD_SWITCH_OUT:
		decode_sample(decoder, thread, record, &event);
		break;
	case RECORD_SWITCH_IN:
		TRY(explain_switch_in(decoder, thread, record, &event, err));
		decode_switch_in(decoder, thread, record, &event);
		break;
	case RECORD_SIGNAL:
		decode_signal(decoder, thread, record, &event);
		break;
	case RECORD_WAKE:
		decode_wake(decoder, thread, record, &event);
		break;
	case RECORD_PARK:
		decode_park(decoder, thread, record, &event);
		break;
	case RECORD_FUTEX:
		return take_futex(decoder, record, &event, err);
	case RECORD_FAULT:
		return take_fault(decoder, record, &event, err);
	case RECORD_OPERATION:
		return take_operation(decoder, thread, record, bytes, err);
	case RECORD_CALL:
		return sums_add(
			&decoder->sums, record,
			find_stack(decoder, thread, ((const struct call_record *)record)->stack_id),
			err);
	case RECORD_STACK:
		return define_stack(decoder, thread, record, err);
	case RECORD_FILE:
		if (!(file = describe_file(record)))
			return error_no_memory(err);
		definitions_add(&decoder->definitions, file);
		return 0;
	case RECORD_EXEC:
		thread->exec_ns = header->time_ns;
		thread->exec_details.count = 0;
		return describe_exec(&thread->exec_details, record, bytes) ? 0
									   : error_no_memory(err);
	default:
		return 0;
	}
	return ok ? sink_write(&decoder->sink, &event, err) : error_no_memory(err);
}

/* ---- The collector's events ---- */

static int before_tick(struct decoder *decoder, bool is_last, struct cb_error *err)
{
	uint64_t time_ns = decoder->time_ns;
	struct event lost = { .kind = EVENT_LOST,
			      .time_ns = time_ns,
			      .lost = { LOST_STACKS, decoder->cut_stacks } };

	definitions_trim(&decoder->definitions, time_ns);
	if (is_last || time_ns - decoder->summed_ns >= SUM_PERIOD_NS) {
		decoder->summed_ns = time_ns;
		TRY(sums_flush_all(&decoder->sums, time_ns, err));
	}
	decoder->cut_stacks = 0;
	return lost.lost.count ? sink_write(&decoder->sink, &lost, err) : 0;
}

static int take_event(struct decoder *decoder, struct queued_event *queued, struct cb_error *err)
{
	struct event *event = &queued->event;
	bool is_exec = event->kind == EVENT_COMM && event->comm.is_exec;
	bool ends_program = is_exec || queued->ends_process || event->kind == EVENT_STATUS;

	decoder->time_ns = event->time_ns;
	if (queued->starts_process)
		TRY(waiting_judge(&decoder->waiting, event, queued->cgroup_id, err));
	if (ends_program || event->kind == EVENT_MMAP)
		TRY(sums_flush_process(&decoder->sums, event->pid, event->time_ns, ends_program,
				       err));
	if (is_exec || event->kind == EVENT_STATUS || event->kind == EVENT_THREAD_END)
		TRY(operations_end_thread(&decoder->operations,
					  is_exec ? queued->former_tid : event->tid, event->time_ns,
					  err));
	else if (event->kind == EVENT_MMAP)
		operations_note_mapping(&decoder->operations, event);
	/* The stacks that an exec leaves behind are addresses of the old program. */
	if (is_exec || event->kind == EVENT_THREAD_END)
		thread_destroy(
			map_remove(&decoder->threads, is_exec ? queued->former_tid : event->tid));
	else if (event->kind == EVENT_PROCESS && !event->process.is_title &&
		 !waiting_is_stranger(&decoder->waiting, event->pid))
		event->process.container =
			labels_find(decoder->labels, queued->cgroup_id, &event->process.labels);
	else if (event->kind == EVENT_TICK)
		TRY(before_tick(decoder, false, err));
	TRY(sink_write(&decoder->sink, event, err));
	if (queued->ends_process)
		waiting_forget(&decoder->waiting, event->pid);
	return 0;
}

int decoder_take(struct decoder *decoder, struct queue_span span, const struct sink *sink,
		 struct cb_error *err)
{
	decoder->sink = decoder->sums.sink = waiting_sink(&decoder->waiting, sink);
	span_for_each(item, span)
		TRY(item->is_event ? take_event(decoder, (void *)item->payload, err)
				   : take_record(decoder, (void *)item->payload, item->bytes, err));
	return 0;
}

int decoder_finish(struct decoder *decoder, const struct sink *sink, struct cb_error *err)
{
	decoder->sink = decoder->sums.sink = waiting_sink(&decoder->waiting, sink);
	TRY(operations_end_all(&decoder->operations, decoder->time_ns, err));
	TRY(before_tick(decoder, true, err));
	return sink_write(sink, &(struct event){ .kind = EVENT_TICK, .time_ns = decoder->time_ns },
			  err);
}

/*
 * Takes its input for the steps of a few tasks, any of which may come out of turn or be missing, as
 * after loss. They go through the recorder's stages, into parts or into a profile.
 */
#include "../replay/script.h"
#include "base/cursor.h"
#include "bpf/operation_abi.h"
#include "consume.h"
#include "record/recorder.h"

/* Few requests and values of user_data, so that they collide. */
static void play_operation(struct script *script, struct cursor *in, uint32_t pid, uint32_t tid,
			   uint64_t stack_id)
{
	uint8_t kind = cursor_u8(in), keys = cursor_u8(in);
	bool has_thread = kind % 4 == STEP_SUBMITTED || kind & 4;
	struct operation_record *record =
		script_record(script, RECORD_OPERATION, has_thread ? pid : 0, has_thread ? tid : 0,
			      sizeof(*record));

	record->step = kind % 4;
	record->flags = kind / 8;
	record->request = keys % 4 + (record->step == STEP_SUBMITTED);
	record->user_data = keys / 4 % 2;
	record->ring = 1 + keys / 8 % 2;
	record->interface = keys / 16 % 2;
	record->opcode = cursor_u8(in);
	record->stack_id = stack_id;
}

static void play_step(struct script *script, struct cursor *in, bool is_summary, uint64_t *stack_id)
{
	uint8_t step = cursor_u8(in), ids = cursor_u8(in), value = cursor_u8(in);
	uint32_t pid = FIRST_PID + ids % 4, tid = FIRST_PID + ids / 4 % 8;
	uint32_t other = FIRST_PID + ids / 32;
	struct event event = { .pid = pid, .tid = tid };
	struct task_record *task;

	switch (step % 16) {
	case 0:
		script_task(script, RECORD_JOIN, pid, tid);
		break;
	case 1:
		task = script_task(script, value & 1 ? RECORD_FORK : RECORD_EXEC, pid, tid);
		task->parent_pid = FIRST_PID + value / 2 % 4;
		task->parent_tid = other;
		break;
	case 2:
		script_task(script, RECORD_END, pid, tid)->header.flags =
			value & RECORD_PROCESS_ENDS;
		break;
	case 3:
		script_fork(script, other, pid, tid);
		break;
	case 4:
		event.kind = EVENT_COMM;
		event.comm = (struct comm_event){ "name", value & 1 };
		script_event(script, event);
		break;
	case 5:
		event.kind = EVENT_THREAD_END;
		script_event(script, event);
		break;
	case 6:
		script_map(script, pid, value % 16 * 4096ULL, value / 16 * 4096ULL,
			   step & 16 ? "//anon" : "/nonexistent");
		break;
	case 7:
		*stack_id = script_stack(script, pid, value * 256ULL + 1, step / 16);
		break;
	case 8:
	case 9:
		if (is_summary)
			script_summed_call(script, pid, value, *stack_id);
		else
			script_enter(script, pid, tid, value, *stack_id);
		break;
	case 10:
		if (!is_summary)
			script_exit(script, pid, tid, value);
		break;
	case 11:
		((struct sample_record *)script_record(
			 script, value & 1 ? RECORD_SAMPLE : RECORD_SWITCH_OUT, pid, tid,
			 sizeof(struct sample_record)))
			->stack_id = value & 2 ? STACK_ID_OF_CALL : *stack_id;
		break;
	case 12:
		script_record(script, RECORD_SWITCH_IN, pid, tid, sizeof(struct switch_in_record));
		break;
	case 13:
		script_event(script,
			     (struct event){ EVENT_LOST, .lost = { value % 7, value / 7 } });
		break;
	case 15:
		if (!is_summary)
			play_operation(script, in, pid, tid, *stack_id);
		break;
	default:
		script_pass_time(script, value * 10 * NS_PER_MS);
	}
}

static int feed(void *input, struct queue *queue, struct cb_error *err)
{
	struct script script = { queue, NS_PER_S };
	struct cursor *in = input;
	bool is_summary = cursor_u8(in) & 1;
	uint64_t stack_id = STACK_ID_NONE;

	while (cursor_left(in))
		play_step(&script, in, is_summary, &stack_id);
	return 0;
}

struct cutter {
	struct resolver *resolver;
	struct sink next;
};

static int cut_at_ticks(void *context, const struct event *event, struct cb_error *err)
{
	struct cutter *cutter = context;

	TRY(sink_write(&cutter->next, event, err));
	if (event->kind != EVENT_TICK)
		return 0;
	return resolver_start_part(cutter->resolver, event->time_ns, cutter->next, err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor in = cursor_over(data, size, 0, false);
	const struct replay replay = { feed, &in };
	const struct record_options options = { .replay = &replay, .summary = size && *data & 1 };
	scoped(recorder) struct recorder *recorder = NULL;
	scoped(resolver) struct resolver *resolver = NULL;
	struct consuming consuming = {};
	struct cb_error err;
	bool unused;

	if (recorder_create(&options, &recorder, &unused, &err) < 0 ||
	    resolver_create(recorder_info(recorder),
			    &(struct resolver_options){ .has_parts = true }, &resolver, &err) < 0)
		abort();

	struct cutter cutter = { resolver, consuming_start(&consuming, recorder_info(recorder)) };
	struct sink sink = resolver_sink(resolver);

	resolver_send_to(resolver, (struct sink){ cut_at_ticks, &cutter });
	if (recorder_start(recorder, &err) < 0 || recorder_run(recorder, &sink, &err) < 0)
		abort();
	consuming_end(&consuming);
	return 0;
}

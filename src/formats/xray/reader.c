#include "formats/xray/reader.h"

#include <inttypes.h>

#include "base/intern.h"
#include "base/numbers.h"
#include "base/scoped.h"
#include "model/spans.h"

/* Chains hold FIRST_ADDRESS plus a function's id, in a module that stands for the program. */
#define FIRST_ADDRESS 0x1000
static const struct module_id program = { .path = "[xray]" };

struct thread {
	struct span_stack spans;
	size_t steps_left;
	bool has_started;
};

/* A function record. The file keeps each thread's in buffers, which may be in any order. */
struct step {
	uint64_t time_ns;
	uint64_t offset;
	struct thread *thread;
	uint32_t function;
	uint16_t cpu;
	bool is_entry;
};

struct replay {
	const struct xray_map *map;
	const struct sink *sink;
	VEC(struct step) steps;
	struct intern threads; /* by tid */
	struct intern named;   /* by function; no value */
};

static void cleanup_replay(struct replay *replay)
{
	intern_for_each(struct thread, thread, &replay->threads)
		vec_deinit(&thread->spans.open);
	intern_deinit(&replay->threads);
	intern_deinit(&replay->named);
	vec_deinit(&replay->steps);
}

static int collect(struct replay *replay, struct xray_parser *parser, struct cb_error *warning,
		   struct cb_error *err)
{
	uint64_t ticks_per_s = parser->header.ticks_per_s ?: NS_PER_S;
	struct thread *thread = NULL;
	uint64_t time_ns = 0;

	for (struct xray_record record; xray_next(parser, &record, warning) > 0;) {
		if (record.kind == XRAY_NEW_BUFFER)
			thread = NULL, time_ns = 0;
		if (record.kind < XRAY_ENTER)
			continue;
		if (!thread)
			thread = intern(&replay->threads, &record.tid, sizeof(record.tid), NULL);
		/* The clocks of two CPUs may differ: a thread's records stay in their order. */
		time_ns = max_u64(time_ns, ticks_to_ns(record.ticks, ticks_per_s));

		bool is_entry = record.kind == XRAY_ENTER || record.kind == XRAY_ENTER_ARGS;
		struct step step = { time_ns,	   record.offset, thread,
				     record.value, record.cpu,	  is_entry };

		if (!thread || !vec_push(&replay->steps, step))
			return error_no_memory(err);
		thread->spans.pid = record.pid;
		thread->spans.tid = record.tid;
		thread->steps_left++;
	}
	return 0;
}

static int compare_steps(const void *left, const void *right)
{
	const struct step *a = left, *b = right;

	return compare_u64(a->time_ns, b->time_ns) ?: compare_u64(a->offset, b->offset);
}

static int send(struct replay *replay, const struct step *step, struct event event,
		struct cb_error *err)
{
	event.time_ns = step->time_ns;
	event.pid = step->thread->spans.pid;
	event.tid = step->thread->spans.tid;
	return sink_write(replay->sink, &event, err);
}

static int start_thread(struct replay *replay, const struct step *step, struct cb_error *err)
{
	struct mmap_event code = { FIRST_ADDRESS, XRAY_FUNCTION_IDS, .module = program };

	step->thread->has_started = true;
	TRY(send(replay, step, (struct event){ .kind = EVENT_COMM, .comm.name = "" }, err));
	/* For each thread, because a process is forgotten whenever none of its threads is live. */
	return send(replay, step, (struct event){ .kind = EVENT_MMAP, .mmap = code }, err);
}

static int name_function(struct replay *replay, const struct step *step, struct cb_error *err)
{
	char number[16];
	bool is_new;

	if (!intern(&replay->named, &step->function, sizeof(step->function), &is_new))
		return error_no_memory(err);
	if (!is_new)
		return 0;
	snprintf(number, sizeof(number), "#%" PRIu32, step->function);

	struct source_location location = { xray_map_name(replay->map, step->function) ?: number,
					    "" };
	struct name_event name = { program, step->function, false, &location, 1 };

	return send(replay, step, (struct event){ .kind = EVENT_NAME, .name = name }, err);
}

/*
 * An exception or a longjmp leaves functions without an exit record: they end with the caller
 * that has one. An exit without an entry, as after the recorder's ring wrapped, counts as lost.
 */
static int leave(struct replay *replay, const struct step *step, struct cb_error *err)
{
	struct span_stack *spans = &step->thread->spans;
	size_t reach = min_u64(spans->open.count, MAX_USER_FRAMES);
	size_t inner = 0;

	while (inner < reach && spans->open.items[spans->open.count - 1 - inner].address !=
					FIRST_ADDRESS + step->function)
		inner++;
	if (inner == reach)
		return send(replay, step,
			    (struct event){ .kind = EVENT_LOST, .lost = { LOST_RECORDS, 1 } }, err);
	for (size_t i = 0; i <= inner; i++)
		TRY(span_end(spans, true, step->time_ns, replay->sink, err));
	return 0;
}

static int take_step(struct replay *replay, const struct step *step, struct cb_error *err)
{
	struct thread *thread = step->thread;
	struct span_stack *spans = &thread->spans;

	if (!thread->has_started)
		TRY(start_thread(replay, step, err));
	spans->cpu = step->cpu;
	if (step->is_entry) {
		TRY(name_function(replay, step, err));
		TRY(span_begin(spans, FIRST_ADDRESS + step->function, step->time_ns, replay->sink,
			       err));
	} else {
		TRY(leave(replay, step, err));
	}
	if (--thread->steps_left)
		return 0;
	while (spans->open.count)
		TRY(span_end(spans, false, step->time_ns, replay->sink, err));
	return send(replay, step, (struct event){ .kind = EVENT_THREAD_END }, err);
}

int xray_replay(struct xray_parser *parser, const struct xray_map *map, const struct sink *sink,
		struct cb_error *warning, struct cb_error *err)
{
	scoped(replay) struct replay replay = {
		.map = map,
		.sink = sink,
		.threads.value_size = sizeof(struct thread),
	};

	TRY(collect(&replay, parser, warning, err));
	vec_sort(&replay.steps, compare_steps);
	vec_for_each(step, &replay.steps)
		TRY(take_step(&replay, step, err));
	return 0;
}

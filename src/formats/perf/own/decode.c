#include "formats/perf/own/decode.h"

#include <inttypes.h>

#include "base/numbers.h"

/* A sample's RAW. A field that lies outside it reads as empty, and sticks. */
struct raw {
	struct sample_part part;
	bool is_damaged;
};

static inline void take_fixed(struct raw *raw, void *fields, size_t size)
{
	if (raw->part.size >= size) {
		memcpy(fields, raw->part.bytes, size);
	} else {
		memset(fields, 0, size);
		raw->is_damaged = true;
	}
}

static inline struct sample_part take_bytes(struct raw *raw, struct data_loc loc)
{
	if (loc.size && (size_t)loc.offset + loc.size <= raw->part.size)
		return (struct sample_part){ raw->part.bytes + loc.offset, loc.size };
	raw->is_damaged |= loc.size != 0;
	return (struct sample_part){ (const uint8_t *)"", 0 };
}

/* Strings that each end in a NUL; "" if there are none. */
static inline struct details take_strings(struct raw *raw, struct data_loc loc)
{
	struct sample_part part = take_bytes(raw, loc);

	if (!part.size || !part.bytes[part.size - 1])
		return (struct details){ (const char *)part.bytes, part.size };
	raw->is_damaged = true;
	return (struct details){ "", 0 };
}

static inline const uint64_t *aligned_frames(const uint8_t *bytes, size_t count, uint64_t *space)
{
	return (uintptr_t)bytes % 8 ? memcpy(space, bytes, count * 8) : (const void *)bytes;
}

static inline uint64_t word_at(const uint8_t *bytes, size_t index)
{
	uint64_t word;

	memcpy(&word, bytes + index * sizeof(word), sizeof(word));
	return word;
}

static inline void take_chain(struct sample_part part, uint8_t stack, struct decode_space *space,
			      struct chain *out)
{
	size_t count = part.size / 8;
	size_t at = 0;

	out->state = stack & STACK_STATE_MASK;
	out->leaf_is_exact = stack & STACK_LEAF_IS_EXACT;
	if (count && word_at(part.bytes, 0) == PERF_CONTEXT_KERNEL) {
		while (++at < count && word_at(part.bytes, at) != PERF_CONTEXT_USER)
			continue;
		out->kernel_count = min_u64(at - 1, MAX_KERNEL_FRAMES);
		out->kernel = aligned_frames(part.bytes + 8, out->kernel_count, space->kernel);
	}
	if (++at < count) {
		out->user_count = min_u64(count - at, MAX_USER_FRAMES);
		out->user = aligned_frames(part.bytes + at * 8, out->user_count, space->user);
		if (out->user_count < count - at)
			out->state = STACK_INCOMPLETE;
	}
}

static struct call_link link_of(struct raw_link raw, enum abi abi)
{
	if (raw.state != RAW_LINK_INSIDE && raw.state != RAW_LINK_INSIDE_COMPAT)
		return (struct call_link){ raw.state == RAW_LINK_OUTSIDE ? LINK_OUTSIDE
									 : LINK_UNKNOWN };
	return (struct call_link){
		.state = LINK_INSIDE,
		.syscall = { raw.state == RAW_LINK_INSIDE ? abi : abi_compat(abi), raw.id },
		.start_ns = raw.start_ns,
	};
}

/* Those that decode an event with a chain return its `stack` field. */
static inline uint8_t take_enter(struct raw *raw, enum abi abi, struct event *out)
{
	struct raw_enter fields = {};

	take_fixed(raw, &fields, offsetof(struct raw_enter, goroutine));
	/* The fixed fields end where the details start. */
	if ((fields.details.size ? fields.details.offset : raw->part.size) >= sizeof(fields))
		take_fixed(raw, &fields, sizeof(fields));
	out->enter.goroutine = fields.goroutine;
	out->kind = EVENT_ENTER;
	out->enter.syscall = (struct syscall_id){ abi, fields.id };
	memcpy(out->enter.args, fields.args, sizeof(fields.args));
	out->enter.start_ns = fields.start_ns ? fields.start_ns : out->time_ns;
	out->enter.flags = fields.flags;
	out->enter.details = take_strings(raw, fields.details);
	return fields.stack;
}

static inline void take_exit(struct raw *raw, enum abi abi, struct event *out)
{
	struct raw_exit fields;

	take_fixed(raw, &fields, sizeof(fields));
	out->kind = EVENT_EXIT;
	out->exit = (struct exit_event){ .syscall = { abi, fields.id },
					 .ret = fields.ret,
					 .end_ns = fields.end_ns ? fields.end_ns : out->time_ns,
					 .details = take_strings(raw, fields.details) };
}

static uint8_t take_cpu_clock(struct raw *raw, enum abi abi, uint64_t period, struct event *out)
{
	struct raw_cpu_clock fields;

	take_fixed(raw, &fields, sizeof(fields));
	out->kind = EVENT_SAMPLE;
	out->sample = (struct sample_event){
		.period = period,
		.source = fields.source.size ? take_strings(raw, fields.source).items
					     : own_event_name(OWN_CPU_CLOCK),
		.call = link_of(fields.call, abi),
	};
	return fields.stack;
}

static uint8_t take_switch(struct raw *raw, enum abi abi, struct event *out)
{
	struct raw_switch fields = {};

	take_fixed(raw, &fields,
		   raw->part.size >= sizeof(fields) ? sizeof(fields)
						    : offsetof(struct raw_switch, waited_ns));
	out->kind = EVENT_SWITCH_OUT;
	out->switch_out = (struct switch_out_event){ .preempted = fields.preempted,
						     .task_state = fields.prev_state,
						     .waited_ns = fields.waited_ns,
						     .call = link_of(fields.call, abi) };
	return fields.stack;
}

static uint8_t take_wake(struct raw *raw, enum abi abi, struct event *out)
{
	struct raw_wake fields;

	take_fixed(raw, &fields, sizeof(fields));

	struct call_link call =
		link_of((struct raw_link){ .id = fields.call_id, .state = fields.call_state }, abi);

	out->kind = EVENT_WAKE;
	out->wake =
		(struct wake_event){ fields.woken_tid, call.state == LINK_INSIDE, call.syscall };
	return fields.stack;
}

static uint8_t take_park(struct raw *raw, struct event *out)
{
	struct raw_park fields;

	take_fixed(raw, &fields, sizeof(fields));
	out->kind = EVENT_PARK;
	out->park.goroutine = fields.goroutine;
	return fields.stack;
}

static uint8_t take_signal(struct raw *raw, struct event *out)
{
	struct raw_signal fields;

	take_fixed(raw, &fields, sizeof(fields));
	out->kind = EVENT_SIGNAL;
	/* A step that a later version added changes nothing that we know of. */
	out->signal = (struct signal_event){ fields.step < SIGNAL_STEPS ? fields.step
									: SIGNAL_STEP_IGNORED,
					     fields.other_pid, fields.other_tid,
					     fields.memory_limit_bytes, fields.info };
	return fields.stack;
}

static void take_wait_note(struct raw *raw, struct event *out)
{
	struct raw_wait_note fields;

	take_fixed(raw, &fields, sizeof(fields));
	out->kind = EVENT_WAIT_NOTE;
	out->note = (struct wait_note){
		.kind = fields.kind,
		.waker = fields.waker < WAKER_KINDS ? fields.waker : WAKER_UNKNOWN,
		.tid = fields.tid,
		.own_id = fields.own_id,
		.ns = fields.ns,
		.text = take_strings(raw, fields.text).items,
	};
}

static uint8_t take_operation(struct raw *raw, struct event *out)
{
	struct raw_operation fields;

	take_fixed(raw, &fields, sizeof(fields));
	out->kind = EVENT_OPERATION;
	out->operation = (struct operation_event){
		.id = { fields.interface, fields.opcode },
		.ending = min_u64(fields.ending, OPERATION_END_MISSED),
		.flags = fields.flags,
		.waiter_tid = fields.waiter_tid,
		.start_ns = fields.start_ns,
		.result = fields.result,
		.details = take_strings(raw, fields.details),
	};
	return fields.stack;
}

static uint8_t take_sum(struct raw *raw, enum abi abi, uint32_t *histogram, struct event *out)
{
	struct raw_sum fields;

	take_fixed(raw, &fields, sizeof(fields));

	struct sample_part buckets = take_bytes(raw, fields.histogram);

	memset(histogram, 0, SUM_BUCKETS * sizeof(*histogram));
	if (fields.first_bucket * sizeof(*histogram) + buckets.size >
	    SUM_BUCKETS * sizeof(*histogram))
		raw->is_damaged = true;
	else
		memcpy(histogram + fields.first_bucket, buckets.bytes, buckets.size);
	out->kind = EVENT_SUM;
	out->sum = (struct sum_event){
		.syscall = { fields.compat ? abi_compat(abi) : abi, fields.id },
		.calls = fields.calls,
		.errors = fields.errors,
		.total_ns = fields.total_ns,
		.max_ns = fields.max_ns,
		.histogram = histogram,
	};
	return fields.stack;
}

static void take_name(struct raw *raw, struct source_location *locations, struct event *out)
{
	struct name_event *name = &out->name;
	struct raw_name fields;

	take_fixed(raw, &fields, sizeof(fields));

	struct sample_part id = take_bytes(raw, fields.build_id);
	struct sample_part strings = take_bytes(raw, fields.locations);
	struct cursor in = cursor_over(strings.bytes, strings.size, 0, false);

	out->kind = EVENT_NAME;
	*name = (struct name_event){
		.module = { .path = take_strings(raw, fields.path).items,
			    .build_id.size = min_u64(id.size, BUILD_ID_MAX_BYTES),
			    .inode = fields.inode },
		.offset = fields.offset,
		.is_exact = fields.exact,
		.locations = locations,
	};
	memcpy(name->module.build_id.bytes, id.bytes, name->module.build_id.size);
	while (cursor_left(&in) && name->location_count < MAX_NAME_LOCATIONS) {
		struct source_location *location = &locations[name->location_count++];

		location->function = cursor_string(&in);
		location->file = cursor_string(&in);
		location->line = strtoul(cursor_string(&in), NULL, 10);
	}
	raw->is_damaged |= in.missing_bytes != 0;
}

static void take_process(struct raw *raw, struct event *out)
{
	struct raw_process fields = {};

	take_fixed(raw, &fields, offsetof(struct raw_process, labels));
	/* The fixed fields end where the first string starts. */
	if ((fields.argv.size ? fields.argv.offset : fields.container.offset) >= sizeof(fields))
		take_fixed(raw, &fields, sizeof(fields));

	struct details argv = take_strings(raw, fields.argv);

	out->kind = EVENT_PROCESS;
	out->process = (struct process_event){ argv.items, argv.bytes,
					       take_strings(raw, fields.container).items,
					       .labels = take_strings(raw, fields.labels).items };
}

static void take_status(struct raw *raw, struct event *out)
{
	struct raw_status fields;

	take_fixed(raw, &fields, sizeof(fields));
	out->kind = EVENT_STATUS;
	out->status.wait_status = fields.wait_status;
}

static void take_lost(struct raw *raw, struct event *out)
{
	struct raw_lost fields;

	take_fixed(raw, &fields, sizeof(fields));
	out->kind = EVENT_LOST;
	/* A kind that a later version added is still a loss. */
	out->lost = (struct lost_event){ fields.kind < LOSS_KINDS ? fields.kind : LOST_RECORDS,
					 fields.count };
}

int decode_own_sample(enum own_event own, enum abi abi, const struct perf_record *record,
		      const struct perf_sample *sample, struct decode_space *space,
		      struct event *out, struct cb_error *err)
{
	struct raw raw = { sample->raw };
	uint8_t stack = 0;

	out->cpu = sample->cpu;
	out->pid = sample->pid;
	out->tid = sample->tid;
	out->time_ns = sample->time_ns;
	out->chain = (struct chain){};
	out->snapshot = NULL;
	switch (own) {
	case OWN_ENTER:
	case OWN_SAMPLED_CALL:
		stack = take_enter(&raw, abi, out);
		break;
	case OWN_ENTER_COMPAT:
	case OWN_SAMPLED_CALL_COMPAT:
		stack = take_enter(&raw, abi_compat(abi), out);
		break;
	case OWN_EXIT:
	case OWN_EXIT_COMPAT:
		take_exit(&raw, own == OWN_EXIT ? abi : abi_compat(abi), out);
		break;
	case OWN_CPU_CLOCK:
		stack = take_cpu_clock(&raw, abi, sample->period, out);
		break;
	case OWN_SWITCH:
		stack = take_switch(&raw, abi, out);
		break;
	case OWN_OFF_CPU:
		out->kind = EVENT_SWITCH_IN;
		out->switch_in = (struct switch_in_event){ sample->period,
							   !(sample->id & OFF_CPU_IS_GUESS) };
		stack = sample->id % OFF_CPU_IDS;
		break;
	case OWN_WAKE:
		stack = take_wake(&raw, abi, out);
		break;
	case OWN_PARK:
		stack = take_park(&raw, out);
		break;
	case OWN_WAIT_NOTE:
		take_wait_note(&raw, out);
		break;
	case OWN_SIGNAL:
		stack = take_signal(&raw, out);
		break;
	case OWN_OPERATION:
		stack = take_operation(&raw, out);
		break;
	case OWN_SUM:
		stack = take_sum(&raw, abi, space->histogram, out);
		break;
	case OWN_NAME:
		take_name(&raw, space->locations, out);
		break;
	case OWN_PROCESS:
	case OWN_TITLE:
		take_process(&raw, out);
		out->process.is_title = own == OWN_TITLE;
		break;
	case OWN_STATUS:
		take_status(&raw, out);
		break;
	case OWN_LOST:
		take_lost(&raw, out);
		break;
	default:
		return 0;
	}
	if (raw.is_damaged)
		return error_set(err, -EBADMSG, "the %s sample at offset 0x%" PRIx64 " is damaged",
				 own_event_name(own), record->offset);
	take_chain(sample->callchain, stack, space, &out->chain);
	return 1;
}

struct cursor decode_own_info(const struct perf_record *record, const struct perf_sample *sample)
{
	struct raw raw = { sample->raw };
	struct raw_info fields;

	take_fixed(&raw, &fields, sizeof(fields));
	return part_cursor(take_bytes(&raw, fields.items), record);
}

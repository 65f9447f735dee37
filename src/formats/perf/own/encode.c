#include "formats/perf/own/encode.h"

#include <sys/mman.h>

#include "formats/perf/own/draft.h"

static struct raw_link link_fields(const struct call_link *call, enum abi abi)
{
	if (call->state != LINK_INSIDE)
		return (struct raw_link){ .state = call->state == LINK_OUTSIDE ? RAW_LINK_OUTSIDE
									       : RAW_LINK_UNKNOWN };
	return (struct raw_link){
		.start_ns = call->start_ns,
		.id = call->syscall.number,
		.state = call->syscall.abi == abi ? RAW_LINK_INSIDE : RAW_LINK_INSIDE_COMPAT,
	};
}

static uint8_t *encode_enter(uint8_t *out, const struct event *event, enum abi abi)
{
	const struct enter_event *enter = &event->enter;
	bool is_sampled = enter->flags & ENTER_SAMPLED;
	enum own_event own = enter->syscall.abi == abi ? OWN_ENTER : OWN_ENTER_COMPAT;

	/* Other readers must not count it as a call. */
	if (is_sampled)
		own = own == OWN_ENTER ? OWN_SAMPLED_CALL : OWN_SAMPLED_CALL_COMPAT;

	struct draft draft = start_chain_sample(out, event, OWN_SAMPLE_ID(own), !is_sampled);

	start_raw(&draft, sizeof(struct raw_enter));

	struct raw_enter raw = {
		.common = common_fields(own, event),
		.id = enter->syscall.number,
		.start_ns = enter->start_ns == event->time_ns ? 0 : enter->start_ns,
		.details = put_details(&draft, enter->details),
		.flags = enter->flags,
		.stack = stack_field(&event->chain),
		.goroutine = enter->goroutine,
	};

	memcpy(raw.args, enter->args, sizeof(raw.args));
	return end_raw(&draft, &raw, sizeof(raw));
}

static uint8_t *encode_exit(uint8_t *out, const struct event *event, enum abi abi, uint64_t ip)
{
	const struct exit_event *exit = &event->exit;
	enum own_event own = exit->syscall.abi == abi ? OWN_EXIT : OWN_EXIT_COMPAT;
	struct draft draft = start_sample(out, event, OWN_SAMPLE_ID(own), ip, 1);

	start_raw(&draft, sizeof(struct raw_exit));

	struct raw_exit raw = {
		.common = common_fields(own, event),
		.id = exit->syscall.number,
		.ret = exit->ret,
		.end_ns = exit->end_ns == event->time_ns ? 0 : exit->end_ns,
		.details = put_details(&draft, exit->details),
	};

	return end_raw(&draft, &raw, sizeof(raw));
}

static uint8_t *encode_sample(uint8_t *out, const struct event *event, enum abi abi)
{
	const struct sample_event *sample = &event->sample;
	struct draft draft =
		start_chain_sample(out, event, OWN_SAMPLE_ID(OWN_CPU_CLOCK), sample->period);
	struct raw_cpu_clock raw = { .call = link_fields(&sample->call, abi),
				     .stack = stack_field(&event->chain) };

	start_raw(&draft, sizeof(raw));
	if (strcmp(sample->source, own_event_name(OWN_CPU_CLOCK)) != 0)
		raw.source = put_text(&draft, sample->source, PATH_MAX);
	return end_raw(&draft, &raw, sizeof(raw));
}

static uint8_t *encode_switch_out(uint8_t *out, const struct event *event, enum abi abi,
				  const struct thread_memory *thread)
{
	const struct switch_out_event *leave = &event->switch_out;
	struct draft draft = start_chain_sample(out, event, OWN_SAMPLE_ID(OWN_SWITCH), 1);
	struct raw_switch raw = {
		.common = common_fields(OWN_SWITCH, event),
		.prev_pid = event->tid,
		.prev_state = leave->task_state,
		.call = link_fields(&leave->call, abi),
		.stack = stack_field(&event->chain),
		.preempted = leave->preempted,
		.waited_ns = leave->waited_ns,
	};
	uint16_t misc = PERF_RECORD_MISC_SWITCH_OUT |
			(leave->preempted ? PERF_RECORD_MISC_SWITCH_OUT_PREEMPT : 0);

	memcpy(raw.prev_comm, thread->comm, sizeof(raw.prev_comm));
	start_raw(&draft, sizeof(raw));
	out = end_raw(&draft, &raw, sizeof(raw));
	return put_record(out, event, PERF_RECORD_SWITCH, misc, NULL, 0, NULL);
}

static uint8_t *encode_switch_in(uint8_t *out, const struct event *event)
{
	uint64_t id = OWN_SAMPLE_ID(OWN_OFF_CPU) | stack_field(&event->chain) |
		      (event->switch_in.blocked_is_known ? 0 : OFF_CPU_IS_GUESS);

	out = put_record(out, event, PERF_RECORD_SWITCH, 0, NULL, 0, NULL);

	struct draft draft = start_chain_sample(out, event, id, event->switch_in.blocked_ns);

	return end_record(draft.header, draft.end);
}

static uint8_t *encode_wake(uint8_t *out, const struct event *event, enum abi abi)
{
	const struct wake_event *wake = &event->wake;
	struct call_link call = { wake->is_in_call ? LINK_INSIDE : LINK_OUTSIDE, wake->syscall };
	struct raw_link link = link_fields(&call, abi);
	struct draft draft = start_chain_sample(out, event, OWN_SAMPLE_ID(OWN_WAKE), 1);
	struct raw_wake raw = { common_fields(OWN_WAKE, event), (int32_t)wake->woken_tid, link.id,
				link.state, stack_field(&event->chain) };

	start_raw(&draft, sizeof(raw));
	return end_raw(&draft, &raw, sizeof(raw));
}

static uint8_t *encode_park(uint8_t *out, const struct event *event)
{
	struct draft draft = start_chain_sample(out, event, OWN_SAMPLE_ID(OWN_PARK), 1);
	struct raw_park raw = { common_fields(OWN_PARK, event), event->park.goroutine,
				stack_field(&event->chain) };

	start_raw(&draft, sizeof(raw));
	return end_raw(&draft, &raw, sizeof(raw));
}

static uint8_t *encode_signal(uint8_t *out, const struct event *event)
{
	const struct signal_event *signal = &event->signal;
	struct draft draft = start_chain_sample(out, event, OWN_SAMPLE_ID(OWN_SIGNAL), 1);
	struct raw_signal raw = { common_fields(OWN_SIGNAL, event),
				  signal->info,
				  signal->memory_limit_bytes,
				  signal->other_pid,
				  signal->other_tid,
				  signal->step,
				  stack_field(&event->chain) };

	start_raw(&draft, sizeof(raw));
	return end_raw(&draft, &raw, sizeof(raw));
}

static uint8_t *encode_wait_note(uint8_t *out, const struct event *event)
{
	const struct wait_note *note = &event->note;
	struct draft draft = start_bookkeeping(out, event, OWN_WAIT_NOTE);
	struct raw_wait_note raw = { .common = common_fields(OWN_WAIT_NOTE, event),
				     .ns = note->ns,
				     .tid = (int32_t)note->tid,
				     .own_id = (int32_t)note->own_id,
				     .kind = note->kind,
				     .waker = note->waker };

	start_raw(&draft, sizeof(raw));
	raw.text = put_text(&draft, note->text, PATH_MAX);
	return end_raw(&draft, &raw, sizeof(raw));
}

static uint8_t *encode_operation(uint8_t *out, const struct event *event)
{
	const struct operation_event *operation = &event->operation;
	struct draft draft = start_chain_sample(out, event, OWN_SAMPLE_ID(OWN_OPERATION), 1);

	start_raw(&draft, sizeof(struct raw_operation));

	struct raw_operation raw = {
		.common = common_fields(OWN_OPERATION, event),
		.start_ns = operation->start_ns,
		.result = operation->result,
		.waiter_tid = (int32_t)operation->waiter_tid,
		.details = put_details(&draft, operation->details),
		.interface = operation->id.interface,
		.opcode = operation->id.opcode,
		.ending = operation->ending,
		.flags = operation->flags,
		.stack = stack_field(&event->chain),
	};

	return end_raw(&draft, &raw, sizeof(raw));
}

/* perf weighs a sample by its period, so one sample carries the calls and another their time. */
static uint8_t *encode_sum(uint8_t *out, const struct event *event, enum abi abi)
{
	const struct sum_event *sum = &event->sum;
	struct draft draft = start_chain_sample(out, event, OWN_SAMPLE_ID(OWN_SUM), sum->calls);
	size_t first = 0;
	size_t after = SUM_BUCKETS;

	while (after && !sum->histogram[after - 1])
		after--;
	while (first < after && !sum->histogram[first])
		first++;
	start_raw(&draft, sizeof(struct raw_sum));

	struct raw_sum raw = {
		.common = common_fields(OWN_SUM, event),
		.id = sum->syscall.number,
		.compat = sum->syscall.abi != abi,
		.stack = stack_field(&event->chain),
		.first_bucket = first,
		.calls = sum->calls,
		.errors = sum->errors,
		.total_ns = sum->total_ns,
		.max_ns = sum->max_ns,
		.histogram = put_bytes(&draft, sum->histogram + first,
				       (after - first) * sizeof(*sum->histogram)),
	};
	struct raw_sum_time time = { common_fields(OWN_SUM_TIME, event), raw.id, raw.compat };

	out = end_raw(&draft, &raw, sizeof(raw));
	draft = start_chain_sample(out, event, OWN_SAMPLE_ID(OWN_SUM_TIME), sum->total_ns);
	start_raw(&draft, sizeof(time));
	return end_raw(&draft, &time, sizeof(time));
}

static struct data_loc put_locations(struct draft *draft, const struct name_event *name)
{
	const size_t overhead_bytes = sizeof("4294967295") + 2;
	size_t count = min_u64(name->location_count, MAX_NAME_LOCATIONS);
	size_t first = name->location_count - count;
	size_t max_length = MAX_TEXT_BYTES;
	size_t total_bytes = 0;
	uint8_t *start = draft->end;

	for (size_t i = first; i < first + count; i++)
		total_bytes += strlen(name->locations[i].function) +
			       strlen(name->locations[i].file) + overhead_bytes;
	if (count && total_bytes > MAX_TEXT_BYTES)
		max_length = (MAX_TEXT_BYTES / count - overhead_bytes) / 2;
	for (size_t i = first; i < first + count; i++) {
		put_text(draft, name->locations[i].function, max_length);
		put_text(draft, name->locations[i].file, max_length);
		draft->end += sprintf((char *)draft->end, "%u", name->locations[i].line) + 1;
	}
	return (struct data_loc){ .offset = start - draft->raw, .size = draft->end - start };
}

static uint8_t *encode_name(uint8_t *out, const struct event *event)
{
	const struct name_event *name = &event->name;
	const struct build_id *id = &name->module.build_id;
	struct draft draft = start_bookkeeping(out, event, OWN_NAME);
	struct raw_name raw = { .common = common_fields(OWN_NAME, event),
				.offset = name->offset,
				.inode = name->module.inode,
				.exact = name->is_exact };

	start_raw(&draft, sizeof(raw));
	raw.path = put_text(&draft, name->module.path, PATH_MAX - 1);
	raw.build_id = put_bytes(&draft, id->bytes, min_u64(id->size, sizeof(id->bytes)));
	raw.locations = put_locations(&draft, name);
	return end_raw(&draft, &raw, sizeof(raw));
}

static uint8_t *encode_process(uint8_t *out, const struct event *event)
{
	enum own_event own = event->process.is_title ? OWN_TITLE : OWN_PROCESS;
	struct draft draft = start_bookkeeping(out, event, own);
	struct raw_process raw = { .common = common_fields(own, event) };

	start_raw(&draft, sizeof(raw));
	raw.argv = put_strings(&draft, event->process.argv, event->process.argv_bytes);
	raw.container = put_text(&draft, event->process.container, PATH_MAX / 2);
	raw.labels = put_text(&draft, event->process.labels ?: "", PATH_MAX / 2);
	return end_raw(&draft, &raw, sizeof(raw));
}

static uint8_t *encode_status(uint8_t *out, const struct event *event)
{
	struct draft draft = start_bookkeeping(out, event, OWN_STATUS);
	struct raw_status raw = { common_fields(OWN_STATUS, event), event->status.wait_status };

	start_raw(&draft, sizeof(raw));
	return end_raw(&draft, &raw, sizeof(raw));
}

/* The event whose records are missing, for perf; OWN_EVENTS if the loss is not one of records. */
static enum own_event event_of_loss(enum loss_kind kind)
{
	switch (kind) {
	case LOST_CALLS:
		return OWN_ENTER;
	case LOST_EXITS:
		return OWN_EXIT;
	case LOST_SWITCHES:
		return OWN_SWITCH;
	case LOST_OPERATIONS:
		return OWN_OPERATION;
	case LOST_SAMPLES:
	case LOST_TASK_EVENTS:
	case LOST_RECORDS:
		return OWN_CPU_CLOCK;
	default:
		return OWN_EVENTS;
	}
}

static uint8_t *encode_lost(uint8_t *out, const struct event *event)
{
	struct draft draft = start_bookkeeping(out, event, OWN_LOST);
	struct raw_lost raw = { common_fields(OWN_LOST, event), event->lost.count,
				event->lost.kind };
	enum own_event own = event_of_loss(event->lost.kind);
	const uint64_t words[] = { OWN_SAMPLE_ID(own), event->lost.count };

	start_raw(&draft, sizeof(raw));
	out = end_raw(&draft, &raw, sizeof(raw));
	if (own == OWN_EVENTS)
		return out;
	return put_record(out, event, PERF_RECORD_LOST, 0, words, ARRAY_SIZE(words), NULL);
}

static uint8_t *encode_mmap(uint8_t *out, const struct event *event)
{
	const struct module_id *module = &event->mmap.module;
	bool is_kernel = event->pid == KERNEL_PID;
	uint16_t misc = is_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
	uint64_t words[] = { pair(event->pid, event->tid),
			     event->mmap.start,
			     event->mmap.size,
			     event->mmap.file_offset,
			     0,
			     module->inode,
			     0,
			     pair(PROT_READ | PROT_EXEC, MAP_PRIVATE) };

	if (module->build_id.size) {
		uint8_t identity[24] = { min_u64(module->build_id.size, BUILD_ID_MAX_BYTES) };

		memcpy(identity + 4, module->build_id.bytes, identity[0]);
		memcpy(&words[4], identity, sizeof(identity));
		misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
	}
	return put_record(out, event, PERF_RECORD_MMAP2, misc, words, ARRAY_SIZE(words),
			  is_kernel && !strcmp(module->path, KERNEL_MODULE) ? KERNEL_MAPPING
									    : module->path);
}

static uint8_t *encode_task(uint8_t *out, const struct event *event, uint32_t type,
			    uint32_t parent_pid, uint32_t parent_tid)
{
	const uint64_t words[] = { pair(event->pid, parent_pid), pair(event->tid, parent_tid),
				   event->time_ns };

	return put_record(out, event, type, 0, words, ARRAY_SIZE(words), NULL);
}

static uint8_t *encode_comm(uint8_t *out, const struct event *event)
{
	uint64_t task = pair(event->pid, event->tid);

	return put_record(out, event, PERF_RECORD_COMM,
			  event->comm.is_exec ? PERF_RECORD_MISC_COMM_EXEC : 0, &task, 1,
			  event->comm.name);
}

uint8_t *encode_event(uint8_t *out, const struct event *event, enum abi abi,
		      struct thread_memory *thread)
{
	switch (event->kind) {
	case EVENT_ENTER:
		thread->call_ip = event->chain.user_count ? event->chain.user[0] : 0;
		return encode_enter(out, event, abi);
	case EVENT_EXIT:
		return encode_exit(out, event, abi, thread->call_ip);
	case EVENT_SAMPLE:
		return encode_sample(out, event, abi);
	case EVENT_SWITCH_OUT:
		return encode_switch_out(out, event, abi, thread);
	case EVENT_SWITCH_IN:
		return encode_switch_in(out, event);
	case EVENT_WAKE:
		return encode_wake(out, event, abi);
	case EVENT_PARK:
		return encode_park(out, event);
	case EVENT_WAIT_NOTE:
		return encode_wait_note(out, event);
	case EVENT_SIGNAL:
		return encode_signal(out, event);
	case EVENT_OPERATION:
		return encode_operation(out, event);
	case EVENT_SUM:
		return encode_sum(out, event, abi);
	case EVENT_FORK:
		return encode_task(out, event, PERF_RECORD_FORK, event->fork.parent_pid,
				   event->fork.parent_tid);
	case EVENT_COMM:
		return encode_comm(out, event);
	case EVENT_MMAP:
		return encode_mmap(out, event);
	case EVENT_PROCESS:
		return encode_process(out, event);
	case EVENT_STATUS:
		return encode_status(out, event);
	case EVENT_THREAD_END:
		return encode_task(out, event, PERF_RECORD_EXIT, event->pid, event->tid);
	case EVENT_NAME:
		return encode_name(out, event);
	case EVENT_LOST:
		return encode_lost(out, event);
	default: /* ticks, and the spans that only other formats have */
		return out;
	}
}

uint8_t *encode_info(uint8_t *out, const struct blob *items, uint64_t time_ns)
{
	const struct event event = { .time_ns = time_ns };
	struct draft draft = start_bookkeeping(out, &event, OWN_INFO);
	struct raw_info raw = { .common = common_fields(OWN_INFO, &event) };

	start_raw(&draft, sizeof(raw));
	raw.items = put_strings(&draft, (const char *)items->bytes.items, items->bytes.count);
	return end_raw(&draft, &raw, sizeof(raw));
}

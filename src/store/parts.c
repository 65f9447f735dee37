#include "store/parts.h"

#include "base/numbers.h"
#include "base/scoped.h"
#include "syscalls/syscalls.h"

/* An event with its own copy of what it points to. */
struct carried_event {
	bool is_current;
	struct event event;
	VEC(uint64_t) storage;
};

struct carried_thread {
	uint32_t pid;
	char comm[64];
	struct carried_event call;
	struct carried_event wait;
};

/* The container's name follows the arguments. */
struct carried_label {
	uint32_t argv_bytes;
	char text[];
};

static void thread_destroy(void *value)
{
	struct carried_thread *thread = value;

	if (!thread)
		return;
	vec_deinit(&thread->call.storage);
	vec_deinit(&thread->wait.storage);
	free(thread);
}

void parts_deinit(struct parts *parts)
{
	processes_deinit(&parts->processes);
	part_names_deinit(&parts->names);
	map_deinit(&parts->threads, thread_destroy);
	map_deinit(&parts->labels, free);
}

static void *put_copy(void **end, const void *bytes, size_t size)
{
	void *start = *end;

	if (size)
		*end = mempcpy(start, bytes, size);
	return start;
}

static bool carry(struct carried_event *carried, const struct event *event)
{
	const struct chain *chain = &event->chain;
	struct event *copy = &carried->event;
	size_t detail_bytes = event->kind == EVENT_ENTER ? event->enter.details.bytes : 0;

	if (!vec_reserve(&carried->storage,
			 chain->kernel_count + chain->user_count + detail_bytes / 8 + 1))
		return false;

	void *end = carried->storage.items;

	*copy = *event;
	copy->chain.kernel = put_copy(&end, chain->kernel, chain->kernel_count * sizeof(uint64_t));
	copy->chain.user = put_copy(&end, chain->user, chain->user_count * sizeof(uint64_t));
	if (event->kind == EVENT_ENTER)
		copy->enter.details.items =
			put_copy(&end, event->enter.details.items, detail_bytes);
	carried->is_current = true;
	return true;
}

static bool name_thread(struct parts *parts, const struct event *event, const char *comm)
{
	struct carried_thread *thread = map_get(&parts->threads, event->tid);

	if (!thread) {
		thread = calloc(1, sizeof(*thread));
		if (!thread || !map_put(&parts->threads, event->tid, thread)) {
			free(thread);
			return false;
		}
	}
	thread->pid = event->pid;
	snprintf(thread->comm, sizeof(thread->comm), "%s", comm);
	return true;
}

static struct process_event label_fields(const struct carried_label *label)
{
	return (struct process_event){ label->text, label->argv_bytes,
				       label->text + label->argv_bytes };
}

static bool set_label(struct parts *parts, uint32_t pid, struct process_event fields)
{
	size_t container_bytes = strlen(fields.container) + 1;
	struct carried_label *label = malloc(sizeof(*label) + fields.argv_bytes + container_bytes);

	if (!label)
		return false;
	label->argv_bytes = fields.argv_bytes;
	memcpy(mempcpy(label->text, fields.argv, fields.argv_bytes), fields.container,
	       container_bytes);
	free(map_remove(&parts->labels, pid));
	if (map_put(&parts->labels, pid, label))
		return true;
	free(label);
	return false;
}

static bool follow_fork(struct parts *parts, const struct event *event)
{
	const struct carried_label *label = map_get(&parts->labels, event->fork.parent_pid);

	thread_destroy(map_remove(&parts->threads, event->tid));

	const struct carried_thread *parent = map_get(&parts->threads, event->fork.parent_tid);

	if (label && event->pid != event->fork.parent_pid &&
	    !set_label(parts, event->pid, label_fields(label)))
		return false;
	return name_thread(parts, event, parent ? parent->comm : "");
}

static bool is_in_exec(const struct carried_thread *thread)
{
	return thread->call.is_current &&
	       !strncmp(syscall_name(thread->call.event.enter.syscall).text, "execve", 6);
}

/* After an exec, the addresses would be looked up in the new program. */
static void drop_user_stack(struct carried_event *carried)
{
	struct chain *chain = &carried->event.chain;

	chain->user_count = 0;
	chain->user_id = 0;
	if (chain->state != STACK_NOT_TAKEN)
		chain->state = STACK_INCOMPLETE;
}

/* Only the caller of an exec lives on, as the first thread. */
static bool follow_exec(struct parts *parts, uint32_t pid)
{
	const struct process *process = processes_find(&parts->processes, pid);
	scoped(vec) VEC(uint32_t) others = {};

	part_names_forget(&parts->names, pid);
	if (!process || (process->thread_count == 1 && map_get(&parts->threads, pid)))
		return true;
	map_for_each(slot, &parts->threads)
		if (((struct carried_thread *)slot->value)->pid == pid && slot->key != pid &&
		    !vec_push(&others, slot->key))
			return false;
	vec_for_each(tid, &others) {
		struct carried_thread *thread = map_remove(&parts->threads, *tid);

		if (is_in_exec(thread)) {
			thread_destroy(map_remove(&parts->threads, pid));
			if (map_put(&parts->threads, pid, thread))
				continue;
		}
		thread_destroy(thread);
	}
	return true;
}

static bool follow_comm(struct parts *parts, const struct event *event)
{
	if (event->comm.is_exec && !follow_exec(parts, event->pid))
		return false;

	struct carried_thread *thread = map_get(&parts->threads, event->tid);

	if (thread && event->comm.is_exec)
		drop_user_stack(&thread->call);
	return name_thread(parts, event, event->comm.name);
}

static void follow_thread_end(struct parts *parts, const struct event *event)
{
	const struct process *process = processes_find(&parts->processes, event->pid);

	thread_destroy(map_remove(&parts->threads, event->tid));
	if (process && process->thread_count > 1)
		return;
	free(map_remove(&parts->labels, event->pid));
	part_names_forget(&parts->names, event->pid);
}

/* It comes before the table of processes sees the event. False when out of memory. */
static bool follow(struct parts *parts, const struct event *event)
{
	struct carried_thread *thread = map_get(&parts->threads, event->tid);

	switch (event->kind) {
	case EVENT_ENTER:
		return !thread || carry(&thread->call, event);
	case EVENT_SWITCH_OUT:
		return !thread || carry(&thread->wait, event);
	case EVENT_EXIT:
	case EVENT_SWITCH_IN:
		if (thread)
			(event->kind == EVENT_EXIT ? &thread->call : &thread->wait)->is_current =
				false;
		return true;
	case EVENT_FORK:
		return follow_fork(parts, event);
	case EVENT_COMM:
		return follow_comm(parts, event);
	case EVENT_PROCESS:
		return set_label(parts, event->pid, event->process);
	case EVENT_THREAD_END:
		follow_thread_end(parts, event);
		return true;
	default:
		return true;
	}
}

static int send_named(struct parts *parts, const struct event *event, const struct sink *sink,
		      struct cb_error *err)
{
	TRY(part_names_supply(&parts->names, &parts->processes, event, sink, err));
	return sink_write(sink, event, err);
}

int parts_write(struct parts *parts, const struct event *event, const struct sink *sink,
		struct cb_error *err)
{
	if (!follow(parts, event))
		return error_no_memory(err);
	if (event->kind == EVENT_NAME)
		TRY(part_names_keep(&parts->names, &parts->processes, event, err));
	TRY(processes_apply(&parts->processes, event, err));
	return send_named(parts, event, sink, err);
}

const struct enter_event *parts_open_call(const struct parts *parts, uint32_t tid)
{
	const struct carried_thread *thread = map_get(&parts->threads, tid);

	return thread && thread->call.is_current ? &thread->call.event.enter : NULL;
}

/* A process takes its name from the first of its threads that a reader sees. */
static int replay_comms(const struct parts *parts, bool of_first_threads, uint64_t time_ns,
			const struct sink *sink, struct cb_error *err)
{
	map_for_each(slot, &parts->threads) {
		const struct carried_thread *thread = slot->value;
		const struct event event = { .kind = EVENT_COMM,
					     .pid = thread->pid,
					     .tid = slot->key,
					     .time_ns = time_ns,
					     .comm.name = thread->comm };

		if ((event.pid == event.tid) == of_first_threads)
			TRY(sink_write(sink, &event, err));
	}
	return 0;
}

static int replay_process(const struct parts *parts, const struct process *process,
			  uint64_t time_ns, const struct sink *sink, struct cb_error *err)
{
	const struct carried_label *label = map_get(&parts->labels, process->pid);
	struct event event = {
		.kind = EVENT_PROCESS, .pid = process->pid, .tid = process->pid, .time_ns = time_ns
	};

	TRY(process_replay_mappings(process, time_ns, sink, err));
	if (!label)
		return 0;
	event.process = label_fields(label);
	return sink_write(sink, &event, err);
}

static int replay_carried(struct parts *parts, const struct carried_event *carried, uint32_t tid,
			  uint64_t time_ns, const struct sink *sink, struct cb_error *err)
{
	struct event event = carried->event;

	event.tid = tid;
	event.time_ns = time_ns;
	return carried->is_current ? send_named(parts, &event, sink, err) : 0;
}

int parts_start_next(struct parts *parts, uint64_t time_ns, const struct sink *sink,
		     struct cb_error *err)
{
	part_names_next_part(&parts->names);
	TRY(sink_write(sink, &(struct event){ .kind = EVENT_TICK, .time_ns = time_ns }, err));
	TRY(replay_comms(parts, true, time_ns, sink, err));
	TRY(replay_comms(parts, false, time_ns, sink, err));
	map_for_each(slot, &parts->processes.by_pid)
		TRY(replay_process(parts, slot->value, time_ns, sink, err));
	map_for_each(slot, &parts->threads) {
		const struct carried_thread *thread = slot->value;

		TRY(replay_carried(parts, &thread->call, slot->key, time_ns, sink, err));
		TRY(replay_carried(parts, &thread->wait, slot->key, time_ns, sink, err));
	}
	return 0;
}

static int clip_enter(struct clipper *clipper, const struct event *event, struct cb_error *err)
{
	struct event clipped = *event;

	clipped.enter.start_ns = clipper->start_ns;
	clipped.enter.flags |= ENTER_BEFORE_ATTACH;
	if (!map_put(&clipper->clipped, event->tid, clipper))
		return error_no_memory(err);
	return sink_write(&clipper->next, &clipped, err);
}

static int clip_inside_call(struct clipper *clipper, const struct event *event,
			    struct cb_error *err)
{
	struct event clipped = *event;
	struct call_link *link = event->kind == EVENT_SAMPLE	   ? &clipped.sample.call
				 : event->kind == EVENT_SWITCH_OUT ? &clipped.switch_out.call
								   : NULL;

	if (link && link->state == LINK_INSIDE)
		link->start_ns = max_u64(link->start_ns, clipper->start_ns);
	if (event->kind == EVENT_EXIT)
		clipped.exit.end_ns = max_u64(event->exit.end_ns, clipper->start_ns);
	if (event->kind == EVENT_EXIT || event->kind == EVENT_ENTER ||
	    event->kind == EVENT_THREAD_END)
		map_remove(&clipper->clipped, event->tid);
	return sink_write(&clipper->next, &clipped, err);
}

int clipper_write(void *clipper, const struct event *event, struct cb_error *err)
{
	struct clipper *stage = clipper;
	uint64_t age_ns = event->time_ns - stage->start_ns;

	if (event->kind == EVENT_ENTER && !age_ns && event->enter.start_ns < stage->start_ns)
		return clip_enter(stage, event, err);
	if (event->kind == EVENT_SWITCH_IN && event->switch_in.blocked_ns > age_ns) {
		struct event clipped = *event;

		clipped.switch_in.blocked_ns = age_ns;
		return sink_write(&stage->next, &clipped, err);
	}
	if (map_get(&stage->clipped, event->tid))
		return clip_inside_call(stage, event, err);
	return sink_write(&stage->next, event, err);
}

void clipper_deinit(struct clipper *clipper)
{
	map_deinit(&clipper->clipped, NULL);
}

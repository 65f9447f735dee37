#include "resolve/opening.h"

/* An event with its own copy of what it points to. */
struct kept_event {
	bool is_current;
	struct event event;
	VEC(uint64_t) storage;
};

struct open_thread {
	struct thread thread;
	struct kept_event call;
	struct kept_event wait;
	struct kept_event lock_owner; /* notes on that wait */
	struct kept_event lock_name;
};

static void thread_deinit(struct thread *thread)
{
	vec_deinit(&((struct open_thread *)thread)->call.storage);
	vec_deinit(&((struct open_thread *)thread)->wait.storage);
	vec_deinit(&((struct open_thread *)thread)->lock_owner.storage);
	vec_deinit(&((struct open_thread *)thread)->lock_name.storage);
}

const struct task_observer opening_observer = { .thread_bytes = sizeof(struct open_thread),
						.thread_deinit = thread_deinit };

static void *put_copy(void **end, const void *bytes, size_t size)
{
	void *start = *end;

	if (size)
		*end = mempcpy(start, bytes, size);
	return start;
}

static bool keep(struct kept_event *kept, const struct event *event)
{
	const struct chain *chain = &event->chain;
	struct event *copy = &kept->event;
	size_t detail_bytes = event->kind == EVENT_ENTER ? event->enter.details.bytes : 0;
	size_t text_bytes = event->kind == EVENT_WAIT_NOTE ? strlen(event->note.text) + 1 : 0;

	if (!vec_reserve(&kept->storage, chain->kernel_count + chain->user_count +
						 (detail_bytes + text_bytes) / 8 + 1))
		return false;

	void *end = kept->storage.items;

	*copy = *event;
	copy->chain.kernel = put_copy(&end, chain->kernel, chain->kernel_count * sizeof(uint64_t));
	copy->chain.user = put_copy(&end, chain->user, chain->user_count * sizeof(uint64_t));
	if (event->kind == EVENT_ENTER)
		copy->enter.details.items =
			put_copy(&end, event->enter.details.items, detail_bytes);
	if (text_bytes)
		copy->note.text = put_copy(&end, event->note.text, text_bytes);
	kept->is_current = true;
	return true;
}

bool opening_follow(struct event *event)
{
	struct open_thread *open = (struct open_thread *)event->thread;

	switch (event->kind) {
	case EVENT_ENTER:
		return keep(&open->call, event);
	case EVENT_SWITCH_OUT:
		return keep(&open->wait, event);
	case EVENT_WAIT_NOTE:
		if (event->note.kind == NOTE_LOCK_OWNER)
			return keep(&open->lock_owner, event);
		return event->note.kind != NOTE_LOCK_NAME || keep(&open->lock_name, event);
	case EVENT_EXIT:
		event->exit.entry = opening_call(event->thread);
		open->call.is_current = false;
		return true;
	case EVENT_SWITCH_IN:
		open->wait.is_current = open->lock_owner.is_current = open->lock_name.is_current =
			false;
		/* fall through */
	case EVENT_SAMPLE:
		if (open->call.event.enter.flags & ENTER_SAMPLED)
			open->call.is_current = false;
		return true;
	default:
		return true;
	}
}

void opening_follow_exec(struct thread *thread)
{
	if (!thread)
		return;

	struct chain *chain = &((struct open_thread *)thread)->call.event.chain;

	chain->user_count = 0;
	chain->user_id = 0;
	if (chain->state != STACK_NOT_TAKEN)
		chain->state = STACK_INCOMPLETE;
}

const struct event *opening_call(const struct thread *thread)
{
	const struct kept_event *call = &((const struct open_thread *)thread)->call;

	return call->is_current ? &call->event : NULL;
}

static int send_comm(const struct thread *thread, uint64_t time_ns, const struct sink *sink,
		     struct cb_error *err)
{
	const struct event event = { .kind = EVENT_COMM,
				     .pid = thread->process->public.pid,
				     .tid = thread->public.tid,
				     .time_ns = time_ns,
				     .comm.name = thread->public.comm };

	return sink_write(sink, &event, err);
}

static int send_kept(const struct kept_event *kept, uint64_t time_ns, const struct sink *sink,
		     struct cb_error *err)
{
	if (!kept->is_current)
		return 0;

	struct event event = kept->event;

	event.tid = event.thread->public.tid;
	event.time_ns = time_ns;
	return sink_write(sink, &event, err);
}

static int send_process(const struct processes *table, const struct process *process,
			uint64_t time_ns, const struct sink *sink, struct cb_error *err)
{
	const struct traced_process *public = &process->public;
	const struct thread *first = processes_find_thread(table, public->pid);
	struct event description = {
		.kind = EVENT_PROCESS,
		.pid = public->pid,
		.tid = public->pid,
		.time_ns = time_ns,
		.process = { public->argv, public->argv_bytes, public->container,
			     .labels = public->labels },
	};

	/* A process takes its name from the first of its threads that a reader sees. */
	if (first)
		TRY(send_comm(first, time_ns, sink, err));
	process_for_each_thread(thread, process)
		if (thread != first)
			TRY(send_comm(thread, time_ns, sink, err));
	TRY(process_replay_mappings(process, time_ns, sink, err));
	if (process->is_described)
		TRY(sink_write(sink, &description, err));
	if (!public->title)
		return 0;
	description.process = (struct process_event){ public->title, strlen(public->title) + 1, "",
						      .is_title = true };
	return sink_write(sink, &description, err);
}

int opening_send(const struct processes *table, uint64_t time_ns, const struct sink *sink,
		 struct cb_error *err)
{
	TRY(sink_write(sink, &(struct event){ .kind = EVENT_TICK, .time_ns = time_ns }, err));
	map_for_each(slot, &table->by_pid)
		TRY(send_process(table, slot->value, time_ns, sink, err));
	map_for_each(slot, &table->by_pid) {
		process_for_each_thread(thread, (struct process *)slot->value) {
			TRY(send_kept(&((struct open_thread *)thread)->call, time_ns, sink, err));
			TRY(send_kept(&((struct open_thread *)thread)->wait, time_ns, sink, err));
			TRY(send_kept(&((struct open_thread *)thread)->lock_owner, time_ns, sink,
				      err));
			TRY(send_kept(&((struct open_thread *)thread)->lock_name, time_ns, sink,
				      err));
		}
	}
	return 0;
}

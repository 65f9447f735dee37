#include "record/tracker.h"

#include "record/procfs.h"
#include "record/tracker_state.h"

/* How long the sideband's word that a thread has ended waits for the BPF programs' own. */
#define END_GRACE_NS NS_PER_S
#define MAX_TITLES_PER_TICK 32

DEFINE_SCOPED(tracker, struct tracker *, tracker_destroy)

static int emit(void *context, const struct event *event, struct cb_error *err)
{
	struct tracker *tracker = context;

	return queue_add_event(tracker->queue, event) ? 0 : error_no_memory(err);
}

int tracker_create(struct programs *programs, struct scope *scope, struct queue *queue,
		   struct tracker **out, struct cb_error *err)
{
	scoped(tracker) struct tracker *tracker = calloc(1, sizeof(*tracker));

	if (!tracker)
		return error_no_memory(err);
	tracker->programs = programs;
	tracker->scope = scope;
	tracker->queue = queue;
	tracker->has_candidates = scope->is_waiting;
	tracker->is_live = programs->skeleton;
	TRY(unwinder_create(tracker->is_live, &tracker->unwinder, err));
	if (tracker->is_live)
		TRY(root_catcher_create(programs_new_roots_fd(programs),
					tracker->unwinder->binaries.locator, &tracker->catcher,
					err));
	tracker->teacher.shared = programs->shared;
	tracker->teacher.unwinder = tracker->unwinder;
	TRY(runtimes_create(programs_for_runtimes(programs), (struct sink){ emit, tracker },
			    &tracker->runtimes, err));
	*out = move(tracker);
	return 0;
}

void tracker_destroy(struct tracker *tracker)
{
	if (!tracker)
		return;
	root_catcher_destroy(tracker->catcher);
	runtimes_destroy(tracker->runtimes);
	teacher_deinit(&tracker->teacher);
	unwinder_destroy(tracker->unwinder);
	processes_deinit(&tracker->processes);
	map_deinit(&tracker->threads, free);
	map_deinit(&tracker->members, free);
	free(tracker);
}

void tracker_expect(struct tracker *tracker, uint32_t pid)
{
	tracker->command_pid = pid;
}

bool tracker_is_member(const struct tracker *tracker, uint32_t pid)
{
	return map_get(&tracker->members, pid);
}

size_t tracker_thread_count(const struct tracker *tracker)
{
	return tracker->threads.count;
}

uint64_t tracker_missed_binaries(const struct tracker *tracker)
{
	return tracker->unwinder->binaries.missed;
}

static struct event event_of(enum event_kind kind, const struct record_header *record,
			     uint64_t time_ns)
{
	return (struct event){ .kind = kind,
			       .cpu = record->cpu,
			       .pid = record->pid,
			       .tid = record->tid,
			       .time_ns = time_ns };
}

static void note_root(struct tracker *tracker, const struct task_record *task)
{
	struct locator *locator = tracker->unwinder->binaries.locator;

	if (!tracker->is_live)
		return;
	root_catcher_deliver(tracker->catcher);
	locator_note_process(locator, task->header.pid, task->mount_namespace);
}

/* ---- Threads entering and leaving ---- */

static int describe_process(struct tracker *tracker, const struct task_record *task,
			    const char *argv, size_t argv_bytes, uint64_t time_ns,
			    struct cb_error *err)
{
	struct event event = event_of(EVENT_PROCESS, &task->header, time_ns);
	struct member *member = map_get(&tracker->members, task->header.pid);

	if (member)
		member->title = title_watch_start(argv, argv_bytes, time_ns);
	event.process = (struct process_event){ argv, argv_bytes, "" };

	struct queued_event *queued = queue_add_event(tracker->queue, &event);

	if (!queued)
		return error_no_memory(err);
	queued->cgroup_id = task->cgroup_id;
	return 0;
}

/* Tells the stream of a process that it did not see being forked. */
static int introduce_process(struct tracker *tracker, const struct task_record *task,
			     uint64_t time_ns, struct cb_error *err)
{
	const struct process *process = processes_find(&tracker->processes, task->header.pid);
	char argv[TEXT_BYTES];

	note_root(tracker, task);
	/* A command is a copy of the recorder until its exec, which describes it. */
	if (task->header.pid == tracker->command_pid && !(task->header.flags & RECORD_IN_CALL))
		return 0;
	if (process && process->mappings && process->public.start_ns >= tracker->lost_ns)
		TRY(process_replay_mappings(process, time_ns,
					    &(struct sink){ tracker_take_mapping, tracker }, err));
	else
		TRY(tracker_read_mappings(tracker, task->header.pid, task->header.tid, time_ns,
					  err));
	return describe_process(
		tracker, task, argv,
		tracker->is_live ? procfs_read_argv(task->header.tid, argv, sizeof(argv)) : 0,
		time_ns, err);
}

static int end_thread(struct tracker *tracker, uint32_t tid, const struct task_record *task,
		      uint64_t time_ns, struct cb_error *err)
{
	scoped(free) struct member_thread *thread = map_remove(&tracker->threads, tid);

	if (!thread)
		return 0;

	struct event event = { .cpu = task ? task->header.cpu : 0,
			       .pid = thread->pid,
			       .tid = thread->tid,
			       .time_ns = time_ns };
	struct member *member = map_get(&tracker->members, thread->pid);
	bool is_last = --member->thread_count == 0;

	if (is_last) {
		free(map_remove(&tracker->members, thread->pid));
		runtimes_forget(tracker->runtimes, thread->pid);
	}
	if (is_last && task && task->header.flags & RECORD_PROCESS_ENDS) {
		event.kind = EVENT_STATUS;
		event.status.wait_status = task->wait_status;
		TRY(emit(tracker, &event, err));
	}
	event.kind = EVENT_THREAD_END;

	struct queued_event *queued = queue_add_event(tracker->queue, &event);

	if (!queued)
		return error_no_memory(err);
	queued->ends_process = is_last;
	return processes_apply(&tracker->processes, &event, err);
}

/* A process of another cgroup than this task's may be kept from the stream. */
static bool is_in_stream(const struct tracker *tracker, uint32_t pid,
			 const struct task_record *task)
{
	const struct member *member = map_get(&tracker->members, pid);

	return member && (!tracker->has_candidates || member->cgroup_id == task->cgroup_id);
}

static int add_thread(struct tracker *tracker, const struct task_record *task, uint64_t time_ns,
		      struct cb_error *err)
{
	const struct record_header *header = &task->header;
	struct member_thread *thread = map_get(&tracker->threads, header->tid);

	/* The iterator and the thread itself may both announce it. */
	if (thread && thread->pid == header->pid && header->type == RECORD_JOIN)
		return 0;
	TRY(end_thread(tracker, header->tid, NULL, time_ns, err));
	if (!(thread = map_add_zeroed(&tracker->threads, header->tid, sizeof(*thread))))
		return error_no_memory(err);
	*thread = (struct member_thread){ .pid = header->pid, .tid = header->tid };

	struct member *member = map_get(&tracker->members, header->pid);
	bool is_fork = header->type == RECORD_FORK && is_in_stream(tracker, task->parent_pid, task);
	bool is_new = !is_in_stream(tracker, header->pid, task);

	if (!member && !(member = map_add_zeroed(&tracker->members, header->pid, sizeof(*member))))
		return error_no_memory(err);
	member->cgroup_id = task->cgroup_id;
	member->owner = (struct perf_map_owner){ task->inner_pid, task->uid };
	member->thread_count++;
	if (is_fork && is_new)
		member->title = title_watch_inherit(
			&((struct member *)map_get(&tracker->members, task->parent_pid))->title,
			time_ns);
	member->has_new_program |= header->type == RECORD_JOIN && header->flags & RECORD_IN_CALL;

	struct event event = event_of(is_fork ? EVENT_FORK : EVENT_COMM, header, time_ns);

	if (is_fork)
		event.fork = (struct fork_event){ task->parent_pid, task->parent_tid };
	else
		event.comm.name = runtimes_thread_name(tracker->runtimes, header->pid, header->tid,
						       task->comm);
	TRY(processes_apply(&tracker->processes, &event, err));
	if (tracker->is_live)
		TRY(runtimes_take_event(tracker->runtimes, &event, err));

	struct queued_event *queued = queue_add_event(tracker->queue, &event);

	if (!queued)
		return error_no_memory(err);
	queued->starts_process = is_new;
	queued->cgroup_id = task->cgroup_id;
	if (is_fork || !is_new)
		return 0;
	scope_expect_cgroup(tracker->scope, task->cgroup_id);
	return introduce_process(tracker, task, time_ns, err);
}

/* ---- Exec ---- */

/* By now the kernel has ended the process's other threads, and given this one the first's id. */
static int begin_program(struct tracker *tracker, struct member *member, const struct event *comm,
			 struct cb_error *err)
{
	struct member_thread *thread = map_get(&tracker->threads, comm->pid);

	if (!thread)
		map_for_each(slot, &tracker->threads)
			if (((struct member_thread *)slot->value)->pid == comm->pid)
				thread = slot->value;

	struct queued_event *queued = thread ? queue_add_event(tracker->queue, comm) : NULL;

	if (!queued)
		return thread ? error_no_memory(err) : 0;
	queued->former_tid = thread->tid;
	thread->tid = comm->pid;
	thread->ended_ns = 0;
	member->has_new_program = true;
	runtimes_forget(tracker->runtimes, comm->pid);
	return 0;
}

static int finish_exec(struct tracker *tracker, struct member_thread *thread,
		       const struct task_record *task, uint32_t size, uint64_t time_ns,
		       struct cb_error *err)
{
	struct member *member = map_get(&tracker->members, thread->pid);
	size_t text_bytes = size - sizeof(*task);
	size_t path_bytes = min_u64(strnlen(task->argv, text_bytes) + 1, text_bytes);
	char argv[TEXT_BYTES];

	note_root(tracker, task);
	if (!member->has_new_program) {
		struct event comm = event_of(EVENT_COMM, &task->header, time_ns);

		comm.comm = (struct comm_event){ task->comm, true };
		TRY(processes_apply(&tracker->processes, &comm, err));
		TRY(begin_program(tracker, member, &comm, err));
		member->is_stale = true;
	}
	TRY(runtimes_take_exec(tracker->runtimes, task, err));
	member->has_new_program = member->has_jit = false;
	member->owner = (struct perf_map_owner){ task->inner_pid, task->uid };
	if (task->parent_tid != task->header.tid && map_get(&tracker->threads, task->parent_tid)) {
		TRY(end_thread(tracker, task->header.tid, NULL, time_ns, err));
		if (!map_put(&tracker->threads, task->header.tid,
			     map_remove(&tracker->threads, task->parent_tid)))
			return error_no_memory(err);
	}
	text_bytes = min_u64(text_bytes - path_bytes, sizeof(argv));
	memcpy(argv, task->argv + path_bytes, text_bytes);
	argv[text_bytes ? text_bytes - 1 : 0] = '\0';
	return describe_process(tracker, task, argv, text_bytes, time_ns, err);
}

/* ---- Input ---- */

static bool can_be_joined(const struct tracker *tracker, uint32_t pid)
{
	const struct scope *scope = tracker->scope;

	if (pid == tracker->command_pid)
		return true;
	return scope->kind != SCOPE_COMMAND && scope->kind != SCOPE_PROCESSES &&
	       scope->kind != SCOPE_THREADS;
}

static int take_comm(struct tracker *tracker, const struct event *event, bool is_known,
		     struct cb_error *err)
{
	struct member *member = map_get(&tracker->members, event->pid);
	const struct member_thread *thread = map_get(&tracker->threads, event->tid);

	if (is_known || (event->comm.is_exec && can_be_joined(tracker, event->pid)))
		TRY(processes_apply(&tracker->processes, event, err));
	if (member && event->comm.is_exec)
		return begin_program(tracker, member, event, err);
	if (!thread)
		return 0;

	struct event named = *event;

	named.comm.name =
		runtimes_thread_name(tracker->runtimes, event->pid, event->tid, event->comm.name);
	return emit(tracker, &named, err);
}

int tracker_take_event(struct tracker *tracker, struct event *event, struct cb_error *err)
{
	uint32_t pid = event->kind == EVENT_FORK ? event->fork.parent_pid : event->pid;
	bool is_known = processes_find(&tracker->processes, pid);
	struct member_thread *thread = map_get(&tracker->threads, event->tid);

	switch (event->kind) {
	case EVENT_LOST:
		if (event->lost.kind == LOST_TASK_EVENTS) {
			tracker->lost_ns = event->time_ns;
			map_for_each(slot, &tracker->members)
				((struct member *)slot->value)->is_stale = true;
		}
		return event->lost.count ? emit(tracker, event, err) : 0;
	case EVENT_COMM:
		return event->pid ? take_comm(tracker, event, is_known, err) : 0;
	case EVENT_MMAP:
		return is_known ? tracker_take_mapping(tracker, event, err) : 0;
	case EVENT_THREAD_END:
		/* The sideband also says so of a thread that execs a set-user-id program. */
		if (thread) {
			thread->ended_ns = event->time_ns;
			return 0;
		}
		/* fall through */
	default:
		return is_known ? processes_apply(&tracker->processes, event, err) : 0;
	}
}

/* A sample may have a thread's new id before the exec's record has filed it under that. */
static struct member_thread *find_renamed(const struct tracker *tracker,
					  const struct record_header *record)
{
	if (record->tid != record->pid)
		return NULL;
	map_for_each(slot, &tracker->threads)
		if (((struct member_thread *)slot->value)->tid == record->tid)
			return slot->value;
	return NULL;
}

/* The record that introduced this thread was lost, and has been counted. */
static int add_unannounced(struct tracker *tracker, const struct record_header *record,
			   uint64_t time_ns, struct cb_error *err)
{
	struct task_record task = { .header = *record,
				    .cgroup_id = tracker->programs->shared->cgroup_id };

	task.header.type = RECORD_JOIN;
	task.header.flags = 0;
	if (tracker->is_live)
		procfs_read_comm(record->tid, task.comm, sizeof(task.comm));
	return add_thread(tracker, &task, time_ns, err);
}

int tracker_take_record(struct tracker *tracker, const struct record_header *record, uint32_t size,
			uint64_t time_ns, struct cb_error *err)
{
	const struct task_record *task = (const void *)record;

	if (record->type == RECORD_FORK || record->type == RECORD_JOIN)
		return add_thread(tracker, task, time_ns, err);
	if (record->type == RECORD_END)
		return end_thread(tracker, record->tid, task, time_ns, err);
	if (record->type == RECORD_OPERATION && !record->tid)
		return tracker_pass_on(tracker, NULL, record, size, time_ns, err);

	struct member_thread *thread =
		record->type == RECORD_EXEC ? map_get(&tracker->threads, task->parent_tid) : NULL;

	if (!thread && !(thread = map_get(&tracker->threads, record->tid)) &&
	    !(thread = find_renamed(tracker, record))) {
		TRY(add_unannounced(tracker, record, time_ns, err));
		thread = map_get(&tracker->threads, record->tid);
	}
	if (!thread)
		return 0;
	if (record->type == RECORD_STACK)
		return tracker_take_stack(tracker, thread, (const void *)record, size, time_ns,
					  err);
	if (record->type == RECORD_CODE)
		return runtimes_take_code(tracker->runtimes, (const void *)record, size, err);
	if (record->type == RECORD_MOVE)
		return tracker_take_move(tracker, thread, (const void *)record, time_ns, err);
	if (record->type == RECORD_NEW_ROOT) {
		note_root(tracker, task);
		return 0;
	}
	if (record->type == RECORD_EXEC)
		TRY(finish_exec(tracker, thread, task, size, time_ns, err));
	return tracker_pass_on(tracker, thread, record, size, time_ns, err);
}

static int look_for_titles(struct tracker *tracker, uint64_t time_ns, struct cb_error *err)
{
	size_t looks = 0;

	map_for_each(slot, &tracker->members) {
		struct title_watch *title = &((struct member *)slot->value)->title;

		if (title->due_ns && title->due_ns <= time_ns && looks++ < MAX_TITLES_PER_TICK)
			TRY(title_watch_look(title, slot->key, time_ns,
					     &(struct sink){ emit, tracker }, err));
	}
	return 0;
}

int tracker_tick(struct tracker *tracker, uint64_t time_ns, struct cb_error *err)
{
	scoped(vec) VEC(uint32_t) ended = {};

	map_for_each(slot, &tracker->threads) {
		const struct member_thread *thread = slot->value;

		if (thread->ended_ns && thread->ended_ns + END_GRACE_NS < time_ns &&
		    !vec_push(&ended, (uint32_t)slot->key))
			return error_no_memory(err);
	}
	vec_for_each(tid, &ended)
		TRY(end_thread(tracker, *tid, NULL, time_ns, err));
	if (tracker->is_live)
		TRY(look_for_titles(tracker, time_ns, err));
	if (processes_should_forget(&tracker->processes) && !processes_forget(&tracker->processes))
		return error_no_memory(err);
	binaries_expire(&tracker->unwinder->binaries, &tracker->processes, time_ns);
	if (tracker->is_live)
		root_catcher_deliver(tracker->catcher);
	return 0;
}

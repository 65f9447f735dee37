#include "model/tracks.h"

static bool set_argv(struct traced_process *process, const char *argv, uint32_t bytes)
{
	char *copy = calloc((size_t)bytes + 1, 1);

	if (!copy)
		return false;
	memcpy(copy, argv, bytes);
	free((char *)process->argv);
	process->argv = copy;
	process->argv_bytes = bytes + (bytes && argv[bytes - 1]);
	return true;
}

static void process_destroy(struct process_track *process)
{
	address_space_deinit(&process->space);
	free((char *)process->public.argv);
	free(process);
}

static void process_release(struct correlator *c, struct process_track *process)
{
	if (--process->references)
		return;
	if (c->keeps_tasks)
		address_space_deinit(&process->space);
	else
		process_destroy(process);
}

static void thread_release(struct correlator *c, struct thread_track *thread)
{
	process_release(c, thread->process);
	vec_deinit(&thread->details);
	vec_deinit(&thread->held);
	vec_deinit(&thread->waits.held);
	if (!c->keeps_tasks)
		free(thread);
}

struct process_track *tasks_process(struct correlator *c, uint32_t pid, uint64_t time_ns)
{
	struct process_track *process = map_get(&c->processes_by_pid, pid);

	if (process)
		return process;

	const char *unknown = intern_string(&c->stacks.strings, "");

	process = calloc(1, sizeof(*process));
	if (!process)
		return NULL;
	process->references = 1;
	process->public = (struct traced_process){ .index = c->totals.processes,
						   .pid = pid,
						   .parent_index = NO_PARENT,
						   .comm = unknown,
						   .container = unknown,
						   .start_ns = time_ns };
	if (!unknown || !set_argv(&process->public, "", 0) || !vec_reserve(&c->kept_processes, 1) ||
	    !map_put(&c->processes_by_pid, pid, process)) {
		process_destroy(process);
		return NULL;
	}
	if (c->keeps_tasks)
		c->kept_processes.items[c->kept_processes.count++] = process;
	c->totals.processes++;
	return process;
}

static int end_process(struct correlator *c, struct process_track *process, uint64_t time_ns,
		       bool has_exited, struct cb_error *err)
{
	process->public.end_ns = max_u64(time_ns, process->public.start_ns);
	process->public.has_exited = has_exited;
	DELIVER(c, process_end, &process->public, err);
	map_remove(&c->processes_by_pid, process->public.pid);
	process_release(c, process);
	return 0;
}

static void linger(struct correlator *c, struct thread_track *thread)
{
	struct thread_track **slot = &c->lingering[c->next_lingering++ % LINGERING_THREADS];

	if (*slot) {
		if (map_get(&c->threads_by_tid, (*slot)->public.tid) == *slot)
			map_remove(&c->threads_by_tid, (*slot)->public.tid);
		thread_release(c, *slot);
	}
	*slot = thread;
}

static int end_thread(struct correlator *c, struct thread_track *thread, uint64_t time_ns,
		      bool has_exited, struct cb_error *err)
{
	struct process_track *process = thread->process;

	time_ns = max_u64(time_ns, thread->clock.accounted_ns);
	if (thread->has_call)
		time_ns = max_u64(time_ns, thread->last_in_call_ns);
	TRY(wall_stay_until(c, thread, time_ns, err));
	TRY(calls_abandon(c, thread, has_exited ? CALL_THREAD_ENDED : CALL_STILL_OPEN, time_ns,
			  err));
	TRY(wall_flush(c, thread, err));
	thread->public.end_ns = time_ns;
	thread->public.has_exited = has_exited;
	thread->has_ended = true;
	thread->clock.is_running = false;
	LIST_REMOVE(thread, siblings);
	linger(c, thread);
	DELIVER(c, thread_end, &thread->public, err);
	return LIST_EMPTY(&process->threads) ? end_process(c, process, time_ns, has_exited, err)
					     : 0;
}

/* `comm` is NULL for a thread that was not forked. */
static int start_thread(struct correlator *c, const struct event *event, const char *comm,
			struct thread_track **out, struct cb_error *err)
{
	struct thread_track *before = map_get(&c->threads_by_tid, event->tid);

	if (before && !before->has_ended)
		TRY(end_thread(c, before, event->time_ns, true, err));

	struct process_track *process = tasks_process(c, event->pid, event->time_ns);
	struct thread_track *thread = calloc(1, sizeof(*thread));

	if (!process || !thread || !vec_reserve(&c->kept_threads, 1) ||
	    !map_put(&c->threads_by_tid, event->tid, thread)) {
		free(thread);
		return error_no_memory(err);
	}
	if (c->keeps_tasks)
		c->kept_threads.items[c->kept_threads.count++] = thread;
	thread->public = (struct traced_thread){ .index = c->totals.threads++,
						 .tid = event->tid,
						 .process = &process->public,
						 .comm = comm ? comm : process->public.comm,
						 .start_ns = event->time_ns };
	if (event->kind == EVENT_COMM)
		thread->public.comm = intern_string(&c->stacks.strings, event->comm.name);
	thread->process = process;
	process->references++;
	LIST_INSERT_HEAD(&process->threads, thread, siblings);
	if (!thread->public.comm)
		return error_no_memory(err);
	/* perf describes the threads that it finds at the start as forks at time 0. */
	thread->is_newborn = comm && event->time_ns;
	wall_start(c, thread, thread->is_newborn);
	*out = thread;
	DELIVER(c, thread_start, &thread->public, err);
	return 0;
}

int tasks_thread(struct correlator *c, const struct event *event, struct thread_track **out,
		 struct cb_error *err)
{
	*out = map_get(&c->threads_by_tid, event->tid);
	if (*out && (*out)->process->public.pid == event->pid)
		return 0;
	return start_thread(c, event, NULL, out, err);
}

int tasks_live_thread(struct correlator *c, const struct event *event, struct thread_track **out,
		      struct cb_error *err)
{
	TRY(tasks_thread(c, event, out, err));
	return (*out)->has_ended ? start_thread(c, event, NULL, out, err) : 0;
}

/* Ends every thread of a process but `survivor`. Without one, the process ends too. */
static int end_threads(struct correlator *c, struct process_track *process,
		       const struct thread_track *survivor, uint64_t time_ns, struct cb_error *err)
{
	for (struct thread_track *thread = LIST_FIRST(&process->threads), *next; thread;
	     thread = next) {
		next = LIST_NEXT(thread, siblings);
		if (thread != survivor)
			TRY(end_thread(c, thread, time_ns, true, err));
	}
	return 0;
}

static int fork_process(struct correlator *c, const struct event *event, const char *comm,
			struct cb_error *err)
{
	struct process_track *before = map_get(&c->processes_by_pid, event->pid);

	if (before)
		TRY(end_threads(c, before, NULL, event->time_ns, err));

	const struct process_track *parent = map_get(&c->processes_by_pid, event->fork.parent_pid);
	struct process_track *child = tasks_process(c, event->pid, event->time_ns);

	if (!child)
		return error_no_memory(err);
	child->public.parent_pid = event->fork.parent_pid;
	child->public.comm = comm;
	if (!parent || parent->public.index > child->public.index)
		return 0;
	child->public.parent_index = parent->public.index;
	child->public.container = parent->public.container;
	child->inherits_argv = true;
	if (!set_argv(&child->public, parent->public.argv, parent->public.argv_bytes))
		return error_no_memory(err);
	return 0;
}

static int apply_fork(struct correlator *c, const struct event *event, struct cb_error *err)
{
	struct thread_track *thread = map_get(&c->threads_by_tid, event->fork.parent_tid);
	const char *comm = thread ? thread->public.comm : intern_string(&c->stacks.strings, "");

	if (!comm)
		return error_no_memory(err);
	if (event->pid != event->fork.parent_pid && event->pid == event->tid)
		TRY(fork_process(c, event, comm, err));
	return start_thread(c, event, comm, &thread, err);
}

/* The first thread if it is inside an exec, else any that is, else the first, else any. */
static struct thread_track *find_exec_caller(const struct process_track *process)
{
	struct thread_track *best = NULL;
	struct thread_track *thread;
	int best_rank = -1;

	LIST_FOREACH(thread, &process->threads, siblings)
	{
		int rank =
			2 * calls_is_in_exec(thread) + (thread->public.tid == process->public.pid);

		if (rank > best_rank) {
			best = thread;
			best_rank = rank;
		}
	}
	return best;
}

static int apply_exec(struct correlator *c, const struct event *event, struct cb_error *err)
{
	struct process_track *process = map_get(&c->processes_by_pid, event->pid);
	struct thread_track *caller = process ? find_exec_caller(process) : NULL;

	if (!caller)
		return 0;
	TRY(end_threads(c, process, caller, event->time_ns, err));
	address_space_deinit(&process->space);
	if (process->inherits_argv)
		process->public.argv_bytes = 0;
	if (caller->public.tid != event->pid) {
		struct thread_track *stale = map_get(&c->threads_by_tid, event->pid);

		if (stale && !stale->has_ended)
			TRY(end_thread(c, stale, event->time_ns, true, err));
		map_remove(&c->threads_by_tid, caller->public.tid);
		caller->public.tid = event->pid;
		if (!map_put(&c->threads_by_tid, event->pid, caller))
			return error_no_memory(err);
	}
	return 0;
}

static int apply_comm(struct correlator *c, const struct event *event, struct cb_error *err)
{
	const char *comm = intern_string(&c->stacks.strings, event->comm.name);
	struct thread_track *thread;

	if (!comm)
		return error_no_memory(err);
	if (event->comm.is_exec)
		TRY(apply_exec(c, event, err));
	TRY(tasks_live_thread(c, event, &thread, err));
	thread->public.comm = comm;
	if (event->tid == event->pid || !*thread->process->public.comm)
		thread->process->public.comm = comm;
	return 0;
}

static int describe_process(struct correlator *c, const struct event *event, struct cb_error *err)
{
	struct process_track *process = tasks_process(c, event->pid, event->time_ns);
	const char *container = intern_string(&c->stacks.strings, event->process.container);

	if (!process || !container ||
	    !set_argv(&process->public, event->process.argv, event->process.argv_bytes))
		return error_no_memory(err);
	process->public.container = container;
	process->inherits_argv = false;
	return 0;
}

int tasks_apply(struct correlator *c, const struct event *event, struct cb_error *err)
{
	struct thread_track *thread = map_get(&c->threads_by_tid, event->tid);
	struct process_track *process = map_get(&c->processes_by_pid, event->pid);

	switch (event->kind) {
	case EVENT_FORK:
		return apply_fork(c, event, err);
	case EVENT_COMM:
		return apply_comm(c, event, err);
	case EVENT_PROCESS:
		return describe_process(c, event, err);
	case EVENT_STATUS:
		if (process) {
			process->public.has_status = true;
			process->public.wait_status = event->status.wait_status;
		}
		return 0;
	case EVENT_THREAD_END:
		if (!thread || thread->has_ended)
			return 0;
		return end_thread(c, thread, event->time_ns, true, err);
	default:
		return 0;
	}
}

static int compare_threads(const void *a, const void *b)
{
	return compare_u64((*(struct thread_track *const *)a)->public.index,
			   (*(struct thread_track *const *)b)->public.index);
}

int tasks_end_all(struct correlator *c, struct cb_error *err)
{
	scoped(vec) VEC(struct thread_track *) threads = {};
	scoped(vec) VEC(struct process_track *) threadless = {};

	map_for_each(slot, &c->threads_by_tid) {
		struct thread_track *thread = slot->value;

		if (!thread->has_ended && !vec_push(&threads, thread))
			return error_no_memory(err);
	}
	vec_sort(&threads, compare_threads);
	vec_for_each(thread, &threads)
		TRY(end_thread(c, *thread, c->totals.end_ns, false, err));
	map_for_each(slot, &c->processes_by_pid)
		if (!vec_push(&threadless, slot->value))
			return error_no_memory(err);
	vec_for_each(process, &threadless)
		TRY(end_process(c, *process, c->totals.end_ns, false, err));
	return 0;
}

void tasks_deinit(struct correlator *c)
{
	for (size_t i = 0; i < LINGERING_THREADS; i++)
		if (c->lingering[i])
			thread_release(c, c->lingering[i]);
	map_for_each(slot, &c->processes_by_pid) {
		struct process_track *process = slot->value;

		while (!LIST_EMPTY(&process->threads)) {
			struct thread_track *thread = LIST_FIRST(&process->threads);

			LIST_REMOVE(thread, siblings);
			thread_release(c, thread);
		}
		process_release(c, process);
	}
	vec_for_each(thread, &c->kept_threads)
		free(*thread);
	vec_for_each(process, &c->kept_processes)
		process_destroy(*process);
	vec_deinit(&c->kept_threads);
	vec_deinit(&c->kept_processes);
	map_deinit(&c->threads_by_tid, NULL);
	map_deinit(&c->processes_by_pid, NULL);
}

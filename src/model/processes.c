#include "model/processes.h"

#include "base/numbers.h"
#include "base/scoped.h"
#include "base/text.h"
#include "syscalls/syscalls.h"

#define OBSERVE(table, callback, ...)   \
	if ((table)->observer.callback) \
	TRY((table)->observer.callback((table)->observer.context, __VA_ARGS__))

/* ---- Processes ---- */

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

/* Takes over the reference to `mappings`. */
static void replace_code(struct processes *table, struct process *process,
			 struct mappings *mappings)
{
	mappings_release(process->mappings);
	process->mappings = mappings;
	process->generation = ++table->generations;
	map_deinit(&process->jit_frames[false], NULL);
	map_deinit(&process->jit_frames[true], NULL);
}

static void process_destroy(struct process *process)
{
	free((char *)process->public.argv);
	free((char *)process->public.title);
	free(process);
}

static void process_release(struct processes *table, struct process *process)
{
	if (--process->references)
		return;
	replace_code(table, process, NULL);
	if (!table->keeps_tasks || !process->is_counted)
		process_destroy(process);
}

static struct process *find_or_add(struct processes *table, uint32_t pid)
{
	struct process *process = processes_find(table, pid);

	if (process)
		return process;

	const char *unknown = intern_string(&table->names, "");

	process = unknown ? map_add_zeroed(&table->by_pid, pid, sizeof(*process)) : NULL;
	if (!process)
		return NULL;
	process->references = 1;
	process->generation = ++table->generations;
	process->public = (struct traced_process){ .pid = pid,
						   .parent_index = NO_PARENT,
						   .comm = unknown,
						   .container = unknown,
						   .labels = unknown };
	return set_argv(&process->public, "", 0) ? process : NULL;
}

static struct process *find_or_count(struct processes *table, const struct event *event)
{
	struct process *process = find_or_add(table, event->pid);

	if (!process || process->is_counted)
		return process;
	if (table->keeps_tasks && !vec_push(&table->kept_processes, process))
		return NULL;
	process->is_counted = true;
	process->public.index = table->process_count++;
	process->public.start_ns = event->time_ns;
	return process;
}

static int end_process(struct processes *table, struct process *process, uint64_t time_ns,
		       bool has_exited, struct cb_error *err)
{
	process->public.end_ns = max_u64(time_ns, process->public.start_ns);
	process->public.has_exited = has_exited;
	OBSERVE(table, process_end, process, err);
	map_remove(&table->by_pid, process->public.pid);
	process_release(table, process);
	return 0;
}

/* ---- Threads ---- */

static void thread_release(struct processes *table, struct thread *thread)
{
	if (table->observer.thread_deinit)
		table->observer.thread_deinit(thread);
	process_release(table, thread->process);
	if (!table->keeps_tasks)
		free(thread);
}

static void linger(struct processes *table, struct thread *thread)
{
	struct thread **slot = &table->lingering[table->next_lingering++ % LINGERING_THREADS];

	if (*slot) {
		if (map_get(&table->by_tid, (*slot)->public.tid) == *slot)
			map_remove(&table->by_tid, (*slot)->public.tid);
		thread_release(table, *slot);
	}
	*slot = thread;
}

/* `thread` may be NULL. */
static int end_thread(struct processes *table, struct thread *thread, uint64_t time_ns,
		      bool has_exited, struct cb_error *err)
{
	if (!thread)
		return 0;
	thread->public.end_ns = time_ns;
	thread->public.has_exited = has_exited;
	LIST_REMOVE(thread, siblings);
	linger(table, thread);
	OBSERVE(table, thread_end, thread, err);
	if (!LIST_EMPTY(&thread->process->threads))
		return 0;
	return end_process(table, thread->process, thread->public.end_ns, has_exited, err);
}

/* Without a `comm`, it has its process's. */
static int start_thread(struct processes *table, const struct event *event, const char *comm,
			struct thread **out, struct cb_error *err)
{
	TRY(end_thread(table, processes_find_thread(table, event->tid), event->time_ns, true, err));

	struct process *process = find_or_count(table, event);
	struct thread *thread = NULL;

	if (process && vec_reserve(&table->kept_threads, 1))
		thread = map_add_zeroed(&table->by_tid, event->tid,
					table->observer.thread_bytes ?: sizeof(*thread));
	if (!thread)
		return error_no_memory(err);
	if (table->keeps_tasks)
		table->kept_threads.items[table->kept_threads.count++] = thread;
	thread->public = (struct traced_thread){ .index = table->thread_count++,
						 .tid = event->tid,
						 .process = &process->public,
						 .comm = comm ?: process->public.comm,
						 .start_ns = event->time_ns };
	thread->process = process;
	process->references++;
	LIST_INSERT_HEAD(&process->threads, thread, siblings);
	*out = thread;
	OBSERVE(table, thread_start, thread, event, err);
	return 0;
}

int processes_thread(struct processes *table, const struct event *event, struct thread **out,
		     struct cb_error *err)
{
	struct thread *thread = map_get(&table->by_tid, event->tid);

	if (thread && thread->process->public.pid != event->pid)
		thread = NULL;
	/* A sum names the process's first thread, which may have ended before the others. */
	if (!thread && event->kind == EVENT_SUM && processes_find(table, event->pid))
		thread = LIST_FIRST(&processes_find(table, event->pid)->threads);
	if (!thread || (thread->public.has_exited && event->kind == EVENT_ENTER &&
			event->enter.start_ns > thread->public.end_ns))
		TRY(start_thread(table, event, NULL, &thread, err));
	if (event->kind == EVENT_ENTER)
		thread->last_syscall = event->enter.syscall;
	if (event->kind == EVENT_ENTER || event->kind == EVENT_EXIT)
		thread->is_in_call = event->kind == EVENT_ENTER;
	*out = thread;
	return 0;
}

/* Ends every thread of a process but `survivor`. Without one, the process ends too. */
static int end_threads(struct processes *table, struct process *process,
		       const struct thread *survivor, uint64_t time_ns, struct cb_error *err)
{
	for (struct thread *thread = LIST_FIRST(&process->threads), *next; thread; thread = next) {
		next = LIST_NEXT(thread, siblings);
		if (thread != survivor)
			TRY(end_thread(table, thread, time_ns, true, err));
	}
	return 0;
}

/* ---- Events ---- */

static int fork_process(struct processes *table, const struct event *event, const char *comm,
			struct cb_error *err)
{
	struct process *before = processes_find(table, event->pid);

	if (before)
		TRY(end_threads(table, before, NULL, event->time_ns, err));

	const struct process *parent = processes_find(table, event->fork.parent_pid);
	struct process *child = find_or_count(table, event);

	if (!child)
		return error_no_memory(err);
	replace_code(table, child, parent ? mappings_share(parent->mappings) : NULL);
	child->public.parent_pid = event->fork.parent_pid;
	child->public.comm = comm;
	if (!parent || !parent->is_counted || parent->public.index > child->public.index)
		return 0;
	child->public.parent_index = parent->public.index;
	child->public.container = parent->public.container;
	child->public.labels = parent->public.labels;
	child->is_described = parent->is_described;
	child->inherits_argv = true;
	if (!set_argv(&child->public, parent->public.argv, parent->public.argv_bytes))
		return error_no_memory(err);
	return 0;
}

static int apply_fork(struct processes *table, const struct event *event, struct cb_error *err)
{
	struct thread *thread = map_get(&table->by_tid, event->fork.parent_tid);
	const char *comm = thread ? thread->public.comm : intern_string(&table->names, "");

	if (!comm)
		return error_no_memory(err);
	if (event->pid != event->fork.parent_pid && event->pid == event->tid)
		TRY(fork_process(table, event, comm, err));
	return start_thread(table, event, comm, &thread, err);
}

/* The first thread if it is inside an exec, else any that is, else the first, else any. */
static struct thread *find_exec_caller(const struct process *process)
{
	struct thread *best = NULL;
	int best_rank = -1;

	process_for_each_thread(thread, process) {
		bool is_in_exec = thread->is_in_call &&
				  starts_with(syscall_name(thread->last_syscall).text, "execve");
		int rank = 2 * is_in_exec + (thread->public.tid == process->public.pid);

		if (rank > best_rank) {
			best = thread;
			best_rank = rank;
		}
	}
	return best;
}

/* Only the caller lives on, and it takes the first thread's id. */
static int apply_exec(struct processes *table, struct process *process, uint64_t time_ns,
		      struct cb_error *err)
{
	struct thread *caller = find_exec_caller(process);
	uint32_t pid = process->public.pid;

	replace_code(table, process, NULL);
	if (!caller)
		return 0;
	TRY(end_threads(table, process, caller, time_ns, err));
	free((char *)move(process->public.title));
	if (process->inherits_argv)
		process->public.argv_bytes = 0;
	if (caller->public.tid == pid)
		return 0;
	TRY(end_thread(table, processes_find_thread(table, pid), time_ns, true, err));
	map_remove(&table->by_tid, caller->public.tid);
	caller->public.tid = pid;
	return map_put(&table->by_tid, pid, caller) ? 0 : error_no_memory(err);
}

static int apply_comm(struct processes *table, const struct event *event, struct cb_error *err)
{
	const char *comm = intern_string(&table->names, event->comm.name);
	struct process *process = processes_find(table, event->pid);

	if (!comm)
		return error_no_memory(err);
	if (process && event->comm.is_exec)
		TRY(apply_exec(table, process, event->time_ns, err));

	struct thread *thread = processes_find_thread(table, event->tid);

	if (!process || !thread || thread->process != process)
		TRY(start_thread(table, event, comm, &thread, err));
	thread->public.comm = comm;
	if (event->tid == event->pid || !*thread->process->public.comm)
		thread->process->public.comm = comm;
	return 0;
}

static bool apply_mmap(struct processes *table, const struct event *event)
{
	const struct mmap_event *mmap = &event->mmap;
	struct process *process = find_or_add(table, event->pid);
	struct mapping mapping = { .start = mmap->start,
				   .file_offset = mmap->file_offset,
				   .module = processes_module(table, &mmap->module) };

	if (!process || !mapping.module)
		return false;
	if (__builtin_add_overflow(mmap->start, mmap->size, &mapping.end))
		mapping.end = UINT64_MAX;
	if (mapping.end == mapping.start)
		return true;
	mapping.module->is_kernel = event->pid == KERNEL_PID;
	process->generation = ++table->generations;
	return mappings_add(&process->mappings, mapping);
}

static bool set_title(struct process *process, const char *title)
{
	if (!process)
		return true;
	free((char *)process->public.title);
	return (process->public.title = strdup(title));
}

static bool describe_process(struct processes *table, const struct event *event)
{
	struct process *process = find_or_count(table, event);
	const char *container = intern_string(&table->names, event->process.container);
	const char *labels = intern_string(&table->names, event->process.labels ?: "");

	if (!process || !container || !labels)
		return false;
	process->public.container = container;
	process->public.labels = labels;
	process->is_described = true;
	process->inherits_argv = false;
	return set_argv(&process->public, event->process.argv, event->process.argv_bytes);
}

static void note_status(struct process *process, const struct status_event *status)
{
	if (!process)
		return;
	process->public.has_status = true;
	process->public.wait_status = status->wait_status;
}

int processes_apply(struct processes *table, const struct event *event, struct cb_error *err)
{
	switch (event->kind) {
	case EVENT_FORK:
		return apply_fork(table, event, err);
	case EVENT_COMM:
		return apply_comm(table, event, err);
	case EVENT_MMAP:
		return apply_mmap(table, event) ? 0 : error_no_memory(err);
	case EVENT_PROCESS:
		if (event->process.is_title)
			return set_title(processes_find(table, event->pid), event->process.argv)
				       ? 0
				       : error_no_memory(err);
		return describe_process(table, event) ? 0 : error_no_memory(err);
	case EVENT_STATUS:
		note_status(processes_find(table, event->pid), &event->status);
		return 0;
	case EVENT_THREAD_END:
		return end_thread(table, processes_find_thread(table, event->tid), event->time_ns,
				  true, err);
	default:
		return 0;
	}
}

/* ---- The whole table ---- */

static int compare_threads(const void *a, const void *b)
{
	return compare_u64((*(struct thread *const *)a)->public.index,
			   (*(struct thread *const *)b)->public.index);
}

int processes_end_all(struct processes *table, uint64_t time_ns, struct cb_error *err)
{
	scoped(vec) VEC(struct thread *) threads = {};
	scoped(vec) VEC(struct process *) threadless = {};

	map_for_each(slot, &table->by_pid) {
		struct process *process = slot->value;

		if (process->is_counted && LIST_EMPTY(&process->threads) &&
		    !vec_push(&threadless, process))
			return error_no_memory(err);
		process_for_each_thread(thread, process)
			if (!vec_push(&threads, thread))
				return error_no_memory(err);
	}
	vec_sort(&threads, compare_threads);
	vec_for_each(thread, &threads)
		TRY(end_thread(table, *thread, time_ns, false, err));
	vec_for_each(process, &threadless)
		TRY(end_process(table, *process, time_ns, false, err));
	return 0;
}

static bool move_name(struct processes *table, const char **name)
{
	return (*name = intern_string(&table->names, *name));
}

static bool move_process(struct processes *table, struct process *process)
{
	mappings_for_each(mapping, process->mappings) {
		struct module *module = processes_module(table, &mapping->module->id);

		if (!module)
			return false;
		module->is_kernel = mapping->module->is_kernel;
		((struct mapping *)mapping)->module = module;
	}
	return move_name(table, &process->public.comm) &&
	       move_name(table, &process->public.container) &&
	       move_name(table, &process->public.labels);
}

bool processes_forget(struct processes *table)
{
	scoped(intern) __attribute__((unused)) struct intern modules = table->modules;
	scoped(intern) __attribute__((unused)) struct intern names = table->names;
	bool ok = true;

	table->modules = table->names = (struct intern){};
	map_for_each(slot, &table->by_pid) {
		ok = ok && move_process(table, slot->value);
		process_for_each_thread(thread, (struct process *)slot->value)
			ok = ok && move_name(table, &thread->public.comm);
	}
	for (size_t i = 0; ok && i < LINGERING_THREADS && table->lingering[i]; i++) {
		struct thread *thread = table->lingering[i];

		ok = move_name(table, &thread->public.comm) &&
		     (!LIST_EMPTY(&thread->process->threads) ||
		      move_process(table, thread->process));
	}
	table->kept_count = table->modules.values.count + table->names.values.count;
	return ok;
}

void processes_deinit(struct processes *table)
{
	for (size_t i = 0; i < LINGERING_THREADS; i++)
		if (table->lingering[i])
			thread_release(table, table->lingering[i]);
	map_for_each(slot, &table->by_pid) {
		struct process *process = slot->value;

		for (struct thread *thread = LIST_FIRST(&process->threads), *next; thread;
		     thread = next) {
			next = LIST_NEXT(thread, siblings);
			thread_release(table, thread);
		}
		process_release(table, process);
	}
	vec_for_each(thread, &table->kept_threads)
		free(*thread);
	vec_for_each(process, &table->kept_processes)
		process_destroy(*process);
	vec_deinit(&table->kept_threads);
	vec_deinit(&table->kept_processes);
	map_deinit(&table->by_pid, NULL);
	map_deinit(&table->by_tid, NULL);
	intern_deinit(&table->modules);
	intern_deinit(&table->names);
}

struct event mapping_event(const struct process *process, const struct mapping *mapping,
			   uint64_t time_ns)
{
	return (struct event){
		.kind = EVENT_MMAP,
		.pid = process->public.pid,
		.tid = process->public.pid,
		.time_ns = time_ns,
		.mmap = { .start = mapping->start,
			  .size = mapping->end - mapping->start,
			  .file_offset = mapping->file_offset,
			  .module = mapping->module->id },
	};
}

int process_replay_mappings(const struct process *process, uint64_t time_ns,
			    const struct sink *sink, struct cb_error *err)
{
	scoped(mappings) struct mappings *mappings = mappings_share(process->mappings);

	mappings_for_each(mapping, mappings) {
		struct event event = mapping_event(process, mapping, time_ns);

		TRY(sink_write(sink, &event, err));
	}
	return 0;
}

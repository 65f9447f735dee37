/*
 * The one table of a stream's processes and threads: who they are, what they map, and when they
 * start and end. A thread's id may be reused, and changes if it calls exec. For one thread.
 */
#pragma once

#include "model/mappings.h"

/* Ended threads are remembered for a while, because the kernel samples them as they die. */
#define LINGERING_THREADS 256

#define NO_PARENT UINT32_MAX

/* What is known of a death by a signal, beyond its wait status. See deaths.h. */
struct death {
	struct signal_info info; /* its number is 0 if the signal was not seen */
	uint32_t sender_pid;	 /* or 0 */
	bool is_out_of_memory;
	uint64_t memory_limit_bytes; /* or 0 */
};

/*
 * A process or a thread is one object from its start to its end, and changes as the stream goes
 * on. Ids are reused; `index` is not. See `keeps_tasks` for how long the object lasts.
 */
struct traced_process {
	uint32_t index; /* dense; a parent's is below its children's */
	uint32_t pid;
	uint32_t parent_index; /* NO_PARENT if the parent is not in the stream */
	uint32_t parent_pid;   /* 0 if unknown */
	const char *comm;      /* of its first thread; "" if unknown */
	const char *argv;      /* each argument ends in a NUL */
	uint32_t argv_bytes;
	const char *title;     /* the last that it was seen to write over those; NULL without one */
	const char *container; /* or "" */
	const char *labels;    /* see struct process_event; "" for none */
	uint64_t start_ns;
	uint64_t end_ns; /* once it or the stream has ended */
	bool has_exited;
	bool has_status;
	int32_t wait_status;
	struct death death;
};

struct traced_thread {
	uint32_t index; /* dense */
	uint32_t tid;	/* becomes the pid if it calls exec */
	const struct traced_process *process;
	const char *comm;  /* "" if unknown; equal names are equal pointers */
	uint64_t start_ns; /* may still move up to its first call, sample or switch */
	uint64_t end_ns;   /* once it or the stream has ended */
	bool has_exited;
};

struct process {
	struct traced_process public;
	LIST_HEAD(, thread) threads; /* those that have not ended */
	uint32_t references;	     /* its threads, and one until it ends */
	bool is_counted;	     /* it has an index: the stream has more of it than mappings */
	bool is_described;	     /* by an EVENT_PROCESS, or one of an ancestor */
	bool inherits_argv;
	/* Changes whenever an address may have changed its meaning. No two processes share one. */
	uint64_t generation;
	struct mappings *mappings;
	struct map jit_frames[2]; /* see stacks.h; by is_exact and address */
};

struct thread {
	struct traced_thread public;
	struct process *process;
	LIST_ENTRY(thread) siblings;
	bool is_in_call;
	struct syscall_id last_syscall;
};

/*
 * For the one user of a table that keeps state for each thread. Its own struct starts with a
 * struct thread, and is zeroed beyond that. Any callback may be NULL.
 */
struct task_observer {
	void *context;
	size_t thread_bytes;
	int (*thread_start)(void *context, struct thread *, const struct event *first,
			    struct cb_error *);
	/* These two may move the `end_ns` on. */
	int (*thread_end)(void *context, struct thread *, struct cb_error *);
	int (*process_end)(void *context, struct process *, struct cb_error *);
	void (*thread_deinit)(struct thread *);
};

/* All zeroes is an empty table. */
struct processes {
	struct task_observer observer;
	bool keeps_tasks; /* their public parts last as long as the table, in `kept_` by index */
	struct map by_pid;
	struct map by_tid; /* lingering ones too */
	struct intern modules;
	struct intern names; /* of threads and containers */
	size_t kept_count;   /* of those two together, after the table last forgot */
	uint64_t generations;
	uint32_t thread_count; /* ever */
	uint32_t process_count;
	struct thread *lingering[LINGERING_THREADS];
	size_t next_lingering;
	VEC(struct thread *) kept_threads;
	VEC(struct process *) kept_processes;
};

void processes_deinit(struct processes *table);

/* Follows forks, comms, mmaps, descriptions, statuses and thread ends, and ignores the rest. */
int processes_apply(struct processes *table, const struct event *event, struct cb_error *err);

/* The thread of a call, sample, switch or sum, started if it is new. It may just have ended. */
int processes_thread(struct processes *table, const struct event *event, struct thread **out,
		     struct cb_error *err);

/* After the stream's last event: ends every thread and process, as not having exited. */
int processes_end_all(struct processes *table, uint64_t time_ns, struct cb_error *err);

/* Whether many modules and names have come since the table last forgot. */
static inline bool processes_should_forget(const struct processes *table)
{
	return table->modules.values.count + table->names.values.count >
	       2 * table->kept_count + 4096;
}

/*
 * Frees the modules and names that no known task has, and moves the rest: nobody else may still
 * point to one. False when out of memory, after which the table can only be deinited.
 */
bool processes_forget(struct processes *table);

/* NULL if unknown. A process ends with its last known thread. */
static inline struct process *processes_find(const struct processes *table, uint32_t pid)
{
	return map_get(&table->by_pid, pid);
}

/* NULL if unknown or ended. */
static inline struct thread *processes_find_thread(const struct processes *table, uint32_t tid)
{
	struct thread *thread = map_get(&table->by_tid, tid);

	return thread && !thread->public.has_exited ? thread : NULL;
}

/* The one module for an id, made on first use. NULL when out of memory. */
static inline struct module *processes_module(struct processes *table, const struct module_id *id)
{
	return modules_find(&table->modules, id);
}

#define process_for_each_thread(each, process)                            \
	for (struct thread *each = LIST_FIRST(&(process)->threads); each; \
	     each = LIST_NEXT(each, siblings))

/* NULL if nothing is mapped there, or if `process` is NULL. */
static inline const struct mapping *process_mapping(const struct process *process, uint64_t address)
{
	return process ? mappings_find(process->mappings, address) : NULL;
}

/* The event that would make a mapping again. */
struct event mapping_event(const struct process *process, const struct mapping *mapping,
			   uint64_t time_ns);

/* Sends a process's mappings to a sink as events of its first thread. The sink may change them. */
int process_replay_mappings(const struct process *process, uint64_t time_ns,
			    const struct sink *sink, struct cb_error *err);

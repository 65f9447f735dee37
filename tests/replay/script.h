/* Writes what the collector would queue for made-up processes, as the kernel orders it. */
#pragma once

#include "bpf/abi.h"
#include "record/queue.h"

/* Above the kernel's limit, so that no real process has one. */
#define FIRST_PID 5000000
#define TICK_PERIOD_NS (50 * NS_PER_MS)

struct script {
	struct queue *queue;
	uint64_t time_ns;
	uint64_t tick_ns;
};

static inline void script_event(struct script *script, struct event event)
{
	event.time_ns = ++script->time_ns;
	if (!queue_add_event(script->queue, &event))
		abort();
}

static inline void script_pass_time(struct script *script, uint64_t ns)
{
	script->time_ns += ns;
	if (script->time_ns - script->tick_ns >= TICK_PERIOD_NS) {
		script_event(script, (struct event){ .kind = EVENT_TICK });
		script->tick_ns = script->time_ns;
	}
	if (script->queue->is_full)
		queue_wait_for_room(script->queue);
}

/* A zeroed record with its header, to be filled in before the next. */
static inline void *script_record(struct script *script, enum record_type type, uint32_t pid,
				  uint32_t tid, size_t bytes)
{
	struct record_header *header = queue_add(script->queue, bytes, false);

	if (!header)
		abort();
	memset(header, 0, bytes);
	*header = (struct record_header){
		.time_ns = ++script->time_ns, .pid = pid, .tid = tid, .type = type
	};
	return header;
}

static inline struct task_record *script_task(struct script *script, enum record_type type,
					      uint32_t pid, uint32_t tid)
{
	struct task_record *task = script_record(script, type, pid, tid, sizeof(*task) + 16);

	strcpy(task->comm, "app");
	memcpy(task->argv, "/app\0app", 9);
	task->parent_tid = tid;
	return task;
}

static inline void script_fork(struct script *script, uint32_t parent, uint32_t pid, uint32_t tid)
{
	script_event(script, (struct event){ EVENT_FORK, .pid = pid, .tid = tid,
					     .fork = { parent, parent } });

	struct task_record *task = script_task(script, RECORD_FORK, pid, tid);

	task->parent_pid = task->parent_tid = parent;
}

static inline void script_map(struct script *script, uint32_t pid, uint64_t start, uint64_t size,
			      const char *path)
{
	script_event(script, (struct event){ EVENT_MMAP, .pid = pid, .tid = pid,
					     .mmap = { start, size, 0, { path } } });
}

static inline void script_end(struct script *script, uint32_t pid, uint32_t tid)
{
	script_task(script, RECORD_END, pid, tid)->header.flags =
		pid == tid ? RECORD_PROCESS_ENDS : 0;
	script_event(script, (struct event){ EVENT_THREAD_END, .pid = pid, .tid = tid });
}

/* Sends a whole stack whose frames lie 64 bytes apart from `leaf` on. Returns its id. */
static inline uint64_t script_stack(struct script *script, uint32_t pid, uint64_t leaf,
				    uint32_t depth)
{
	struct stack_record *stack =
		script_record(script, RECORD_STACK, pid, pid, sizeof(*stack) + 8ULL * depth);

	stack->id = mix(mix(script->time_ns, pid), leaf) | ID_IS_HASH;
	stack->result = WALKED_WHOLE;
	stack->frame_count = depth;
	for (uint32_t i = 0; i < depth; i++)
		stack->frames[i] = leaf + 64ULL * i;
	return stack->id;
}

static inline void script_enter(struct script *script, uint32_t pid, uint32_t tid, int number,
				uint64_t stack_id)
{
	struct enter_record *entry = script_record(script, RECORD_ENTER, pid, tid, sizeof(*entry));

	entry->header.number = number;
	entry->start_ns = entry->header.time_ns;
	entry->stack_id = stack_id;
}

static inline void script_exit(struct script *script, uint32_t pid, uint32_t tid, int number)
{
	struct exit_record *exit = script_record(script, RECORD_EXIT, pid, tid, sizeof(*exit));

	exit->header.number = number;
	exit->end_ns = exit->header.time_ns;
}

/* A call as --summary sends one that has no slot. */
static inline void script_summed_call(struct script *script, uint32_t pid, int number,
				      uint64_t stack_id)
{
	struct call_record *call = script_record(script, RECORD_CALL, pid, pid, sizeof(*call));

	call->header.number = number;
	call->stack_id = stack_id;
	call->duration_ns = 100;
}

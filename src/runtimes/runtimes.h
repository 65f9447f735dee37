/*
 * Finds language runtimes in traced processes, and puts their frames into stacks. For the thread
 * that tracks processes. A runtime's own part is described in runtime.h.
 */
#pragma once

#include "bpf/runtime_abi.h"
#include "model/event.h"

struct runtimes_kernel {
	void *context;
	/* Gives the kernel a process's layout, or with NULL takes it away. */
	void (*set_layout)(void *context, uint32_t pid, const struct runtime_layout *layout);
	/* Makes the kernel send the stack or the code record with this id again. */
	void (*forget_sent)(void *context, uint64_t id);
};

struct process;
struct runtimes;

/*
 * False for a program that holds no runtime, and has no way to load one or to start another
 * program. Tracing it needs no readers, which take time to verify.
 */
bool runtime_can_appear(const char *program_path);
struct walk_guide;

/* `stream` takes the mappings of the languages' modules. */
int runtimes_create(struct runtimes_kernel kernel, struct sink stream, struct runtimes **out,
		    struct cb_error *err);
void runtimes_destroy(struct runtimes *runtimes); /* accepts NULL */

/* Follows a traced process's forks and mappings, whose binaries have been opened. */
int runtimes_take_event(struct runtimes *runtimes, const struct event *event, struct cb_error *err);

/* The record comes after the mappings of the program itself, and before those of its libraries. */
int runtimes_take_exec(struct runtimes *runtimes, const struct task_record *exec,
		       struct cb_error *err);

/* The process has ended, called exec or left the scope. */
void runtimes_forget(struct runtimes *runtimes, uint32_t pid);

int runtimes_take_code(struct runtimes *runtimes, const struct code_record *record, uint32_t size,
		       struct cb_error *err);

/* The runtime frames at the end of a stack record of `size` bytes, as it came from the kernel. */
static inline const struct runtime_frame *runtime_frames_of(const struct stack_record *record,
							    uint32_t size)
{
	return (const struct runtime_frame *)((const char *)record + size) -
	       record->runtime_frame_count;
}

/* For finishing a stack from its copy. The frames that it finds go to the next runtimes_merge(). */
struct walk_guide runtimes_guide(struct runtimes *runtimes, const struct stack_record *stack,
				 const struct runtime_frame *frames);

/* The whole of a thread's name, if the kernel has cut it and a runtime knows it; else `comm`. */
const char *runtimes_thread_name(struct runtimes *runtimes, uint32_t pid, uint32_t tid,
				 const char *comm);

/*
 * Replaces `*stack`, whose native frames are all known, by one that also has its runtime's. That
 * lasts until the next call. `time_ns` is its place in the stream.
 */
int runtimes_merge(struct runtimes *runtimes, const struct process *mappings,
		   const struct stack_record **stack, const struct runtime_frame *frames,
		   uint64_t time_ns, struct cb_error *err);

/*
 * Traces a command or a running scope, and delivers correlated calls and named stacks to
 * callbacks. It needs root, or CAP_BPF, CAP_PERFMON and CAP_SYS_PTRACE.
 *
 * A tracer runs one thread of its own, with all signals blocked, and raises the process's soft
 * limit on open files. It installs no signal handler. Calls, occurrences and processes last for
 * the callback; stacks and frames until cb_tracer_run() returns.
 */
#ifndef CALLBOARD_TRACER_H
#define CALLBOARD_TRACER_H

#include "callboard/recording.h"

#ifdef __cplusplus
extern "C" {
#endif

struct cb_tracer;
struct cb_process;

enum cb_scope {
	CB_SCOPE_COMMAND = 0,
	CB_SCOPE_PROCESSES = 1, /* "12,34" */
	CB_SCOPE_THREADS = 2,
	CB_SCOPE_CGROUP = 3,
	CB_SCOPE_CONTAINER = 4,
	CB_SCOPE_POD = 5,
	CB_SCOPE_UNIT = 6,
	CB_SCOPE_ALL = 7,
};

/* Zero is each field's default. What it points to must outlive the tracer. */
struct cb_tracer_options {
	size_t size; /* sizeof(struct cb_tracer_options), so that later versions can add fields */
	enum cb_scope scope;
	char *const *command; /* for CB_SCOPE_COMMAND; ends in NULL */
	const char *user;     /* to run the command as */
	const char *target;   /* for the other scopes, as the command line takes it */
	const char *syscalls; /* as -e takes them; all by default */
	uint64_t slower_than_ns;
	uint64_t duration_ns;
	uint64_t buffer_bytes;
	uint32_t sample_hz; /* no timer samples by default */
	bool failed_only;
	bool waits;	    /* the cgroup, container, pod or unit need not exist yet */
	bool with_switches; /* for cb_call_blocked_ns(), and stacks of threads that leave the CPU */
	bool without_stacks;
	bool with_children;  /* for CB_SCOPE_PROCESSES: also the descendants that already run */
	bool patched_kernel; /* sample although this kernel's version is one that can lock up */
};

/* Later versions may add kinds. */
enum cb_loss {
	CB_LOST_CALLS = 0,
	CB_LOST_EXITS = 1, /* the call is delivered, without a result */
	CB_LOST_SAMPLES = 2,
	CB_LOST_SWITCHES = 3,
	CB_LOST_STACKS = 4,
	CB_LOST_TASK_EVENTS = 5,
	CB_LOST_THREADS = 6,
	CB_LOST_SKIPPED_HOOKS = 7, /* by the kernel, for any task of the host */
	CB_LOST_BINARIES = 8,
	CB_LOST_OPERATIONS = 10, /* of io_uring and aio */
};

/*
 * Any may be NULL. To end the run, one returns a negative errno, and may fill in the error. They
 * come in time order on the thread that runs the tracer, up to 50 ms after the fact. While one
 * dawdles events queue up, and are then lost and counted; the traced program never waits.
 */
struct cb_tracer_callbacks {
	size_t size; /* sizeof(struct cb_tracer_callbacks) */
	void *context;
	int (*call_start)(void *context, const struct cb_call *call, struct cb_error *err);
	/* Once for each start, with the same pointer, also for a call that did not return. */
	int (*call_end)(void *context, const struct cb_call *call, struct cb_error *err);
	int (*occurrence)(void *context, const struct cb_occurrence *occurrence,
			  struct cb_error *err);
	int (*process_end)(void *context, const struct cb_process *process, struct cb_error *err);
	int (*lost)(void *context, enum cb_loss kind, uint64_t count, struct cb_error *err);
	/* All up to this time has been delivered. It comes about every 50 ms. */
	int (*tick)(void *context, uint64_t time_ns, struct cb_error *err);
};

/* Loads the programs, and forks a command but holds it back. Nothing is traced yet. */
CB_API int cb_tracer_open(const struct cb_tracer_options *options, struct cb_tracer **out,
			  struct cb_error *err);
/* A command that is still running is left so. NULL is allowed. */
CB_API void cb_tracer_close(struct cb_tracer *tracer);

/* Has `attached` called once during the run, when every task of the scope is being traced. */
CB_API void cb_tracer_on_attached(struct cb_tracer *tracer, void (*attached)(void *context),
				  void *context);

/* Traces, once, until the command or the scope ends, the duration is over or it is stopped. */
CB_API int cb_tracer_run(struct cb_tracer *tracer, const struct cb_tracer_callbacks *callbacks,
			 struct cb_error *err);
/* Ends the run after a delay at the latest. Safe in any thread and in a signal handler. */
CB_API void cb_tracer_stop(struct cb_tracer *tracer, uint64_t delay_ns);

/* The command's pid; 0 without one, or once it has been waited for. */
CB_API int cb_tracer_pid(const struct cb_tracer *tracer);
/* After the run: the command's wait status; -EAGAIN if it is running and `blocks` is false. */
CB_API int cb_tracer_wait(struct cb_tracer *tracer, bool blocks);

CB_API uint32_t cb_process_pid(const struct cb_process *process);
CB_API const char *cb_process_name(const struct cb_process *process);
/* -1 if it had not ended when the tracing did. */
CB_API int cb_process_wait_status(const struct cb_process *process);

#ifdef __cplusplus
}
#endif

#endif

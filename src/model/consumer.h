/*
 * What the correlator makes of the event stream, and the callbacks that receive it.
 *
 * Stacks, frames and the names of threads and containers last as long as the correlator.
 * Anything else lasts for the callback, unless it says otherwise. Strings and stacks are never
 * NULL; a stack may have no frames. Strings are untrusted bytes.
 */
#pragma once

#include "model/stacks.h"

enum call_ending {
	CALL_RUNNING,	   /* only before call_end() */
	CALL_RETURNED,	   /* the only one with a result */
	CALL_THREAD_ENDED, /* exit_group, or the thread was killed */
	CALL_STILL_OPEN,   /* when the stream ended */
	CALL_EXIT_LOST,	   /* end_ns is the last time at which it was known to run */
	CALL_SAMPLED,	   /* only a stretch of it was seen, which may stand for many calls */
};

/* An operation of io_uring or aio. It runs beside its thread, so it is never charged. */
struct operation {
	const struct traced_thread *thread; /* that submitted it */
	const struct stack *stack;
	uint64_t end_ns;
	struct operation_event event;
};

/* It stays in place, with its details, from call_start() to the end of call_end(). */
struct call {
	const struct traced_thread *thread;
	struct syscall_id syscall;
	uint64_t args[SYSCALL_ARGS];
	uint64_t goroutine; /* Go's own id of the caller; 0 if there is none */
	uint32_t flags;	    /* enum enter_flags */
	bool lacks_entry;   /* another tool saw only the exit: no arguments, stack or duration */
	enum call_ending ending;
	uint32_t cpu;
	uint64_t start_ns;
	uint64_t end_ns; /* never before start_ns */
	int64_t ret;
	struct details details;	   /* at the end, the exit's merged with the entry's */
	const struct stack *stack; /* user frames only */
	uint64_t blocked_ns;
	uint64_t runnable_ns;		/* waiting for a CPU */
	uint64_t throttled_ns;		/* of that, while its cgroup was over its quota */
	const struct stack *blocked_at; /* where it last blocked, with the kernel's frames */
	const struct operation
		*awaited; /* of io_uring_enter and io_getevents, or NULL; no thread */
};

static inline uint64_t call_duration_ns(const struct call *call)
{
	return call->end_ns - call->start_ns;
}

/* The syscall that the program made: restart_syscall or socketcall, if one stands for this. */
struct syscall_id call_as_made(const struct call *call);

struct call_sum {
	const struct traced_thread *thread; /* stands for its whole process */
	const struct stack *stack;
	uint64_t time_ns;
	struct sum_event sum;
};

enum stack_reason {
	REASON_SYSCALL,	    /* taken at a call's entry */
	REASON_AUTO_SAMPLE, /* by a timer or another perf event */
	REASON_SWITCH,	    /* the thread left the CPU */
};

/* A thread was seen with a stack. */
struct occurrence {
	const struct traced_thread *thread;
	const struct stack *stack;
	enum stack_reason reason;
	uint32_t cpu;
	uint64_t time_ns;
	bool is_in_call; /* the next two apply, though that call may not be in the stream */
	struct syscall_id syscall;
	uint64_t call_start_ns;
	/* Samples: */
	const char *source; /* lasts as long as the correlator; "" for other reasons */
	uint64_t period;
	uint64_t cpu_ns; /* the CPU time that it stands for; 0 if its source does not tell */
	/* Switches: */
	bool preempted;
	uint32_t task_state;
};

enum thread_state {
	STATE_USER,   /* on a CPU outside any call: page faults and interrupts too */
	STATE_KERNEL, /* on a CPU inside a call */
	STATE_BLOCKED_IN_CALL,
	STATE_RUNNABLE,	       /* waiting for a CPU, inside a call or not */
	STATE_BLOCKED_OUTSIDE, /* a page fault, or stopped */
	STATE_IN_CALL,	       /* running or not: only in a stream without switches */
	STATE_UNKNOWN,	       /* events that would tell were lost */
	THREAD_STATES
};

/* A stretch of a thread's timeline. Those of one thread come in order and do not overlap. */
struct span {
	const struct traced_thread *thread;
	enum thread_state state;
	uint32_t cpu; /* on which it last ran */
	uint64_t start_ns;
	uint64_t end_ns;
};

struct waker {
	enum waker_kind kind;
	const char *name; /* of a kernel thread; lasts as long as the correlator */
	/* For WAKER_THREAD: */
	const struct traced_thread *thread;
	const struct stack *stack; /* user frames only */
	bool has_ended;		   /* the thread's exit did it */
	bool is_in_call;	   /* `syscall` applies */
	struct syscall_id syscall;
};

/*
 * One stay of a thread off the CPU: blocked from `start_ns` to `woken_ns`, then waiting for a CPU
 * until `end_ns`. A thread's waits come in order, each before the charges of its time and before
 * the end of its call. Those of different threads come in about the order of their ends.
 */
struct wait {
	const struct traced_thread *thread;
	const struct stack *stack; /* with the kernel's frames */
	uint64_t start_ns;
	uint64_t woken_ns;
	uint64_t end_ns;
	uint64_t throttled_ns; /* of the wait for a CPU, while its cgroup was over its quota */
	bool preempted;	       /* it was never blocked, and has no waker */
	bool is_first;	       /* from the fork to the first run; the waker is the parent */
	bool is_finished;      /* otherwise the thread or the stream ended first */
	bool is_major_fault;
	bool follows_recorded; /* its CPU came straight from another thread of the stream */
	uint32_t task_state;
	bool is_in_call; /* `syscall` applies */
	struct syscall_id syscall;
	const struct call *call; /* still running; NULL outside, and for a call not in the stream */
	struct waker waker;
	/*
	 * The file of a major fault, the variable that holds a futex, or "". It lasts as long as
	 * the correlator, and equal texts are equal pointers.
	 */
	const char *subject;
	/* Unless 0: who owned the lock at `start_ns`, and this thread, as its process numbers them.
	 */
	uint32_t owner_id;
	uint32_t own_id;
};

/*
 * Wall time, and the stack that it goes to. With switches and no filter, a thread's charges add
 * up to its lifetime exactly. Time inside a call goes to the call's stack, just before
 * call_end(). User time goes to the next timer sample; what no sample covers, to a stack with
 * no frames. Without switches only calls' durations and samples' periods are charged.
 */
struct charge {
	const struct traced_thread *thread;
	const struct stack *stack;
	enum thread_state state;
	uint64_t ns;
	uint64_t time_ns; /* about when that time ended */
	bool is_in_call;  /* `syscall` applies */
	struct syscall_id syscall;
	const struct call *call; /* NULL outside, for a sum and for a call not in the stream */
	bool is_throttled;	 /* STATE_RUNNABLE, because its cgroup was over its CPU quota */
};

/*
 * One run of an instrumented function. In a stream with neither switches nor timer samples its
 * self time is also charged, as STATE_USER.
 */
struct function_span {
	const struct traced_thread *thread;
	const struct stack *stack; /* the function is its leaf */
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t self_ns;
	bool is_finished;
};

struct signal_sender {
	uint32_t pid; /* 0 for the kernel, and for a process that the recorder could not see */
	uint32_t tid; /* 0 outside the scope; the next two are then empty */
	const char *comm;
	const struct stack *stack;
};

/* A signal has arrived. One that a thread takes with sigwait or signalfd never does. */
struct signal {
	const struct traced_thread *thread;
	uint64_t time_ns;
	enum signal_step step; /* handled, ignored, stopped or fatal */
	struct signal_info info;
	const struct stack *stack; /* what it interrupted; mostly empty for an ignored one */
	struct signal_sender sender;
};

/* See struct park_event. A call by that goroutine also ends it. */
struct park {
	const struct traced_thread *thread; /* that saw it */
	const struct stack *stack;
	uint64_t goroutine;
	uint64_t time_ns;
};

/*
 * Any callback may be NULL. A negative result stops the stream.
 *
 * A filter keeps the calls and sums that pass it, and only the occurrences and charges inside
 * those. It does not touch the rest. With --failed or --slower-than, a call's start and its
 * occurrences are held back until its end.
 */
struct consumer {
	void *context;
	int (*thread_start)(void *context, const struct traced_thread *, struct cb_error *);
	/* Also when the stream ends. A dying thread's last sample or call may still follow. */
	int (*thread_end)(void *context, const struct traced_thread *, struct cb_error *);
	/* After that of its last thread. */
	int (*process_end)(void *context, const struct traced_process *, struct cb_error *);
	int (*call_start)(void *context, const struct call *, struct cb_error *);
	/* Once for each call_start(), and before the thread's next. */
	int (*call_end)(void *context, const struct call *, struct cb_error *);
	/* Once for each, at its end. */
	int (*operation)(void *context, const struct operation *, struct cb_error *);
	int (*sum)(void *context, const struct call_sum *, struct cb_error *);
	/* A thread's come in time order, but for the entry of a call that was learnt late. */
	int (*occurrence)(void *context, const struct occurrence *, struct cb_error *);
	int (*span)(void *context, const struct span *, struct cb_error *);
	int (*charge)(void *context, const struct charge *, struct cb_error *);
	int (*wait)(void *context, const struct wait *, struct cb_error *);
	int (*park)(void *context, const struct park *, struct cb_error *);
	int (*function)(void *context, const struct function_span *, struct cb_error *);
	int (*signal)(void *context, const struct signal *, struct cb_error *);
	int (*lost)(void *context, const struct lost_event *, struct cb_error *);
	int (*tick)(void *context, uint64_t time_ns, struct cb_error *);
};

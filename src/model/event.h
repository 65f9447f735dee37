/*
 * The one stream that every source produces and every output consumes.
 *
 * Events arrive in the order of `time_ns`. Everything that an event points to is borrowed and
 * lasts only for the call that delivers it. Strings are never NULL and are untrusted bytes.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "model/operation_event.h"
#include "syscalls/abi.h"
#include "syscalls/details.h"
#include "syscalls/signal_info.h"

#define MAX_USER_FRAMES 512
#define MAX_KERNEL_FRAMES 127
#define BUILD_ID_MAX_BYTES 20
#define KERNEL_PID UINT32_MAX /* the pid of the kernel's own mappings */

struct binary;
struct perf_map_home;
struct source_frames;
struct stack;
struct thread;

/* What is known of a user stack. Recordings store these values. */
enum stack_state {
	STACK_NOT_TAKEN = 0,  /* none was asked for */
	STACK_COMPLETE = 1,   /* it reaches the thread's entry point */
	STACK_INCOMPLETE = 2, /* its frames, if any, are true, but the outer ones are missing */
	STACK_UNVERIFIED = 3, /* another tool took it and does not say */
};

/*
 * The addresses of a stack, leaf first.
 *
 * A return address is named at the address before it. Every address counts as one, except the
 * first kernel address and, where `leaf_is_exact`, the first user address. So the unwinder adds
 * one to the address of a signal trampoline and of the instruction that the signal interrupted.
 */
struct chain {
	const uint64_t *kernel;
	const uint64_t *user;
	uint32_t kernel_count;
	uint32_t user_count;
	enum stack_state state;
	bool leaf_is_exact; /* the thread was interrupted, not in a syscall */
	/* Unless 0: chains with this id have the same user addresses, in the same mappings. */
	uint64_t user_id;
};

#define SNAPSHOT_REGISTERS 33

struct stack_part {
	struct stack_part *next;
	uint64_t address;
	uint64_t size;
	uint8_t bytes[];
};

/* A thread's registers and a copy of its stack, still to be unwound. */
struct snapshot {
	enum abi abi;
	uint64_t pc;
	uint64_t registers[SNAPSHOT_REGISTERS]; /* by DWARF number */
	uint64_t known_registers;		/* a bit for each */
	uint64_t stack_address;
	const uint8_t *stack;
	uint64_t stack_bytes;
	const struct stack_part *more; /* further copies, of this stack or of others; or NULL */
};

/* The call that a thread was in when it was sampled or left the CPU. */
struct call_link {
	enum {
		LINK_UNKNOWN, /* another tool's recording: link by time */
		LINK_OUTSIDE,
		LINK_INSIDE, /* that call's own events may be late, filtered out or lost */
	} state;
	struct syscall_id syscall;
	uint64_t start_ns;
};

/* Recordings store these values. */
enum enter_flags {
	ENTER_BEFORE_ATTACH = 1 << 0, /* already running; start_ns is when we first saw it */
	ENTER_SEEN_AT_EXIT = 1 << 1,  /* it passed no entry hook, as when seccomp refuses it */
	/* The program made another call, which stands for this one: */
	ENTER_RESUMED = 1 << 2, /* restart_syscall */
	ENTER_BY_SOCKETCALL = 1 << 3,
	ENTER_SAMPLED = 1 << 4, /* it only describes the sample or the wait that follows */
};

struct enter_event {
	struct syscall_id syscall;
	uint64_t args[SYSCALL_ARGS];
	uint64_t start_ns;  /* before time_ns for an entry that was learnt late */
	uint64_t goroutine; /* Go's own id of the caller; 0 if there is none */
	uint32_t flags;
	struct details details;
};

/*
 * Ends the call that this thread entered last, and has that entry's syscall id. In our own
 * recordings an exit never appears without its entry. An entry that is followed by another, or
 * by the end of the thread or of the stream, is unfinished.
 */
struct exit_event {
	struct syscall_id syscall;
	int64_t ret;
	uint64_t end_ns;
	struct details details;	   /* these replace the entry's for the same slots */
	const struct event *entry; /* from a resolver that has parts, unless it is unknown */
};

struct sample_event {
	uint64_t period;    /* nanoseconds, for a timer */
	const char *source; /* the name of the perf event, such as "cpu-clock" */
	struct call_link call;
};

#define TASK_STATE_SLEEPING 1
#define TASK_STATE_UNINTERRUPTIBLE 2

struct switch_out_event {
	bool preempted;	     /* it could have gone on running */
	uint32_t task_state; /* sched_switch's prev_state: 1 sleeping, 2 uninterruptible, ... */
	struct call_link call;
	uint64_t waited_ns; /* in a sampled stream, the wait is taken to start so much earlier */
};

/*
 * The thread runs again, or for the first time since its fork. Of the time away, the first
 * `blocked_ns` were spent blocked and the rest waiting for a CPU. The chain repeats the user
 * stack of the switch out, where the source has it.
 */
struct switch_in_event {
	uint64_t blocked_ns;
	bool blocked_is_known; /* otherwise all or none of it, by `preempted` */
};

/* The event's thread wakes another, with the chain's user stack. It may not have left its CPU yet.
 */
struct wake_event {
	uint32_t woken_tid;
	bool is_in_call; /* `syscall` applies */
	struct syscall_id syscall;
};

/* The event's thread sees a goroutine parked with the chain's stack; without one, no longer. */
struct park_event {
	uint64_t goroutine;
};

/* What ended a wait. An interrupt is never taken for the task that it landed on. Stored values. */
enum waker_kind {
	WAKER_UNKNOWN = 0,
	WAKER_THREAD = 1,  /* of the scope; also by a packet that it sent within this host */
	WAKER_OUTSIDE = 2, /* a thread outside the scope, which stays nameless */
	WAKER_TIMER = 3,
	WAKER_DISK = 4,
	WAKER_NETWORK = 5,
	WAKER_DEVICE = 6, /* any other interrupt */
	WAKER_KERNEL_THREAD = 7,
	WAKER_KINDS
};

static inline const char *waker_name(enum waker_kind kind)
{
	static const char *const names[WAKER_KINDS] = { "unknown", "thread",	   "outside",
							"timer",   "disk",	   "network",
							"device",  "kernel thread" };

	return names[kind];
}

/* One more fact about a thread's wait. Recordings store the kinds; unknown ones are ignored. */
struct wait_note {
	enum wait_note_kind {
		/* Before the switch in, unless a wake event has said it: `waker`, with the `tid`
		 * of a thread or the name of a kernel thread in `text`. */
		NOTE_WAKER = 0,
		/* Before the switch in: its cgroup was over its CPU quota for up to `ns`. */
		NOTE_THROTTLED = 1,
		/* After the switch out: the lock names `tid` as its owner, in a pid namespace in
		 * which this thread is `own_id`. */
		NOTE_LOCK_OWNER = 2,
		/* After the switch out: the futex lies in the variable `text`, or "name+0x10". A
		 * recorder gives its `address`, and the resolver names or drops it. */
		NOTE_LOCK_NAME = 3,
		/* After the switch in: it was a major fault on the file `text`; "" for swap. */
		NOTE_MAJOR_FAULT = 4,
	} kind;
	enum waker_kind waker;
	uint32_t tid;
	uint32_t own_id;
	union {
		uint64_t ns;
		uint64_t address;
	};
	const char *text;
};

/* The chain is where the thread sent it, or where it was when the signal arrived. */
struct signal_event {
	enum signal_step step;
	/*
	 * The receiver of one that is sent. Otherwise the sender: a pid of 0 if no process that we
	 * can see sent it, and a tid of 0 if one outside the scope did.
	 */
	uint32_t other_pid;
	uint32_t other_tid;
	uint64_t
		memory_limit_bytes; /* for the OOM killer: the cgroup's, or 0 if none was reached */
	struct signal_info info;
};

/* A new thread (pid == parent_pid), or a new process that starts with its parent's mappings. */
struct fork_event {
	uint32_t parent_pid;
	uint32_t parent_tid;
};

/* Names a thread. The first one for a thread that had no fork starts its recorded life. */
struct comm_event {
	const char *name;
	/*
	 * The process has a new program: its mappings and its other threads are gone. If another
	 * thread than the first called exec, it now has tid == pid, and its call goes on there.
	 */
	bool is_exec;
};

struct build_id {
	uint8_t size; /* 0 without one */
	uint8_t bytes[BUILD_ID_MAX_BYTES];
};

/* Where code comes from. Two are the same file if all their fields are equal. */
struct module_id {
	const char *path; /* as the process saw it; or "//anon", "[vdso]", "[kernel.kallsyms]" */
	struct build_id build_id;
	uint64_t inode; /* only without a build id; our high half is the file's version */
};

/* Executable memory. It replaces whatever it overlaps. */
struct mmap_event {
	uint64_t start;
	uint64_t size;
	uint64_t file_offset;
	struct module_id module;
	struct binary *binary;		     /* the opened file, from a live source; else NULL */
	struct perf_map_home *perf_map_home; /* with a live program's first JIT code; else NULL */
	struct source_frames *source_frames; /* the same for the module of a language */
};

/* One function at an address. */
struct source_location {
	const char *function; /* demangled */
	const char *file;     /* "" if unknown */
	uint32_t line;
};

/*
 * Names a frame, before the first event that has it. In a file, `offset` is the file offset and
 * the name holds for every process. In the kernel and in anonymous memory it is the address; an
 * anonymous name holds for `pid` only, until a later one replaces it.
 */
struct name_event {
	struct module_id module;
	uint64_t offset;
	bool is_exact; /* see struct chain */
	/* Inlined functions, innermost first; the last is the function that holds the code. */
	const struct source_location *locations;
	uint32_t location_count;
};

/* Describes a process when we attach to it and after each exec. Children inherit it. */
struct process_event {
	const char *argv; /* each argument ends in a NUL */
	uint32_t argv_bytes;
	const char *container; /* such as "web (docker f427acce)", or "" */
	bool is_title; /* it has written `argv`, one string, over its arguments; no more is said */
	/* Lines of KEY=VALUE, for the keys namespace, pod, container, runtime and id; or NULL. */
	const char *labels;
};

/* How a process ended. It comes just before its last thread's EVENT_THREAD_END. */
struct status_event {
	int32_t wait_status;
};

/* Recordings store these values. */
enum loss_kind {
	LOST_CALLS = 0, /* missing from the counts */
	LOST_EXITS = 1, /* the call is counted, without its result and duration */
	LOST_SAMPLES = 2,
	LOST_SWITCHES = 3,
	LOST_STACKS = 4,	/* cut short for lack of buffer; they also count as incomplete */
	LOST_TASK_EVENTS = 5,	/* mappings, forks, execs, thread names and ends */
	LOST_THREADS = 6,	/* not traced, for lack of kernel memory */
	LOST_SKIPPED_HOOKS = 7, /* the kernel skipped our program, for any task of the host */
	LOST_BINARIES = 8,	/* gone before they could be opened: their frames have no names */
	LOST_RECORDS = 9,	/* of unknown kind, in another tool's recording */
	LOST_OPERATIONS = 10,	/* submissions and completions of io_uring and aio */
	LOSS_KINDS
};

struct lost_event {
	enum loss_kind kind;
	uint64_t count; /* since the last such event */
};

#define SUM_BUCKETS 40

/* Many finished calls of one process, syscall and stack, since the last such event. */
struct sum_event {
	struct syscall_id syscall;
	uint64_t calls;
	uint64_t errors;
	uint64_t total_ns;
	uint64_t max_ns;
	/* SUM_BUCKETS counts. Bucket i has durations in [2^i, 2^(i+1)) ns; both ends are open. */
	const uint32_t *histogram;
};

/*
 * A run of an instrumented function, from an XRay log or an Optick capture. The chain holds the
 * thread's open spans, this one first. Spans nest, and each one that begins also ends. The fields
 * are set at the end.
 */
struct span_event {
	uint64_t begin_ns;
	uint64_t self_ns; /* outside the spans that it holds */
	bool is_finished; /* otherwise the log stops inside it */
};

enum event_kind {
	EVENT_ENTER,
	EVENT_EXIT,
	EVENT_SAMPLE,
	EVENT_SWITCH_OUT,
	EVENT_SWITCH_IN,
	EVENT_WAKE,
	EVENT_WAIT_NOTE,
	EVENT_SIGNAL,
	EVENT_OPERATION,
	EVENT_PARK,
	EVENT_SUM,
	EVENT_SPAN_BEGIN,
	EVENT_SPAN_END,
	EVENT_FORK, /* the first for which is_thread_event() is false */
	EVENT_COMM,
	EVENT_MMAP,
	EVENT_PROCESS,
	EVENT_STATUS,
	EVENT_THREAD_END,
	EVENT_NAME,
	EVENT_LOST,
	EVENT_TICK, /* time has passed: a live source sends one at least every 100 ms, and last */
};

struct event {
	enum event_kind kind;
	uint32_t cpu;
	uint32_t pid;
	uint32_t tid;
	uint64_t time_ns;
	struct chain chain;		 /* entries, samples, switches, wakes, sums and spans */
	const struct snapshot *snapshot; /* in place of the chain's user part; usually NULL */
	/* From the resolver on, where is_thread_event() holds: see resolve/resolver.h. */
	struct thread *thread;
	const struct stack *stack;
	union {
		struct enter_event enter;
		struct exit_event exit;
		struct sample_event sample;
		struct switch_out_event switch_out;
		struct switch_in_event switch_in;
		struct wake_event wake;
		struct wait_note note;
		struct signal_event signal;
		struct operation_event operation;
		struct park_event park;
		struct sum_event sum;
		struct span_event span;
		struct fork_event fork;
		struct comm_event comm;
		struct mmap_event mmap;
		struct process_event process;
		struct status_event status;
		struct name_event name;
		struct lost_event lost;
	};
};

/* Whether a thread did it. The other events change a table or say how the stream is doing. */
static inline bool is_thread_event(const struct event *event)
{
	return event->kind < EVENT_FORK;
}

/* A consumer of events. A negative result stops the source, which returns it. */
struct sink {
	int (*write)(void *context, const struct event *event, struct cb_error *err);
	void *context;
};

static inline int sink_write(const struct sink *sink, const struct event *event,
			     struct cb_error *err)
{
	return sink->write(sink->context, event, err);
}

/* What a source says of the whole stream. Strings are never NULL and belong to the source. */
struct stream_info {
	uint32_t format_version; /* of our recordings; 0 for another tool's */
	enum abi abi;		 /* the kernel's own */
	const char *scope;	 /* for people: "python3 app.py", "web (docker f427acce)" */
	const char *filter;	 /* the flags that dropped calls while recording, or "" */
	uint32_t sample_hz;	 /* 0 without timer samples */
	uint32_t content_bytes;	 /* -s: calls hold this much of each buffer */
	bool has_switches;
	bool has_wakers; /* it says what ended each wait */
	bool is_summary; /* calls come as sums */
	/* It has samples and weighted waits, each after the entry of its call, and no exits. */
	bool is_sampled;
	bool saw_start; /* the scope was recorded from its first call */
	/* Added to a time of the stream, it gives nanoseconds since 1970. 0 if that is unknown. */
	int64_t wall_offset_ns;
	bool lacks_names; /* frames must be named, and snapshots unwound, with this machine's files
			   */
	/* Unless NULL: the function at an offset, or NULL, by symbols that came with the stream. */
	const char *(*find_symbol)(const void *symbols, const char *path, bool is_kernel,
				   uint64_t offset);
	const void *symbols;
	/* Why a flight recorder wrote it. NULL or "" for other streams. */
	const char *trigger;
};

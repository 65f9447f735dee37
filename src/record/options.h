/* What to record, and how. All zeroes but for a command or a scope are the defaults. */
#pragma once

#include "model/event.h"
#include "scope/scope.h"
#include "syscalls/filter.h"

enum unwind_mode {
	UNWIND_KERNEL, /* BPF walks the stack with the rules that it has been taught */
	UNWIND_USER,   /* every stack is copied to the recorder */
	UNWIND_NONE,
};

struct queue;

/* Stands in for the kernel, for tests and benchmarks. No process's memory or /proc is read. */
struct replay {
	/* On the collector's thread: adds what the collector would, and minds the queue's room. */
	int (*feed)(void *context, struct queue *queue, struct cb_error *err);
	void *context;
};

struct record_options {
	char *const *command; /* ends in NULL; or NULL to use `scope` */
	const char *user;     /* to run the command as, or NULL */
	bool hides_terminal;  /* the command gets /dev/null for each standard stream that is one */
	struct scope_request scope;
	struct syscall_filter filter;
	enum unwind_mode unwind;
	uint32_t sample_hz;
	bool no_samples;
	bool no_switches;
	bool summary;
	bool sampled;		 /* not with a filter, a summary, `no_samples` or `no_switches` */
	bool keeps_fatal_stacks; /* even with UNWIND_NONE, for a signal that kills */
	bool no_structures;	 /* only those that reports need are fetched */
	uint32_t content_bytes;	 /* of each buffer that is read or written */
	bool shows_native;	 /* the stacks of callbacks keep an interpreter's own frames */
	bool assumes_patched_kernel; /* see kernel_version_has_usercopy_deadlock() */
	uint64_t buffer_bytes;	     /* over all rings */
	uint64_t duration_ns;
	const struct replay *replay; /* unless NULL, in place of a command or a scope */
	int capture_fd; /* unless 0, takes the collector's items, which this build can replay */
};

/* A summary would grow with its switches. */
static inline bool record_has_switches(const struct record_options *options)
{
	return !options->no_switches && !options->summary;
}

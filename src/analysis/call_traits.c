#include "analysis/call_traits.h"

#include <linux/futex.h>

#include "base/numbers.h"
#include "syscalls/table.h"

#define WAIT_FRAMES 4 /* how far above a futex call the function that waits may be */

const char *call_target(const struct call *call, struct subject_buffer *buffer)
{
	const char *subject = NULL;

	if (call->details.bytes)
		subject = syscall_subject(call->syscall, call->args, call->details, buffer);
	return subject ? subject : "";
}

uint32_t call_error(const struct call *call)
{
	if (call->ret >= 0 || call->ending != CALL_RETURNED)
		return 0;
	return syscall_outcome(call->syscall, call->ret) == OUTCOME_ERROR ? -call->ret : 0;
}

/* The ways in which glibc, musl, Go and Rust park a thread that has nothing to do. */
static bool parks_thread(const struct stack *stack)
{
	static const char *const parts[] = { "pthread_cond_", "pthread_join",  "pthread_clockjoin",
					     "runtime.note",  "Condvar::wait", "thread::park" };

	for (uint32_t i = 0; i < stack->count && i < WAIT_FRAMES; i++)
		for (size_t k = 0; k < ARRAY_SIZE(parts); k++)
			if (strstr(stack->frames[i]->name, parts[k]))
				return true;
	return false;
}

/* glibc joins in a function that it does not export, by a shared wait on the thread's id. */
static bool joins_thread(const struct call *call)
{
	return call && (uint32_t)call->args[1] == (FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME) &&
	       (int32_t)call->args[2] > 1;
}

/* Terminals, and eventfd, timerfd, signalfd and inotify descriptors. */
static bool brings_work(const char *target)
{
	return !strncmp(target, "/dev/pts/", 9) || !strncmp(target, "/dev/tty", 8) ||
	       !strncmp(target, "anon_inode:", 11);
}

bool call_is_idle(struct syscall_id syscall, const struct stack *stack, const struct call *call,
		  const char *target)
{
	if (*target && syscall_transfer(syscall) == TRANSFER_READ)
		return brings_work(target);
	if (syscall_is_idle(syscall))
		return true;

	const char *name = syscall_layout(syscall).row->name;

	return name && !strncmp(name, "futex", 5) && (joins_thread(call) || parks_thread(stack));
}

/*
 * Reads a recording: its threads, each one's calls (the SysCallBoard) and the stacks that it was
 * seen with (the CallstackPack).
 *
 * Everything that these functions return belongs to the recording and lasts until it is closed.
 * An open recording never changes, so any number of threads may read it. Strings are never NULL
 * unless it says so, and are bytes that the traced program chose. An index past the end gives
 * NULL. Times are nanoseconds on the recording's clock, CLOCK_MONOTONIC for callboard's own.
 */
#ifndef CALLBOARD_RECORDING_H
#define CALLBOARD_RECORDING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "callboard/error.h"

#ifdef __cplusplus
extern "C" {
#endif

struct cb_recording;
struct cb_thread;
struct cb_call;
struct cb_occurrence;
struct cb_stack;
struct cb_frame;

/* Reads a whole file into memory; "-" is standard input. A damaged one is read as far as it goes.
 */
CB_API int cb_recording_open(const char *path, struct cb_recording **out, struct cb_error *err);
/* NULL is allowed. */
CB_API void cb_recording_close(struct cb_recording *recording);

/* What was wrong with the file and at which offset, or NULL. */
CB_API const char *cb_recording_warning(const struct cb_recording *recording);
/* A recording made with --summary has sums in place of most calls; the board lacks those. */
CB_API bool cb_recording_is_summary(const struct cb_recording *recording);
/* What the recorder had to drop. */
CB_API uint64_t cb_recording_lost_calls(const struct cb_recording *recording);
CB_API uint64_t cb_recording_lost_samples(const struct cb_recording *recording);
CB_API uint64_t cb_recording_lost_switches(const struct cb_recording *recording);

/* In the order of their first event. A thread id that was reused appears again. */
CB_API size_t cb_recording_thread_count(const struct cb_recording *recording);
CB_API const struct cb_thread *cb_recording_thread(const struct cb_recording *recording,
						   size_t index);

CB_API uint32_t cb_thread_pid(const struct cb_thread *thread);
CB_API uint32_t cb_thread_tid(const struct cb_thread *thread);
/* The last one that it had. */
CB_API const char *cb_thread_name(const struct cb_thread *thread);
CB_API uint64_t cb_thread_start_ns(const struct cb_thread *thread);
CB_API uint64_t cb_thread_end_ns(const struct cb_thread *thread);

/* The SysCallBoard: a thread's calls, in time order. */
CB_API size_t cb_thread_call_count(const struct cb_thread *thread);
CB_API const struct cb_call *cb_thread_call(const struct cb_thread *thread, size_t index);
/* The call that was running at a time, both of its ends included; or NULL. */
CB_API const struct cb_call *cb_thread_call_at(const struct cb_thread *thread, uint64_t time_ns);
/* HasSysCall: whether a call started exactly then. */
CB_API bool cb_thread_has_syscall(const struct cb_thread *thread, uint64_t time_ns);

/* Such as "openat", by the ABI of the call; "unknown" for a number without a name. */
CB_API const char *cb_call_name(const struct cb_call *call);
CB_API uint32_t cb_call_pid(const struct cb_call *call);
CB_API uint32_t cb_call_tid(const struct cb_call *call);
CB_API const char *cb_call_thread_name(const struct cb_call *call);
/* As `callboard trace` shows it, safe for a terminal. The caller frees it; NULL without memory. */
CB_API char *cb_call_text(const struct cb_call *call);
CB_API int32_t cb_call_number(const struct cb_call *call);
/* "x86_64", "i386", "arm64", "arm" or "unknown". */
CB_API const char *cb_call_abi(const struct cb_call *call);
/* The register of argument 0 to 5; 0 for any other. */
CB_API uint64_t cb_call_argument(const struct cb_call *call, size_t index);
CB_API uint64_t cb_call_start_ns(const struct cb_call *call);
/* For a call that did not return, the last time at which it was known to run. */
CB_API uint64_t cb_call_end_ns(const struct cb_call *call);
CB_API uint64_t cb_call_blocked_ns(const struct cb_call *call);
/* Only a call that returned has a result: the kernel's, so -2 for ENOENT. */
CB_API bool cb_call_returned(const struct cb_call *call);
CB_API int64_t cb_call_result(const struct cb_call *call);
/* 0 unless it failed. */
CB_API int cb_call_errno(const struct cb_call *call);
/* Writes the file, pipe or socket that it was on, or "", and returns its length, as snprintf. */
CB_API size_t cb_call_target(const struct cb_call *call, char *buffer, size_t size);
/* Never NULL, but it may have no frames. */
CB_API const struct cb_stack *cb_call_stack(const struct cb_call *call);

/* The CallstackPack: each time that a thread's stack was taken, in time order. */
CB_API size_t cb_thread_occurrence_count(const struct cb_thread *thread);
CB_API const struct cb_occurrence *cb_thread_occurrence(const struct cb_thread *thread,
							size_t index);
/* The call behind one of this thread's occurrences; NULL if none, or if it was not recorded. */
CB_API const struct cb_call *cb_thread_call_behind(const struct cb_thread *thread,
						   const struct cb_occurrence *occurrence);

enum cb_reason {
	CB_REASON_SYSCALL = 1,	   /* a call was entered */
	CB_REASON_AUTO_SAMPLE = 2, /* a timer or another perf event fired */
	CB_REASON_SWITCH = 4,	   /* the thread left the CPU */
};

CB_API enum cb_reason cb_occurrence_reason(const struct cb_occurrence *occurrence);
CB_API uint32_t cb_occurrence_tid(const struct cb_occurrence *occurrence);
CB_API uint64_t cb_occurrence_time_ns(const struct cb_occurrence *occurrence);
/* The name of the call that the thread was in, even one that was filtered out or lost; or NULL. */
CB_API const char *cb_occurrence_syscall(const struct cb_occurrence *occurrence);
CB_API const struct cb_stack *cb_occurrence_stack(const struct cb_occurrence *occurrence);

/* Each distinct stack is one object. Frames are leaf first: the kernel's, then the user's. */
CB_API size_t cb_stack_depth(const struct cb_stack *stack);
CB_API const struct cb_frame *cb_stack_frame(const struct cb_stack *stack, size_t index);
/* It is known to reach its thread's entry point. */
CB_API bool cb_stack_is_complete(const struct cb_stack *stack);

/* The function that holds the code; without a symbol, "redis-server+0x65164". */
CB_API const char *cb_frame_name(const struct cb_frame *frame);
/* The path of its binary as the process saw it, or "". */
CB_API const char *cb_frame_module(const struct cb_frame *frame);
/* In that file; for the kernel and for JIT code, the address. */
CB_API uint64_t cb_frame_offset(const struct cb_frame *frame);
CB_API bool cb_frame_is_kernel(const struct cb_frame *frame);
/*
 * The functions at a frame: those inlined there, innermost first, and last the one that holds the
 * code. Returns a function's name. `file` ("" if unknown) and `line` may be NULL.
 */
CB_API const char *cb_frame_location(const struct cb_frame *frame, size_t index, const char **file,
				     uint32_t *line);

#ifdef __cplusplus
}
#endif

#endif

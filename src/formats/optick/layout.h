/* The numbers of Optick's capture format, and what callboard keeps in its free-form parts. */
#pragma once

#include "syscalls/abi.h"

#define OPTICK_MAGIC 0xB50FB50F
#define OPTICK_APPLICATION 0xB50F
#define OPTICK_PROTOCOL 26
#define OPTICK_NO_TIME (-1)
#define OPTICK_NONE UINT32_MAX /* as an index */
#define OPTICK_KERNEL_BIT (1ULL << 63)

enum optick_compression {
	OPTICK_PLAIN,
	OPTICK_GZIP,
	OPTICK_ZLIB
};

enum optick_response_type {
	OPTICK_BOARD = 0,
	OPTICK_EVENT_FRAME = 1,
	OPTICK_NULL_FRAME = 3,
	OPTICK_SWITCHES = 7,
	OPTICK_TAGS = 8,
	OPTICK_SYMBOLS = 9,
	OPTICK_STACKS = 10,
	OPTICK_SYSCALLS = 257,
	OPTICK_SUMMARY = 258,
	OPTICK_FRAMES = 259,
};

/* Brofiler, Optick's predecessor, has the same first two types, no header and no compression. */
#define BROFILER_PROTOCOL 12

enum brofiler_response_type {
	BROFILER_SWITCHES = 3,
	BROFILER_SYMBOLS = 7,
	BROFILER_STACKS = 8,
	BROFILER_SYSCALLS = 9,
	BROFILER_LAST_TYPE = 10,
};

enum optick_mode {
	OPTICK_MODE_EVENTS = 0x2,
	OPTICK_MODE_TAGS = 0x8,
	OPTICK_MODE_SAMPLES = 0x10,
	OPTICK_MODE_SWITCHES = 0x20,
	OPTICK_MODE_SYSCALLS = 0x10000,
};

/* Why a thread left the CPU. The numbers below these are Windows'. */
enum optick_reason {
	OPTICK_UNINTERRUPTIBLE = 39,
	OPTICK_PREEMPTED = 40,
	OPTICK_INTERRUPTIBLE = 41,
	OPTICK_DEAD = 43,
	OPTICK_ZOMBIE = 44,
};

/* Keys of the summary. A capture with the first one follows the conventions below. */
#define OPTICK_KEY_WRITER "callboard"
#define OPTICK_KEY_SCOPE "scope"
#define OPTICK_KEY_FILTER "filter"
#define OPTICK_KEY_ABI "abi"
#define OPTICK_KEY_SAMPLE_HZ "sample_hz"
#define OPTICK_KEY_VERIFIED "stacks_verified"
#define OPTICK_KEY_LOST "lost" /* a number for each enum loss_kind */

/*
 * Optick would take the stack of a context switch for a timer sample, so those are in an
 * attachment, laid out as a CallstackPack. An entry without frames there is a wake-up, for which
 * Optick has no record: from then on the thread waited for a CPU.
 */
#define OPTICK_SWITCH_STACKS "switch-stacks.bin"

/* The root of a stack whose outer frames are missing. */
#define OPTICK_INCOMPLETE_ADDRESS 1

/*
 * The first descriptions name the tags of a call. Zero arguments and flags are left out, and a
 * call without a result did not return.
 */
enum optick_tag {
	TAG_RESULT = SYSCALL_ARGS, /* after the arguments */
	TAG_FLAGS,
	TAG_TEXT,			     /* of each argument and of the result */
	TAG_CUT_TEXT = TAG_TEXT + TAG_FLAGS, /* the same, cut short */
	OPTICK_CALL_TAGS = TAG_CUT_TEXT + TAG_FLAGS
};

static inline uint64_t optick_syscall_id(struct syscall_id syscall)
{
	return (uint64_t)syscall.abi << 32 | (uint32_t)syscall.number;
}

/*
 * A capture of Optick (.opt) or of its predecessor Brofiler (.prof), decoded by the rules of their
 * own readers. Times are nanoseconds.
 */
#pragma once

#include "base/cursor.h"
#include "base/intern.h"
#include "base/numbers.h"
#include "formats/optick/layout.h"
#include "model/event.h"

#define OPTICK_MAX_BYTES (4ULL << 30) /* after decompression */

/* Offsets count from the start of the file as it would be without compression. */
struct optick_response {
	uint64_t offset;
	uint32_t size;
	uint32_t protocol;
	uint32_t type;
};

struct optick_entry {
	uint64_t start_ns;
	uint64_t end_ns;
	uint32_t description;
};

struct optick_call {
	struct optick_entry entry;
	uint64_t id;
};

/* An entry of Brofiler's SysCallBoard, which has no thread, end or result. */
struct brofiler_call {
	uint64_t id;
	bool has_thread;
};

struct optick_stack {
	uint64_t time_ns;
	const uint8_t *addresses; /* 64 bits each, root first, unaligned */
	uint64_t depth;
};

struct optick_thread {
	uint64_t tid;
	uint32_t pid;
	const char *name;
	/* Valid entries only, by time. */
	VEC(struct optick_entry) scopes;
	VEC(struct optick_call) calls;
	struct optick_stacks {
		VEC(struct optick_stack) list;
	} stacks, switch_stacks;
	struct cursor number_tags; /* of 64 bits */
	struct cursor text_tags;
};

struct optick_switch {
	uint64_t time_ns;
	uint64_t old_tid;
	uint64_t new_tid;
	uint8_t cpu;
	uint8_t reason;
};

struct optick_module {
	uint64_t base;
	uint64_t size;
	const char *path;
};

struct optick_fact {
	const char *key;
	const char *value;
};

struct optick_capture {
	bool is_brofiler;
	uint16_t compression;
	uint32_t mode;
	uint32_t sample_hz; /* 0 if unknown */
	uint64_t ticks_per_s;
	uint64_t start_ns;
	uint64_t end_ns;
	uint64_t invalid_entries;
	uint64_t calls_without_thread; /* Brofiler's calls for which no stack was taken */
	VEC(struct optick_response) responses;
	VEC(struct optick_fact) summary;
	VEC(struct optick_thread) threads;
	VEC(const char *) descriptions;
	VEC(struct optick_switch) switches;
	VEC(struct optick_module) modules; /* by base */
	struct intern symbols;		   /* a struct source_location by address */
	struct cb_error warning;	   /* where a damaged capture stops; or "" */

	uint64_t origin_ticks;
	uint32_t precision;
	struct cursor switch_stacks;
	struct intern brofiler_calls; /* struct brofiler_call by time */
	struct map threads_by_tid;
	struct intern strings;
	VEC(uint8_t) inflated;
};

/* Orders structs that start with their time or their address. */
static inline int compare_leading_u64(const void *left, const void *right)
{
	return compare_u64(*(const uint64_t *)left, *(const uint64_t *)right);
}

void optick_deinit(struct optick_capture *capture);

/* A value of the summary, or "". */
const char *optick_fact(const struct optick_capture *capture, const char *key);

/* "" for an index that names none. */
const char *optick_description(const struct optick_capture *capture, uint32_t index);

/* HasSysCall: the call that began exactly then, which makes a stack's reason SysCall; or NULL. */
const struct optick_call *optick_call_starting(const struct optick_thread *thread,
					       uint64_t time_ns);

/* A stack's address, counted from its leaf. */
uint64_t optick_address(const struct optick_stack *stack, uint64_t index);

/* IsIgnore: whether Optick leaves this frame out. It knows a few of Windows' start-up routines. */
bool optick_is_ignored(const struct optick_capture *capture, uint64_t address);

/* Reads a time of the capture. False if it has none. */
bool optick_read_time(const struct optick_capture *capture, struct cursor *in, uint64_t *ns);

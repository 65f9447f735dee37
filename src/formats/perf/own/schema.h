/*
 * Version 1 of our recordings: the events and what their samples hold in RAW. docs/format.md
 * describes it. Later versions may add events, and fields at the end of these structs.
 */
#pragma once

#include "formats/perf/container/metadata.h"

#define FORMAT_VERSION 1

enum own_event {
	OWN_CPU_CLOCK,
	OWN_ENTER,
	OWN_EXIT,
	OWN_ENTER_COMPAT,
	OWN_EXIT_COMPAT,
	OWN_SWITCH,
	OWN_OFF_CPU,
	OWN_SUM,
	OWN_SUM_TIME,
	OWN_NAME,
	OWN_PROCESS,
	OWN_STATUS,
	OWN_LOST,
	OWN_WAKE,
	OWN_WAIT_NOTE,
	OWN_SIGNAL,
	OWN_OPERATION,
	OWN_TITLE,
	OWN_SAMPLED_CALL,
	OWN_SAMPLED_CALL_COMPAT,
	OWN_PARK,
	OWN_INFO, /* only in pipe mode, which has no room for our feature */
	OWN_EVENTS
};

/* The id in an event's samples, and the ID of its tracepoint format. */
#define OWN_SAMPLE_ID(event) (((uint64_t)(event) + 1) << 8)
#define OWN_FORMAT_ID(event) (9000 + (event))

/* A `stack` field is an enum stack_state and these. */
#define STACK_STATE_MASK 3
#define STACK_LEAF_IS_EXACT 4

/* perf gives RAW a meaning of its own on offcpu-time, so the id's low bits hold `stack` and: */
#define OFF_CPU_IS_GUESS 8
#define OFF_CPU_IDS 16

#define PACKED __attribute__((packed))

/* A `__data_loc` field: where its bytes lie, from the start of RAW. */
struct PACKED data_loc {
	uint16_t offset;
	uint16_t size;
};

struct PACKED raw_common {
	uint16_t type;
	uint8_t flags;
	uint8_t preempt_count;
	int32_t pid;
};

/* Recordings store these values. */
enum raw_link_state {
	RAW_LINK_UNKNOWN = 0,
	RAW_LINK_OUTSIDE = 1,
	RAW_LINK_INSIDE = 2,
	RAW_LINK_INSIDE_COMPAT = 3,
};

struct PACKED raw_link {
	uint64_t start_ns;
	int32_t id;
	uint8_t state;
};

struct PACKED raw_cpu_clock {
	struct raw_link call;
	uint8_t stack;
	uint16_t unused;
	struct data_loc source; /* empty for "cpu-clock" */
};

struct PACKED raw_enter {
	struct raw_common common;
	int64_t id;
	uint64_t args[SYSCALL_ARGS];
	uint64_t start_ns; /* 0 for the sample's time */
	struct data_loc details;
	uint32_t flags;
	uint8_t stack;
	uint64_t goroutine; /* early recordings end before it */
};

struct PACKED raw_exit {
	struct raw_common common;
	int64_t id;
	int64_t ret;
	uint64_t end_ns; /* 0 for the sample's time */
	struct data_loc details;
};

struct PACKED raw_switch {
	struct raw_common common;
	char prev_comm[16];
	int32_t prev_pid;
	int32_t prev_prio;
	int64_t prev_state;
	char next_comm[16];
	int32_t next_pid;
	int32_t next_prio;
	struct raw_link call;
	uint8_t stack;
	uint8_t preempted;
	uint64_t waited_ns; /* early recordings end before it */
};

struct PACKED raw_wake {
	struct raw_common common;
	int32_t woken_tid;
	int32_t call_id;
	uint8_t call_state; /* enum raw_link_state */
	uint8_t stack;
};

struct PACKED raw_park {
	struct raw_common common;
	uint64_t goroutine;
	uint8_t stack;
};

struct PACKED raw_wait_note {
	struct raw_common common;
	uint64_t ns;
	int32_t tid;
	int32_t own_id;
	struct data_loc text;
	uint8_t kind;
	uint8_t waker;
};

struct PACKED raw_signal {
	struct raw_common common;
	struct signal_info info;
	uint64_t memory_limit_bytes;
	uint32_t other_pid;
	uint32_t other_tid;
	uint8_t step;
	uint8_t stack;
};

struct PACKED raw_operation {
	struct raw_common common;
	uint64_t start_ns;
	int64_t result;
	int32_t waiter_tid;
	struct data_loc details;
	uint8_t interface;
	uint8_t opcode;
	uint8_t ending;
	uint8_t flags;
	uint8_t stack;
};

struct PACKED raw_sum_time {
	struct raw_common common;
	int32_t id;
	uint8_t compat;
};

struct PACKED raw_sum {
	struct raw_common common;
	int32_t id;
	uint8_t compat;
	uint8_t stack;
	uint16_t first_bucket;
	uint64_t calls;
	uint64_t errors;
	uint64_t total_ns;
	uint64_t max_ns;
	struct data_loc histogram;
};

struct PACKED raw_name {
	struct raw_common common;
	uint64_t offset;
	uint64_t inode;
	struct data_loc path;
	struct data_loc build_id;
	struct data_loc locations; /* a function, a file and a line in decimal, each with a NUL */
	uint8_t exact;
};

struct PACKED raw_process {
	struct raw_common common;
	struct data_loc argv;
	struct data_loc container;
	struct data_loc labels; /* early recordings end before it */
};

struct PACKED raw_status {
	struct raw_common common;
	int32_t wait_status;
};

struct PACKED raw_lost {
	struct raw_common common;
	uint64_t count;
	uint32_t kind;
};

struct PACKED raw_info {
	struct raw_common common;
	struct data_loc items; /* as in our feature */
};

#define MAX_NAME_LOCATIONS 256

const char *own_event_name(enum own_event event);

/* Adds the attributes, their names and their tracepoint formats. */
int schema_describe(struct perf_metadata *metadata, const struct stream_info *info, bool pipe_mode,
		    struct cb_error *err);

/* Our feature: items of the form "key=value", each with a NUL. */
struct own_info {
	struct stream_info stream;
	uint64_t start_ns; /* these two are 0 until the recording has ended */
	uint64_t end_ns;
	bool has_ended;
};

void own_info_write(struct blob *out, const struct own_info *info);

/* The strings in `out` lie in `in`. Fails for a version that is newer than ours. */
int own_info_read(struct cursor in, struct own_info *out, struct cb_error *err);

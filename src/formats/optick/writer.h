/* Writes a SysCallBoard and a CallstackPack as an Optick capture whose ticks are nanoseconds. */
#pragma once

#include <zlib.h>

#include "formats/optick/layout.h"
#include "model/callstack_pack.h"
#include "model/correlator.h"
#include "model/syscall_board.h"

/* A context switch: a thread came onto a CPU, left one, or ended. */
struct optick_cpu_change {
	uint64_t time_ns;
	uint32_t thread_index;
	uint8_t cpu;
	uint8_t reason; /* enum optick_reason; 0 for coming on */
};

struct optick_contents {
	const struct stream_info *info;
	const struct correlator *correlator; /* finished, with its tasks kept */
	struct syscall_board board;
	struct callstack_pack pack;
	VEC(struct optick_cpu_change) cpu_changes; /* by time */
	VEC(struct optick_cpu_change) wake_ups;
};

/* The least that a capture's largest parts will take. All zeroes is the start. */
struct optick_size {
	uint64_t call_bytes;
	uint64_t stack_bytes[2]; /* of calls and samples, and of switches */
	uint64_t largest_bytes;
	VEC(uint64_t) tag_bytes; /* by thread index */
};

#define OPTICK_MAX_PART_BYTES INT32_MAX

/* Both fail with -EFBIG as soon as a part is known to be too large. */
int optick_size_add_call(struct optick_size *size, const struct call *call, struct cb_error *err);
int optick_size_add_stack(struct optick_size *size, const struct occurrence *seen,
			  struct cb_error *err);

/* Writes what follows a header with OPTICK_GZIP. Errors of the stream stay in it. */
int optick_write(gzFile out, const struct optick_contents *contents, struct cb_error *err);

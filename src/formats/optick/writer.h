/* Writes a SysCallBoard and a CallstackPack as an Optick capture whose ticks are nanoseconds. */
#pragma once

#include <zlib.h>

#include "formats/optick/layout.h"
#include "model/callstack_pack.h"
#include "model/correlator.h"
#include "model/syscall_board.h"

/* A thread came onto a CPU, left one, or ended. */
struct optick_turn {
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
	VEC(struct optick_turn) turns; /* by time */
	VEC(struct optick_turn) wake_ups;
};

/* Writes what follows a header with OPTICK_GZIP. Errors of the stream stay in it. */
int optick_write(gzFile out, const struct optick_contents *contents, struct cb_error *err);

/* The unwind tables of one binary: .eh_frame, then .debug_frame. For one thread. */
#pragma once

#include "binary/sandbox.h"
#include "unwind/rule.h"

struct tables;

/*
 * The binary and the sandbox, which may be NULL, must outlive the result. NULL when out of memory,
 * or if the file has been rewritten.
 */
struct tables *tables_open(struct binary *binary, struct sandbox *sandbox);
void tables_close(struct tables *tables); /* accepts NULL */

/* Roughly the memory that they hold. */
uint64_t tables_bytes(const struct tables *tables);

/*
 * The rule at a file offset. That is the interrupted instruction's if `is_exact`, and otherwise
 * the one before a return address or before the address after a syscall.
 */
struct frame_rule tables_rule(struct tables *tables, const struct machine *machine, uint64_t offset,
			      bool is_exact);

/* Moves across a FRAME_COMPLEX frame. `caller` starts with the stack and with no registers. */
bool tables_cross(struct tables *tables, uint64_t offset, bool is_exact,
		  const struct snapshot *frame, struct snapshot *caller);

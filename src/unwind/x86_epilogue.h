/*
 * Rules for x86-64 code that has no unwind entry, as musl has none. The code is followed from the
 * frame's address to a `ret`, and what it pops on the way tells where everything is saved.
 */
#pragma once

#include "binary/binary.h"
#include "unwind/rule.h"

/*
 * `pc_offset` is the file offset of the next instruction to run, and `is_in_call` says that a call
 * returns to it. The rule is FRAME_PLAIN and inferred, or FRAME_UNDESCRIBED.
 */
struct frame_rule x86_epilogue_rule(const struct binary *binary, uint64_t pc_offset,
				    bool is_in_call);

/* Unwind rules for Go code, which has no .eh_frame, from the table of Go's own runtime. */
#pragma once

#include "binary/go_table.h"
#include "unwind/rule.h"

/* As tables_rule(). False if the offset is not in Go code; `table` may be NULL. */
bool go_rule(const struct go_table *table, const struct binary *binary,
	     const struct machine *machine, uint64_t offset, bool is_exact,
	     struct frame_rule *rule);

/* As tables_cross(), for a frame that go_rule() called FRAME_COMPLEX. */
bool go_cross(const struct snapshot *frame, struct snapshot *caller);

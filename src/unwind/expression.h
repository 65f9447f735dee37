/* The DWARF expressions of unwind tables. */
#pragma once

#include <elfutils/libdw.h>

#include "unwind/machine.h"

/*
 * Evaluates a location as libdw gives it, and yields the value that is there: memory is read
 * unless the expression names a register or ends in DW_OP_stack_value. With `cfa` NULL, the
 * expression is the CFA's own and yields its result. False for anything that is not known.
 */
bool expression_evaluate(const Dwarf_Op *ops, size_t count, const struct snapshot *frame,
			 const uint64_t *cfa, uint64_t *result);

/* Works out a CPython's layout from the file that holds its interpreter. */
#pragma once

#include "bpf/readers/python_abi.h"
#include "runtimes/exports.h"

#define PYTHON_LOOP "_PyEval_EvalFrameDefault"

/* False for a version or a kind of build that we do not know. */
bool python_find_layout(const struct exports *exports, uint64_t bias, struct python_layout *layout);

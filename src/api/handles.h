/* The public handles of calls, occurrences, stacks, frames and processes are the model's objects.
 */
#pragma once

#include "callboard/tracer.h"
#include "model/consumer.h"

#define DEFINE_UNWRAP(kind, type)                                                  \
	static inline const struct type *as_##kind(const struct cb_##kind *handle) \
	{                                                                          \
		return (const void *)handle;                                       \
	}

DEFINE_UNWRAP(call, call)
DEFINE_UNWRAP(occurrence, occurrence)
DEFINE_UNWRAP(stack, stack)
DEFINE_UNWRAP(frame, frame)
DEFINE_UNWRAP(process, traced_process)

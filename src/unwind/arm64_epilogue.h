/*
 * Rules for the arm64 vDSO, which the kernel links without unwind entries. Its code is followed
 * from the frame's address to a `ret`, and what it loads on the way tells where everything is
 * saved. This suits compiled C with frames of a fixed size, and nothing else.
 */
#pragma once

#include <stddef.h>

#include "unwind/rule.h"

#define ARM64_IMAGE_WORDS 4096

/*
 * `next` is the index of the next instruction to run, and `count` is at most ARM64_IMAGE_WORDS.
 * The rule is FRAME_PLAIN and inferred, or FRAME_UNDESCRIBED.
 */
struct frame_rule arm64_epilogue_rule(const uint32_t *image, size_t count, size_t next);

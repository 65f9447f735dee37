/* What the frames of a stack say about the language runtimes in it. */
#pragma once

#include "model/stacks.h"

/* For a frame of CODE_INTERPRETED: whether it is of the standard library or an installed package.
 */
bool frame_is_in_library(const struct frame *frame);

/*
 * A line for each runtime whose own frames are in the stacks without those of its language, on what
 * would give more. `*next` starts at 0. NULL after the last.
 */
const char *next_runtime_advice(const struct stacks *stacks, size_t *next);

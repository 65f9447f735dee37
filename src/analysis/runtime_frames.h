/* What the frames of a stack say about the language runtimes in it. */
#pragma once

#include "model/stacks.h"

/* For a frame of CODE_INTERPRETED: whether it is of the standard library or an installed package.
 */
bool frame_is_in_library(const struct frame *frame);

/* How much of its file's path names the installed Python or Node package; 0 if it is in none. */
size_t frame_package_length(const struct frame *frame);

/* The top level of a Python script in a `bin` folder, such as installers write for a package. */
bool frame_is_launcher(const struct frame *frame);

/*
 * A line for each runtime whose own frames are in the stacks without those of its language, on what
 * would give more. `*next` starts at 0. NULL after the last.
 */
const char *next_runtime_advice(const struct stacks *stacks, size_t *next);

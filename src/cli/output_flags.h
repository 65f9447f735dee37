/* The flags of `record` that say where the recording goes. */
#pragma once

#include <argp.h>

#include "store/output.h"

/*
 * A child parser whose input is a zeroed struct output_options; the command fills in the command
 * line. With `-o -` it takes standard output for the recording, and points descriptor 1 at
 * standard error, so that a traced command's output cannot get into the stream.
 */
extern const struct argp output_flags;

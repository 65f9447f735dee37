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

/* A time such as 30s or a size such as 64M. */
int parse_extent(const char *text, struct extent *extent, struct cb_error *err);

/* From now on SIGUSR2 adds to this counter. See struct output_options. */
atomic_int *listen_for_requests(void);

/* Returns a descriptor for our standard output. A command's goes to standard error instead. */
int take_standard_output(struct argp_state *state);

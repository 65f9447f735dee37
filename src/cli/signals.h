/*
 * Signals during a live run. One thread takes them all, so they work whatever the others are stuck
 * in. SIGINT, SIGTERM and SIGHUP end the recording, and a second one ends the program even if the
 * output cannot be completed. A command gets those, SIGQUIT and SIGUSR1 exactly once.
 */
#pragma once

#include "callboard/tracer.h"

/* After the command has been forked, so that it has the dispositions that we started with. */
int signals_start(struct cb_tracer *tracer, struct cb_error *err);

/* The output is complete. The tracer is not used from here on. */
void signals_end_run(void);

/* The first signal that ended the recording, or 0. */
int signals_caught(void);

/* Whether our exit would take the terminal from a command that is still running. */
bool signals_command_needs_terminal(void);

void signals_stop(void);

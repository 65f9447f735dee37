/* The thread that shows `top` in a terminal, so that a slow terminal cannot hold up tracing. */
#pragma once

#include <stdatomic.h>

#include "callboard/tracer.h"
#include "live/intervals.h"

/* There is one screen. The keys stop the tracer, and add to `save_requests`. */
int top_screen_start(struct cb_tracer *tracer, atomic_int *save_requests, struct cb_error *err);

/* It takes over the interval, and drops an earlier one that it has not come to. */
void top_screen_show(struct interval *interval);

/* For the foot of the screen. It is said again on standard error once the screen has closed. */
PRINTF_LIKE(1) void top_screen_say(const char *format, ...);

/* Restores the terminal. Returns the last interval that it was given, for the caller, or NULL. */
struct interval *top_screen_stop(void);

/* `trace -c`: calls, errors and wall time by syscall, in the form of strace's table. */
#pragma once

#include <stdio.h>

#include "base/intern.h"
#include "model/consumer.h"

/* Starts as all zeroes. */
struct trace_counts {
	struct intern rows; /* by name, so that a call's ABIs share one */
};

struct consumer trace_counts_consumer(struct trace_counts *counts);
int trace_counts_print(const struct trace_counts *counts, FILE *out, struct cb_error *err);
void trace_counts_deinit(struct trace_counts *counts);

/* A short name for a process: its title, or the part of its command that tells it apart. */
#pragma once

#include "model/correlator.h"

#define PROCESS_LABEL_BYTES 64

/* All zeroes is a new one. */
struct process_labels {
	struct intern uses; /* by program and argument: how many processes have both */
	bool has_counted;
};

struct process_label {
	char text[PROCESS_LABEL_BYTES + 8];
};

/*
 * "postgres: app shop [local] UPDATE", "make -j8", "cc1 … parser.c". After the stream, for a
 * correlator with `keeps_tasks`. The text is untrusted.
 */
struct process_label process_label(struct process_labels *labels,
				   const struct correlator *correlator,
				   const struct traced_process *process);

static inline void process_labels_deinit(struct process_labels *labels)
{
	intern_deinit(&labels->uses);
}

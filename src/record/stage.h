/* One of the recorder's own threads. It takes no signals, and gets a CPU promptly. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

/* How far ahead of traced threads the recorder's run, so that many busy ones cannot starve it. */
#define RECORDER_NICENESS (-15)

/* Set the first three fields and leave the rest zero. */
struct stage {
	const char *name; /* as `top` shows it */
	int (*run)(void *context, struct cb_error *err);
	void *context;
	bool is_running;
	pthread_t thread;
	uint64_t cpu_ns; /* once it has ended */
	int result;
	struct cb_error error;
};

int stage_start(struct stage *stage, struct cb_error *err);

/* Waits for its end, if it was started. Returns `rc` if that is a failure, and else its own. */
int stage_join(struct stage *stage, int rc, struct cb_error *err);

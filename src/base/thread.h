#pragma once

#include <pthread.h>
#include <signal.h>

#include "base/error.h"

/* Starts a thread that has every signal blocked, so that signals stay the program's business. */
static inline int thread_start(pthread_t *thread, void *(*run)(void *context), void *context,
			       struct cb_error *err)
{
	sigset_t all, previous;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);

	int rc = -pthread_create(thread, NULL, run, context);

	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	return rc < 0 ? error_system(err, rc, "start a thread") : 0;
}

/*
 * Holds the descriptors that keep the BPF programs attached, on a thread with a descriptor table of
 * its own. Another thread can be stuck in a hung file system for ever, even after SIGKILL, and its
 * table with it. The hooks then still go, because that table does not have them.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "base/error.h"
#include "base/vec.h"

/* It starts zeroed, and must stay where it is. */
struct hooks {
	VEC(int) fds;
	pthread_t thread;
	sem_t has_taken, may_close;
	int error; /* the errno of the thread's start */
	bool has_thread;
};

/* Takes over a BPF link or a perf event, also on failure. */
int hooks_add(struct hooks *hooks, int fd, struct cb_error *err);

/* Moves the descriptors out of the process's table. None can be added afterwards. */
int hooks_isolate(struct hooks *hooks, struct cb_error *err);

/* Has them closed, and does not wait for that. For any thread, any number of times. */
void hooks_detach(struct hooks *hooks);

/* Detaches them, and waits. */
void hooks_deinit(struct hooks *hooks);

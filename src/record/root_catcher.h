/*
 * A thread that opens a task's root folder the moment that it changes, and a program that has no
 * name, as one in a memfd, the moment that it starts. A short process is gone before the tracker
 * reaches its records, if that is behind.
 */
#pragma once

#include "binary/locator.h"

struct root_catcher;

/* `ring_fd` is a BPF ring of struct catch_request. `locator` must outlive the catcher. */
int root_catcher_create(int ring_fd, struct locator *locator, struct root_catcher **out,
			struct cb_error *err);
void root_catcher_destroy(struct root_catcher *catcher);

/* Gives the locator what has been caught so far. It also asks by itself when it misses a file. */
void root_catcher_deliver(struct root_catcher *catcher);

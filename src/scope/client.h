/* Asks a container runtime's own client, which knows the user's configuration. */
#pragma once

#include "base/error.h"

/*
 * Runs a program from the PATH and gives its output, for the caller to free. Fails with -ENOENT
 * if there is no such program, with its last line if it fails, and after five seconds.
 */
int client_run(const char *const *argv, char **output, struct cb_error *err);

/* A command that is forked early and held just before its exec, until the tracer is ready. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

struct command {
	pid_t pid; /* 0 if there is none, or once it has been waited for */
	int pidfd;
	int channel; /* releases it, and brings back the errno of an exec that failed */
	const char *name;
	bool is_released;
};

/* Looks a command up as a shell does. */
int find_program(const char *name, char path[PATH_MAX], struct cb_error *err);

/* Fails with -ENOENT if there is no such program, and with -ENOEXEC if it cannot be run. */
int command_init(struct command *command, char *const *argv, const char *user, bool hides_terminal,
		 struct cb_error *err);

/* One that was never released ends without running. One that was is left running. */
void command_deinit(struct command *command);

/* Lets it exec. Fails as command_init() does. */
int command_release(struct command *command, struct cb_error *err);

/* Its wait status, or -EAGAIN if it is running and `blocks` is false. */
int command_wait(struct command *command, bool blocks);

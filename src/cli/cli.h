/* What the commands share. Each takes its own name as argv[0] and returns the exit status. */
#pragma once

#include <argp.h>

#include "base/error.h"

enum {
	EXIT_USAGE = 2,
	/* With a command to run, as env(1) does: */
	EXIT_OWN_FAILURE = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

#define DEFAULT_RECORDING "perf.data"

/* Prints "callboard: MESSAGE" on standard error, safe for a terminal. */
PRINTF_LIKE(1) void cli_say(const char *format, ...);

/* Prints the error and returns EXIT_FAILURE. */
int cli_fail(const struct cb_error *err);

/* For argp: `rc` is 0 for a flag that was taken, 1 for an unknown key, or an error of usage. */
error_t cli_flag_result(int rc, struct argp_state *state, const struct cb_error *err);

int cmd_record(int argc, char **argv);
int cmd_trace(int argc, char **argv);
int cmd_agent(int argc, char **argv);
int cmd_top(int argc, char **argv);
int cmd_report(int argc, char **argv);
int cmd_export(int argc, char **argv);
int cmd_diff(int argc, char **argv);
int cmd_dump(int argc, char **argv);
int cmd_repair(int argc, char **argv);
int cmd_check(int argc, char **argv);

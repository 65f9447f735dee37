#include "cli/filter_flags.h"

#include "base/units.h"
#include "syscalls/filter.h"

enum {
	KEY_SLOWER_THAN = 0x100
};

static const struct argp_option options[] = {
	{ "trace", 'e', "CALLS", 0,
	  "Only these syscalls, as in openat,%net,!futex. Takes names, open*, /REGEX, all, and "
	  "strace's "
	  "classes: %file %desc %network %process %signal %ipc %memory %creds %clock %pure %stat "
	  "%lstat %fstat %%stat %statfs %fstatfs %%statfs. A ! excludes one item or, at the start, "
	  "every item. signal=!SIGURG or signal=none hides signals. May be repeated" },
	{ "trace-path", 'P', "PATH", 0,
	  "Only calls on this file, or beneath this folder. May be repeated" },
	{ "failed", 'Z', NULL, 0, "Only calls that returned an error" },
	{ "failed-only", 0, NULL, OPTION_ALIAS | OPTION_HIDDEN },
	{ "slower-than", KEY_SLOWER_THAN, "TIME", 0,
	  "Only calls that took at least TIME, such as 5ms" },
	{},
};

static error_t parse_flag(int key, char *arg, struct argp_state *state)
{
	struct syscall_filter *filter = state->input;
	struct cb_error err;
	uint64_t duration_ns;

	switch (key) {
	case 'e':
		if (syscall_filter_add(filter, arg, &err) < 0)
			argp_failure(state, argp_err_exit_status, 0, "-e: %s", err.message);
		return 0;
	case 'P':
		if (syscall_filter_keep_path(filter, arg, &err) < 0)
			argp_failure(state, argp_err_exit_status, 0, "-P: %s", err.message);
		return 0;
	case 'Z':
		syscall_filter_keep_failed(filter);
		return 0;
	case KEY_SLOWER_THAN:
		if (parse_duration(arg, &duration_ns, &err) < 0)
			argp_failure(state, argp_err_exit_status, 0, "--slower-than: %s",
				     err.message);
		else
			syscall_filter_keep_slower(filter, duration_ns);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp filter_flags = { options, parse_flag };

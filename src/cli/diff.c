#include "analysis/diff.h"

#include "cli/cli.h"
#include "cli/purpose_flags.h"
#include "cli/report_flags.h"

struct diff_args {
	const char *paths[SIDES];
	struct report_flags flags;
};

static error_t parse_flag(int key, char *arg, struct argp_state *state)
{
	struct diff_args *args = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &args->flags;
		return 0;
	case ARGP_KEY_ARG:
		if (state->arg_num < SIDES)
			args->paths[state->arg_num] = arg;
		return 0;
	case ARGP_KEY_END:
		if (state->arg_num != SIDES)
			argp_error(state, "give two recordings, the old one first");
		else if (!strcmp(args->paths[SIDE_OLD], "-") && !strcmp(args->paths[SIDE_NEW], "-"))
			argp_error(state, "only one recording can come from standard input");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static int print_diff(const struct diff_args *args, struct cb_error *err)
{
	scoped(reading) struct reading old_reading = {};
	scoped(reading) struct reading new_reading = {};
	scoped(report) struct report old = {};
	scoped(report) struct report new = {};
	scoped(diff) struct diff diff = { .reports = { &old, &new } };

	TRY(report_open(args->paths[SIDE_OLD], &args->flags, &old_reading, &old, err));
	TRY(report_open(args->paths[SIDE_NEW], &args->flags, &new_reading, &new, err));
	TRY(reading_fill_report(&old_reading, &old, err));
	TRY(reading_fill_report(&new_reading, &new, err));
	TRY(diff_compare(&diff, err));
	return args->flags.json ? diff_print_json(&diff, stdout, err)
				: diff_print_text(&diff, stdout, err);
}

int cmd_diff(int argc, char **argv)
{
	static const struct argp_child children[] = { { &report_flags }, {} };
	static const struct argp parser = {
		NULL, parse_flag, "OLD NEW",
		"Shows what got slower, more frequent or new between two recordings of the same "
		"work, by cause, syscall and stack. Stacks are matched by function names, so the "
		"builds "
		"may differ.",
		children
	};
	struct diff_args args = {};
	struct cb_error err;

	argp_parse(&parser, argc, argv, 0, NULL, &args);

	int rc = print_diff(&args, &err);

	overrulings_deinit(&args.flags.overrulings);
	return rc < 0 ? cli_fail(&err) : EXIT_SUCCESS;
}

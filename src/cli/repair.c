#include "formats/perf/repair.h"

#include <argp.h>

#include "base/units.h"
#include "cli/cli.h"
#include "store/file.h"

struct repair_args {
	const char *input;
	const char *output;
};

static const struct argp_option flags[] = {
	{ "input", 'i', "FILE", 0, "Read FILE, or - for standard input (default: perf.data)" },
	{ "output", 'o', "FILE", 0, "Write FILE, and keep an existing one as FILE.old" },
	{},
};

static error_t parse_flag(int key, char *arg, struct argp_state *state)
{
	struct repair_args *args = state->input;

	switch (key) {
	case 'i':
	case ARGP_KEY_ARG:
		if (args->input)
			argp_error(state, "give one file, and name the new one with -o");
		args->input = arg;
		return 0;
	case 'o':
		args->output = arg;
		return 0;
	case ARGP_KEY_END:
		if (!args->output || strcmp(args->output, "-") == 0)
			argp_error(state, "name the file to write with -o");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static int open_input(const char *path, struct input *input, struct record_reader *records,
		      struct cb_error *err)
{
	TRY(input_open(input, path, err));
	TRY(record_reader_init(records, input, err));
	return perf_repair_check(records, err);
}

static int repair(const struct repair_args *args, struct cb_error *err)
{
	scoped(input) struct input input = {};
	scoped(record_reader) struct record_reader records = {};
	struct repair_result result;
	bool is_stream;
	int rc = open_input(args->input, &input, &records, err);

	if (rc < 0)
		return error_wrap(err, rc, "%s", input_name(args->input));

	scoped(fd) int fd = output_file_create(args->output, EXISTING_IS_KEPT, &is_stream, err);

	TRY(fd);
	if (is_stream)
		return error_set(err, -ESPIPE, "%s is not a file; name one with -o", args->output);
	rc = perf_repair(&records, fd, &result, err);
	if (rc < 0)
		return error_wrap(err, rc, "repair %s as %s", input_name(args->input),
				  args->output);
	if (*records.warning.message)
		cli_say("warning: %s", records.warning.message);
	if (result.dropped_records)
		cli_say("left out %s records that are damaged or that perf stops at",
			format_count(result.dropped_records).text);
	cli_say("wrote %s records, %s, to %s", format_count(result.kept_records).text,
		format_size(result.bytes).text, args->output);
	return 0;
}

int cmd_repair(int argc, char **argv)
{
	static const struct argp parser = {
		flags, parse_flag, "[FILE]",
		"Makes a perf.data that perf opens from one that was cut short or whose recorder "
		"died. It also turns pipe mode, compression and newer attributes into the plain "
		"file "
		"that every viewer reads. callboard's other commands need no repair."
	};
	struct repair_args args = {};
	struct cb_error err;

	argp_parse(&parser, argc, argv, 0, NULL, &args);
	if (!args.input)
		args.input = DEFAULT_RECORDING;
	return repair(&args, &err) < 0 ? cli_fail(&err) : EXIT_SUCCESS;
}

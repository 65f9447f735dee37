#include "formats/perf/dump/dump.h"

#include <argp.h>

#include "cli/cli.h"
#include "formats/optick/capture.h"
#include "formats/optick/dump.h"
#include "formats/xray/dump.h"
#include "formats/xray/records.h"

struct dump_args {
	const char *input;
	struct dump_options options;
};

enum {
	KEY_HEADER = 0x200,
	KEY_STATS,
	KEY_JSON,
};

static const struct argp_option flags[] = {
	{ "input", 'i', "FILE", 0, "Read FILE, or - for standard input (default: perf.data)" },
	{ "header", KEY_HEADER, 0, 0, "Only the header, the events and the features" },
	{ "stats", KEY_STATS, 0, 0, "Only how many records there are of each type and event" },
	{ "json", KEY_JSON, 0, 0, "Print one JSON document" },
	{},
};

static error_t parse_flag(int key, char *arg, struct argp_state *state)
{
	struct dump_args *args = state->input;

	switch (key) {
	case 'i':
	case ARGP_KEY_ARG:
		if (args->input)
			argp_error(state, "give one file");
		args->input = arg;
		return 0;
	case KEY_HEADER:
		args->options.header = true;
		return 0;
	case KEY_STATS:
		args->options.stats = true;
		return 0;
	case KEY_JSON:
		args->options.json = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static int dump_perf(struct input *input, const struct dump_options *options,
		     struct cb_error *warning, struct cb_error *err)
{
	scoped(record_reader) struct record_reader records = {};

	TRY(record_reader_init(&records, input, err));
	TRY(perf_dump(&records, options, stdout, err));
	*warning = records.warning;
	return 0;
}

static int dump(const struct dump_args *args, struct cb_error *err)
{
	scoped(input) struct input input = {};
	struct cb_error warning = {};

	TRY(input_open(&input, args->input, err));
	TRY(input_need(&input, sizeof(uint32_t), err));

	bool is_optick = optick_matches(input_bytes(&input), input_available(&input));

	if (is_optick || xray_matches(input_bytes(&input), input_available(&input))) {
		TRY(input_need_all(&input, err));
		TRY((is_optick ? optick_dump : xray_dump)(input_bytes(&input),
							  input_available(&input), &args->options,
							  stdout, &warning, err));
	} else {
		TRY(dump_perf(&input, &args->options, &warning, err));
	}
	fflush(stdout);
	if (*warning.message)
		cli_say("warning: %s", warning.message);
	return 0;
}

int cmd_dump(int argc, char **argv)
{
	static const struct argp parser = {
		flags, parse_flag, "[FILE]",
		"Lists a perf.data from callboard, perf, hiperf or simpleperf: its header, events, "
		"records and features, with their offsets, and then the counts. Also lists "
		"Optick captures and XRay logs."
	};
	struct dump_args args = {};
	struct cb_error err;

	argp_parse(&parser, argc, argv, 0, NULL, &args);
	if (!args.input)
		args.input = DEFAULT_RECORDING;
	if (!args.options.header && !args.options.stats)
		args.options.header = args.options.records = args.options.stats = true;
	if (dump(&args, &err) == 0)
		return EXIT_SUCCESS;
	error_prepend(&err, "%s", input_name(args.input));
	return cli_fail(&err);
}

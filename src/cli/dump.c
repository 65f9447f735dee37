#include <argp.h>

#include "cli/cli.h"
#include "formats/source.h"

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

int cmd_dump(int argc, char **argv)
{
	static const struct argp parser = {
		flags, parse_flag, "[FILE]",
		"Lists a perf.data from callboard, perf, hiperf or simpleperf: its header, events, "
		"records and features, with their offsets, and then the counts. Also lists "
		"Optick and Brofiler captures and XRay logs."
	};
	struct dump_args args = {};
	struct cb_error warning = {}, err;

	argp_parse(&parser, argc, argv, 0, NULL, &args);
	if (!args.input)
		args.input = DEFAULT_RECORDING;
	if (!args.options.header && !args.options.stats)
		args.options.header = args.options.records = args.options.stats = true;
	if (source_dump(args.input, &args.options, stdout, &warning, &err) < 0)
		return cli_fail(&err);
	fflush(stdout);
	if (*warning.message)
		cli_say("warning: %s", warning.message);
	return EXIT_SUCCESS;
}

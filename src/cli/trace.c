#include "render/trace.h"

#include <signal.h>
#include <stdio_ext.h>
#include <sys/stat.h>

#include "api/tracer.h"
#include "base/numbers.h"
#include "cli/cli.h"
#include "cli/filter_flags.h"
#include "cli/live.h"
#include "cli/reading.h"
#include "render/trace_counts.h"
#include "store/file.h"

struct trace_args {
	struct live_args live;
	const char *input_path;
	const char *output_path;
	bool shows_counts;
	struct trace trace;
	struct trace_counts counts;
};

enum {
	KEY_JSON = 0x400,
	KEY_EVENTS,
	KEY_TIME_OF_DAY,
};

static const struct argp_option flags[] = {
	{ "input", 'i', "FILE", 0, "Read a recording (- is standard input) instead of tracing", 2 },
	{ "output", 'o', "FILE", 0,
	  "Write the lines to FILE, apart from the command's own output" },
	{ "stacks", 'k', 0, 0, "Show each call's stack, leaf first" },
	{ 0, 'g', 0, OPTION_ALIAS | OPTION_HIDDEN },
	{ "json", KEY_JSON, 0, 0, "One JSON object a line for each call, with its stack" },
	{ "events", KEY_EVENTS, 0, 0, "With --json, lines for signals and I/O operations too" },
	{ "time-of-day", KEY_TIME_OF_DAY, 0, 0,
	  "Start each line with the local time, to match logs. -tt is the same" },
	{ "counts", 'c', 0, 0,
	  "Print only a table of calls, errors and time by syscall, at the end" },
	/* What strace needs these for is always done. */
	{ 0, 'f', 0, OPTION_HIDDEN },
	{ 0, 'y', 0, OPTION_HIDDEN },
	{ 0, 'T', 0, OPTION_HIDDEN },
	{},
};

static bool is_same_file(const char *first_path, const char *second_path)
{
	struct stat first, second;

	return first_path && second_path && stat(first_path, &first) == 0 &&
	       stat(second_path, &second) == 0 && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
	struct trace_args *args = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &args->live;
		state->child_inputs[1] = &args->live.options.filter;
		state->child_inputs[2] = &args->live.options.shows_native;
		return 0;
	case 'i':
		args->input_path = text;
		return 0;
	case 'o':
		args->output_path = strcmp(text, "-") ? text : NULL;
		return 0;
	case 'g':
	case 'k':
		args->trace.options.with_stacks = true;
		return 0;
	case KEY_JSON:
		args->trace.options.as_json = true;
		return 0;
	case KEY_EVENTS:
		args->trace.options.with_events = true;
		return 0;
	case KEY_TIME_OF_DAY:
		args->live.shows_time_of_day = true;
		return 0;
	case 'c':
		args->shows_counts = true;
		return 0;
	case 'f':
	case 'y':
	case 'T':
		return 0;
	case ARGP_KEY_END:
		if (args->live.has_scope && args->input_path)
			argp_error(state, "-i reads a recording: it takes no command or scope");
		if (!args->live.has_scope && !args->input_path)
			argp_error(state, "nothing to trace: give a command, -i FILE, or -p, "
					  "--container or another scope");
		if (args->shows_counts && args->trace.options.as_json)
			argp_error(state,
				   "-c prints a table; `callboard report --json` has its numbers");
		if (args->input_path && args->live.options.content_bytes)
			argp_error(state, "-s applies while recording; -i shows what was recorded");
		if (is_same_file(args->input_path, args->output_path))
			argp_error(state, "-o would overwrite the recording");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static int open_lines(struct trace_args *args, const struct stream_info *info, struct cb_error *err)
{
	static char buffer[256 * KIB];
	struct trace_options *options = &args->trace.options;
	const char *no_colour = getenv("NO_COLOR");

	if (args->live.shows_time_of_day && !info->wall_offset_ns)
		return error_set(err, -EINVAL, "this recording does not say the time of day");
	options->wall_offset_ns = args->live.shows_time_of_day ? info->wall_offset_ns : 0;
	options->out = stdout;
	if (args->output_path)
		TRY(output_text_create(args->output_path, EXISTING_IS_OVERWRITTEN, &options->out,
				       err));
	setvbuf(options->out, buffer, _IOFBF, sizeof(buffer));
	__fsetlocking(options->out, FSETLOCKING_BYCALLER);
	options->notes = options->as_json ? stderr : options->out;
	options->with_colour = isatty(fileno(options->out)) && !(no_colour && *no_colour);
	return 0;
}

static struct consumer consumer_of(struct trace_args *args)
{
	return args->shows_counts ? trace_counts_consumer(&args->counts)
				  : trace_consumer(&args->trace);
}

static int close_lines(struct trace_args *args, struct cb_error *err)
{
	if (args->shows_counts)
		TRY(trace_counts_print(&args->counts, args->trace.options.out, err));
	return trace_flush(&args->trace, err);
}

static int run_live(void *context, struct cb_tracer *tracer, struct cb_error *err)
{
	struct trace_args *args = context;
	struct consumer consumer = consumer_of(args);

	TRY(open_lines(args, tracer_info(tracer), err));
	TRY(tracer_consume(tracer, &consumer, 1, err));
	return close_lines(args, err);
}

static int trace_live(struct trace_args *args)
{
	struct record_options *options = &args->live.options;

	options->no_samples = true;
	options->no_switches = true;
	options->keeps_fatal_stacks = options->unwind != UNWIND_NONE && !args->shows_counts;
	/* The kernel can do the counting, unless it takes a look at each call's paths. */
	options->summary = args->shows_counts && !options->filter.paths.bytes;
	options->no_structures = args->shows_counts;
	if (args->shows_counts ||
	    (!args->trace.options.with_stacks && !args->trace.options.as_json))
		options->unwind = UNWIND_NONE;
	args->trace.options.is_live = true;
	return live_run(&args->live, &(struct live_job){ .run = run_live, .context = args });
}

static int trace_file(struct trace_args *args, struct cb_error *err)
{
	scoped(reading) struct reading reading = { .shows_native = args->live.options.shows_native,
						   .hides_progress = true };
	struct consumer consumer = consumer_of(args);
	struct correlator_options options = { &args->live.options.filter, &consumer, 1 };

	signal(SIGPIPE, SIG_IGN);
	TRY(reading_open(&reading, args->input_path, err));
	if (reading.info->is_sampled)
		return error_set(err, -EINVAL,
				 "%s was recorded with --sampled and has no calls to list; "
				 "`callboard report` reads it",
				 reading.path);
	if (reading.info->is_summary && !args->shows_counts)
		return error_set(err, -EINVAL,
				 "%s was recorded with --summary and has no single calls; "
				 "`callboard report` reads it",
				 reading.path);
	TRY(open_lines(args, reading.info, err));
	TRY(reading_run(&reading, &options, err));
	TRY(close_lines(args, err));
	if (!correlator_totals(reading.correlator)->calls)
		cli_say("%s holds no syscalls", reading.path);
	return 0;
}

int cmd_trace(int argc, char **argv)
{
	static const struct argp_child children[] = {
		{ &live_flags }, { &filter_flags }, { &native_flag }, {}
	};
	static const struct argp parser = {
		flags,
		parse_flag,
		"[-- COMMAND...]",
		"Print each syscall with its arguments, result and duration, live or from a "
		"recording.\vA line starts with the seconds from the first call to this one's "
		"start, and the thread's name and id. It is printed when the call ends; a live "
		"call "
		"that stays blocked is also shown as unfinished. With a command, the exit status "
		"is "
		"the command's, or 125 if callboard fails, 126 if the command cannot be run and "
		"127 "
		"if it is not found.",
		children,
	};
	struct trace_args args = {};
	struct cb_error err;
	int status = EXIT_SUCCESS;

	argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &args);
	if (args.input_path) {
		int rc = trace_file(&args, &err);

		if (rc < 0 && rc != -EPIPE)
			status = cli_fail(&err);
	} else {
		status = trace_live(&args);
	}
	cleanup_trace(&args.trace);
	trace_counts_deinit(&args.counts);
	/* A failed write has been dealt with. */
	__fpurge(stdout);
	clearerr(stdout);
	return status;
}

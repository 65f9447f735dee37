#include "render/trace.h"

#include <signal.h>
#include <stdio_ext.h>
#include <sys/stat.h>

#include "api/handles.h"
#include "base/numbers.h"
#include "cli/cli.h"
#include "cli/filter_flags.h"
#include "cli/live.h"
#include "cli/reading.h"
#include "store/file.h"

struct trace_args {
	struct live_args live;
	const char *input_path;
	const char *output_path;
	struct trace trace;
};

enum {
	KEY_JSON = 0x400
};

static const struct argp_option flags[] = {
	{ "input", 'i', "FILE", 0, "Read a recording (- is standard input) instead of tracing", 2 },
	{ "output", 'o', "FILE", 0,
	  "Write the lines to FILE, apart from the command's own output" },
	{ "stacks", 'k', 0, 0, "Show each call's stack, leaf first" },
	{ 0, 'g', 0, OPTION_ALIAS | OPTION_HIDDEN },
	{ "json", KEY_JSON, 0, 0, "One JSON object a line for each call, with its stack" },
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
		if (is_same_file(args->input_path, args->output_path))
			argp_error(state, "-o would overwrite the recording");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static int open_lines(struct trace_args *args, struct cb_error *err)
{
	static char buffer[256 * KIB];
	struct trace_options *options = &args->trace.options;
	const char *no_colour = getenv("NO_COLOR");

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

/* A live trace is a user of the library. These hand its callbacks to the renderer that files use.
 */

static int on_call_start(void *trace, const struct cb_call *call, struct cb_error *err)
{
	return trace_consumer(trace).call_start(trace, as_call(call), err);
}

static int on_call_end(void *trace, const struct cb_call *call, struct cb_error *err)
{
	return trace_consumer(trace).call_end(trace, as_call(call), err);
}

static int on_process_end(void *trace, const struct cb_process *process, struct cb_error *err)
{
	return trace_consumer(trace).process_end(trace, as_process(process), err);
}

static int on_lost(void *trace, enum cb_loss kind, uint64_t count, struct cb_error *err)
{
	return trace_consumer(trace).lost(trace,
					  &(struct lost_event){ (enum loss_kind)kind, count }, err);
}

static int run_live(void *context, struct cb_tracer *tracer, struct cb_error *err)
{
	struct trace_args *args = context;
	struct cb_tracer_callbacks callbacks = {
		.size = sizeof(callbacks),
		.context = &args->trace,
		.call_start = on_call_start,
		.call_end = on_call_end,
		.process_end = on_process_end,
		.lost = on_lost,
		.tick = trace_consumer(&args->trace).tick,
	};

	TRY(open_lines(args, err));
	TRY(cb_tracer_run(tracer, &callbacks, err));
	return trace_flush(&args->trace, err);
}

static int trace_live(struct trace_args *args)
{
	struct record_options *options = &args->live.options;

	options->no_samples = true;
	options->no_switches = true;
	if (!args->trace.options.with_stacks && !args->trace.options.as_json)
		options->unwind = UNWIND_NONE;
	args->trace.options.is_live = true;
	return live_run(&args->live, &(struct live_job){ .run = run_live, .context = args });
}

static int trace_file(struct trace_args *args, struct cb_error *err)
{
	scoped(reading) struct reading reading = { .shows_native = args->live.options.shows_native,
						   .hides_progress = true };
	struct consumer consumer = trace_consumer(&args->trace);
	struct correlator_options options = { &args->live.options.filter, &consumer, 1 };

	signal(SIGPIPE, SIG_IGN);
	TRY(reading_open(&reading, args->input_path, err));
	if (reading.info->is_summary)
		return error_set(err, -EINVAL,
				 "%s was recorded with --summary and has no single calls; "
				 "`callboard report` reads it",
				 reading.path);
	TRY(open_lines(args, err));
	TRY(reading_run(&reading, &options, err));
	TRY(trace_flush(&args->trace, err));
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
	/* A failed write has been dealt with. */
	__fpurge(stdout);
	clearerr(stdout);
	return status;
}

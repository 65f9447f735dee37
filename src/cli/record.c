#include <stdlib.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/units.h"
#include "cli/cli.h"
#include "cli/filter_flags.h"
#include "cli/live.h"
#include "cli/output_flags.h"
#include "cli/signals.h"
#include "record/programs.h"
#include "record/stage.h"
#include "store/file.h"

struct record_args {
	struct live_args live;
	struct output_options output_options;
	struct resolver *resolver;
	struct output *output;
};

enum {
	KEY_SUMMARY = 0x400,
	KEY_SAMPLED,
	KEY_CALL_GRAPH,
	KEY_NO_OFF_CPU
};

static const struct argp_option flags[] = {
	{ "freq", 'F', "HZ", 0,
	  "Timer samples a second on each CPU (999, or 99 with --sampled); 0 takes none", 2 },
	{ "no-off-cpu", KEY_NO_OFF_CPU, 0, 0, "Do not record when threads leave the CPU" },
	{ "sampled", KEY_SAMPLED, 0, 0,
	  "Hook no syscall: estimate time by stack, syscall and file from samples and waits. It "
	  "has "
	  "no counts or results, and is cheap enough to leave on" },
	{ "summary", KEY_SUMMARY, 0, 0,
	  "Record only counts, errors and times by process, stack and syscall: cheaper, and the "
	  "file "
	  "does not grow with the calls" },
	{ "patched-kernel", KEY_PATCHED_KERNEL, 0, 0, PATCHED_KERNEL_HELP },
	/* What perf needs these for is always done. */
	{ 0, 'g', 0, OPTION_HIDDEN },
	{ "call-graph", KEY_CALL_GRAPH, "MODE", OPTION_HIDDEN },
	{},
};

static void check_sampled(const struct record_options *options, struct argp_state *state)
{
	if (options->summary || options->content_bytes)
		argp_error(state, "--summary and -s need the hooks that --sampled does without");
	if (options->no_samples || options->no_switches)
		argp_error(state, "--sampled needs both the timer and the waits");
	if (*options->filter.description)
		argp_error(state, "--sampled has no calls to drop: give the filter to `report`");
}

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
	struct record_args *args = state->input;
	struct record_options *options = &args->live.options;
	struct cb_error err;
	uint64_t hz = 0;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &args->live;
		state->child_inputs[1] = &options->filter;
		state->child_inputs[2] = &args->output_options;
		return 0;
	case 'F':
		if (parse_count(text, 0, MAX_SAMPLE_HZ, &hz, &err) < 0)
			argp_failure(state, EXIT_USAGE, 0, "-F: %s", err.message);
		options->sample_hz = hz;
		options->no_samples = !hz;
		return 0;
	case KEY_NO_OFF_CPU:
		options->no_switches = true;
		return 0;
	case KEY_PATCHED_KERNEL:
		options->assumes_patched_kernel = true;
		return 0;
	case 'g':
	case KEY_CALL_GRAPH:
		return 0;
	case KEY_SAMPLED:
		options->sampled = true;
		return 0;
	case KEY_SUMMARY:
		options->summary = true;
		return 0;
	case ARGP_KEY_END:
		if (options->sampled)
			check_sampled(options, state);
		if (options->summary && (options->content_bytes || options->filter.paths.bytes))
			argp_error(state, "-s and -P need single calls, and --summary keeps none");
		/* A flight recorder is meant to stay on, and seldom has its calls read one by one.
		 */
		options->no_structures =
			options->sampled || extent_is_set(args->output_options.last);
		if (!args->live.has_scope)
			argp_error(state, "nothing to record: give a command, or -p, --container, "
					  "-a or another scope");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

/* When --duration is over; sooner than that after a --wait. */
static uint64_t planned_end_ns = UINT64_MAX;

static bool is_ending(void)
{
	return signals_caught() || monotonic_ns() >= planned_end_ns;
}

static int run(void *context, struct cb_tracer *tracer, struct cb_error *err)
{
	struct record_args *args = context;
	struct output_options *options = &args->output_options;
	bool has_parts = extent_is_set(options->last) || extent_is_set(options->rotate);

	/* The command has been forked by now, and keeps the niceness that we started with. */
	options->usual_niceness = getpriority(PRIO_PROCESS, 0);
	setpriority(PRIO_PROCESS, gettid(), RECORDER_NICENESS);
	TRY(tracer_resolve(tracer, (struct resolver_options){ .has_parts = has_parts },
			   &args->resolver, err));
	options->resolver = args->resolver;
	options->is_ending = is_ending;
	if (args->live.options.duration_ns)
		planned_end_ns =
			monotonic_ns() + min_u64(args->live.options.duration_ns, INT64_MAX);
	TRY(output_open(options, tracer_info(tracer), &args->output, err));
	return tracer_stream(tracer, args->resolver, output_sink(args->output), err);
}

static int close_output(void *context, struct cb_error *err)
{
	struct record_args *args = context;
	scoped(resolver) __attribute__((unused)) struct resolver *resolver = move(args->resolver);
	scoped(output) struct output *output = move(args->output);

	return output ? output_close(output, err) : 0;
}

int cmd_record(int argc, char **argv)
{
	static const struct argp_child children[] = {
		{ &live_flags }, { &filter_flags }, { &output_flags }, {}
	};
	static const struct argp parser = {
		flags,
		parse_flag,
		"[-- COMMAND...]",
		"Record the syscalls of a command or of running processes, with their stacks, into "
		"a perf.data file."
		"\vWith a command, the exit status is the command's, or 125 if callboard fails, "
		"126 if the "
		"command cannot be run and 127 if it is not found. Ctrl-C ends the recording and "
		"leaves a valid file.",
		children,
	};
	struct record_args args = { .output_options.command_line = argv };

	argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &args);

	const char *capture = getenv("CALLBOARD_CAPTURE");
	struct cb_error err;
	bool is_stream;

	if (capture) {
		args.live.options.capture_fd =
			output_file_create(capture, EXISTING_IS_KEPT, &is_stream, &err);
		if (args.live.options.capture_fd < 0)
			return cli_fail(&err);
	}
	return live_run(&args.live, &(struct live_job){ run, close_output, &args, true });
}

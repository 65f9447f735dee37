#include <sys/resource.h>

#include "base/units.h"
#include "cli/cli.h"
#include "cli/live.h"
#include "cli/output_flags.h"
#include "cli/purpose_flags.h"
#include "cli/report_flags.h"
#include "cli/terminal.h"
#include "cli/top_screen.h"
#include "record/stage.h"
#include "render/text/pane.h"

#define DEFAULT_DELAY_NS (2 * NS_PER_S)
#define MIN_DELAY_NS (200 * NS_PER_MS)
#define MAX_DELAY_NS (600 * NS_PER_S)
#define DEFAULT_LAST_NS (30 * NS_PER_S)

struct top {
	struct live_args live;
	struct overrulings overrulings;
	uint64_t delay_ns;
	uint64_t most_frames; /* 0 is no limit */
	bool json;
	struct output_options saving;
	atomic_int *save_requests; /* NULL if no past is kept */
	FILE *out;		   /* for frames; NULL with a screen */
	size_t columns;
	uint64_t frames;
	struct sink past;
	struct sink intervals;
};

enum {
	KEY_SAMPLED = 0x400,
	KEY_JSON,
	KEY_LAST,
};

static const struct argp_option flags[] = {
	{ "sampled", KEY_SAMPLED, 0, 0,
	  "Hook no syscall: estimate time from samples and waits. It is cheaper, and has no "
	  "counts, "
	  "results or table of peers",
	  2 },
	{ "patched-kernel", KEY_PATCHED_KERNEL, 0, 0, PATCHED_KERNEL_HELP },
	{ 0, 0, 0, 0, "Intervals:", 3 },
	{ "delay", 'd', "SECONDS", 0, "The length of an interval, from 0.2 to 600 (2)" },
	{ "frames", 'n', "N", 0, "End after N intervals" },
	{ "json", KEY_JSON, 0, 0, "Print each interval as one line of JSON, with every row" },
	{ 0, 0, 0, 0, "Saving, on the key w or on SIGUSR2:", 4 },
	{ "last", KEY_LAST, "LIMIT", 0,
	  "Keep this time or size of the past in memory (30s in a terminal, otherwise none)" },
	{ "output", 'o', "FILE", 0, "Write it to FILE.DATE (default top.data)" },
	{},
};

static int parse_delay(const char *text, uint64_t *ns, struct cb_error *err)
{
	TRY(parse_duration_or_seconds(text, ns, err));
	if (*ns < MIN_DELAY_NS || *ns > MAX_DELAY_NS)
		return error_set(err, -ERANGE, "an interval is 0.2 to 600 seconds, not %s", text);
	return 0;
}

static void conclude(struct top *top, struct argp_state *state)
{
	struct record_options *options = &top->live.options;
	bool has_screen = !top->json && terminal_is_usable();

	if (!top->live.has_scope)
		argp_error(state, "nothing to watch: give a command, or -p, --container, -a or "
				  "another scope");
	if (options->sampled && options->content_bytes)
		argp_error(state, "-s needs the hooks that --sampled does without");
	if (!strcmp(top->saving.path, "-"))
		argp_error(state, "-o takes a file's name; `callboard record` writes to a pipe");
	options->no_structures = true;
	options->hides_terminal = has_screen;
	top->columns = terminal_columns();
	if (has_screen)
		terminal_prepare();
	else if (!(top->out = fdopen(take_standard_output(state), "w")))
		argp_failure(state, EXIT_FAILURE, errno, "standard output");
	if (has_screen && !extent_is_set(top->saving.last))
		top->saving.last.ns = max_u64(DEFAULT_LAST_NS, top->delay_ns);
	if (extent_is_set(top->saving.last))
		top->saving.requests = top->save_requests = listen_for_requests();
	top->saving.say = has_screen ? top_screen_say : cli_say;
}

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
	struct top *top = state->input;
	struct cb_error err;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &top->live;
		state->child_inputs[1] = &top->live.options.shows_native;
		state->child_inputs[2] = &top->overrulings;
		return 0;
	case 'd':
		if (parse_delay(text, &top->delay_ns, &err) < 0)
			argp_failure(state, EXIT_USAGE, 0, "-d: %s", err.message);
		return 0;
	case 'n':
		if (parse_count(text, 1, UINT32_MAX, &top->most_frames, &err) < 0)
			argp_failure(state, EXIT_USAGE, 0, "-n: %s", err.message);
		return 0;
	case KEY_LAST:
		if (parse_extent(text, &top->saving.last, &err) < 0)
			argp_failure(state, EXIT_USAGE, 0, "--last: %s", err.message);
		return 0;
	case 'o':
		top->saving.path = text;
		return 0;
	case KEY_SAMPLED:
		top->live.options.sampled = true;
		return 0;
	case KEY_PATCHED_KERNEL:
		top->live.options.assumes_patched_kernel = true;
		return 0;
	case KEY_JSON:
		top->json = true;
		return 0;
	case ARGP_KEY_END:
		conclude(top, state);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static int print_frame(const struct top *top, struct interval *given, struct cb_error *err)
{
	scoped(interval) struct interval *interval = given;

	interval->report.columns = top->columns;
	if (top->json) {
		TRY(report_print_json_line(&interval->report, top->out, err));
	} else {
		fputs(top->frames ? "\n\n" : "", top->out);
		TRY(pane_print_frame(&interval->report, top->out, PANE_VIEWS, err));
	}
	return fflush(top->out) || ferror(top->out) ? error_errno(err, "write to standard output")
						    : 0;
}

static int take_interval(void *context, struct interval *interval, struct cb_error *err)
{
	struct top *top = context;

	if (top->out)
		TRY(print_frame(top, interval, err));
	else if (top->frames && interval->end_ns - interval->start_ns < top->delay_ns / 2)
		interval_destroy(interval); /* the end's scrap would say less than the one before */
	else
		top_screen_show(interval);
	if (++top->frames == top->most_frames)
		return error_set(err, -ECANCELED, "all frames have been shown");
	return 0;
}

static int write_to_both(void *context, const struct event *event, struct cb_error *err)
{
	struct top *top = context;

	TRY(sink_write(&top->past, event, err));
	return sink_write(&top->intervals, event, err);
}

/* tracer_watch(), with a flight recorder on the same stream. */
static int watch_and_keep(struct top *top, struct cb_tracer *tracer,
			  const struct interval_options *options, struct cb_error *err)
{
	scoped(resolver) struct resolver *resolver = NULL;
	scoped(intervals) struct intervals *intervals = NULL;
	scoped(output) struct output *past = NULL;
	struct cb_error later;

	TRY(tracer_resolve(tracer,
			   (struct resolver_options){ .has_parts = true, .saves_nothing = true },
			   &resolver, err));
	top->saving.resolver = resolver;
	TRY(output_open(&top->saving, tracer_info(tracer), &past, err));
	TRY(intervals_create(tracer_info(tracer), resolver, options, &intervals, err));
	top->past = output_sink(past);
	top->intervals = intervals_sink(intervals);

	int rc = tracer_stream(tracer, resolver, (struct sink){ write_to_both, top }, err)
			 ?: intervals_finish(intervals, err);
	int close_rc = output_close(past, rc < 0 ? &later : err);

	return rc ?: close_rc;
}

static int watch(struct top *top, struct cb_tracer *tracer, struct cb_error *err)
{
	const struct interval_options options = { .length_ns = top->delay_ns,
						  .by_thread = true,
						  .shows_native = top->live.options.shows_native,
						  .take = take_interval,
						  .context = top,
						  .overrulings = &top->overrulings };

	/* The command and the screen's thread keep the niceness that we started with. */
	top->saving.usual_niceness = getpriority(PRIO_PROCESS, 0);
	setpriority(PRIO_PROCESS, gettid(), RECORDER_NICENESS);
	return top->save_requests ? watch_and_keep(top, tracer, &options, err)
				  : tracer_watch(tracer, &options, err);
}

static int run(void *context, struct cb_tracer *tracer, struct cb_error *err)
{
	struct top *top = context;
	struct cb_error later;

	if (top->out)
		return watch(top, tracer, err);
	cb_tracer_on_attached(tracer, NULL, NULL);
	TRY(top_screen_start(tracer, top->save_requests, err));

	int rc = watch(top, tracer, err);
	scoped(interval) struct interval *last = top_screen_stop();

	/* The screen is gone, so the last causes are left to read. */
	if (last) {
		last->report.columns = terminal_columns();
		pane_print_frame(&last->report, stdout, PANE_CAUSES + 1, &later);
		fflush(stdout);
	}
	return rc;
}

int cmd_top(int argc, char **argv)
{
	static const struct argp_child children[] = {
		{ &live_flags }, { &native_flag }, { &purpose_flags }, {}
	};
	static const struct argp parser = {
		flags,
		parse_flag,
		"[-- COMMAND...]",
		"Show live what a command or running processes wait for, with the syscalls, files, "
		"peers, threads and stuck calls of the last seconds."
		"\vIn a terminal, 1 to 6 choose a view, Enter opens a row's stacks, s sorts, / "
		"filters, Space pauses, w saves a recording and q quits; a command gets /dev/null "
		"in "
		"place of the terminal. To a pipe or a file it prints plain frames, and a "
		"command's "
		"output goes to standard error.",
		children,
	};
	struct top top = {
		.delay_ns = DEFAULT_DELAY_NS,
		.saving = { .path = "top.data", .command_line = argv, .only_on_request = true },
	};

	argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &top);

	int status =
		live_run(&top.live, &(struct live_job){ run, NULL, &top, .say = top.saving.say });

	overrulings_deinit(&top.overrulings);
	if (top.out)
		fclose(top.out);
	return status;
}

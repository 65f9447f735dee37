#include "agent/agent.h"

#include <sys/resource.h>

#include "agent/counters.h"
#include "base/units.h"
#include "cli/cli.h"
#include "cli/filter_flags.h"
#include "cli/live.h"
#include "record/programs.h"
#include "record/stage.h"

#define DEFAULT_ADDRESS "127.0.0.1:9774"
#define DEFAULT_SERIES 20000
#define MAX_SERIES 200000
#define DEFAULT_FORGET_AFTER_NS (300 * NS_PER_S)

struct agent_args {
	struct live_args live;
	const char *address;
	struct agent_options options;
	struct agent *agent;
};

enum {
	KEY_LISTEN = 0x400,
	KEY_SUMMARY,
	KEY_SAMPLED,
	KEY_MAX_SERIES,
	KEY_FORGET_AFTER,
};

static const struct argp_option flags[] = {
	{ "summary", KEY_SUMMARY, 0, 0,
	  "Hook every syscall, for exact counts, errors and latencies; the filters need it", 2 },
	{ "sampled", KEY_SAMPLED, 0, OPTION_HIDDEN },
	{ "freq", 'F', "HZ", 0, "Timer samples a second on each CPU (99)" },
	{ "patched-kernel", KEY_PATCHED_KERNEL, 0, 0, PATCHED_KERNEL_HELP },
	{ 0, 0, 0, 0, "What to serve:", 3 },
	{ "listen", KEY_LISTEN, "ADDRESS:PORT", 0,
	  "Where to answer HTTP (" DEFAULT_ADDRESS "). :PORT is every address, and port 0 a free "
	  "one. Whoever can connect may read everything" },
	{ "max-series", KEY_MAX_SERIES, "N", 0,
	  "The most series with a container label (20000); the rest is added up as the container "
	  "(other)" },
	{ "forget-after", KEY_FORGET_AFTER, "TIME", 0,
	  "Drop a container's series this long after its last process (5m)" },
	{},
};

static int settle_flags(struct agent_args *args, struct cb_error *err)
{
	struct record_options *options = &args->live.options;

	if (!args->live.has_scope)
		return error_set(
			err, -EINVAL,
			"nothing to watch: give -a, --pod, --container, -p or another scope");
	if (options->summary && options->sampled)
		return error_set(err, -EINVAL, "give --summary or --sampled, not both");
	if (options->content_bytes || options->filter.paths.bytes)
		return error_set(err, -EINVAL,
				 "-s and -P need single calls, and the agent keeps none");
	if (!options->summary && *options->filter.description)
		return error_set(err, -EINVAL, "a filter needs --summary: sampling sees no calls");
	options->sampled = !options->summary;
	options->sample_hz = options->sample_hz ?: DEFAULT_SAMPLED_HZ;
	options->no_structures = true;
	args->options.is_summary = options->summary;
	if (address_parse(args->address, &args->options.address, err) < 0)
		return error_wrap(err, -EINVAL, "--listen");
	return 0;
}

/* Returns 1 for a key that is not ours. */
static int take_flag(int key, const char *text, struct argp_state *state, struct cb_error *err)
{
	struct agent_args *args = state->input;
	struct record_options *options = &args->live.options;
	uint64_t hz;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &args->live;
		state->child_inputs[1] = &options->filter;
		return 0;
	case 'F':
		if (parse_count(text, 1, MAX_SAMPLE_HZ, &hz, err) < 0)
			return error_wrap(err, -EINVAL, "-F");
		options->sample_hz = hz;
		return 0;
	case KEY_PATCHED_KERNEL:
		options->assumes_patched_kernel = true;
		return 0;
	case KEY_SUMMARY:
		options->summary = true;
		return 0;
	case KEY_SAMPLED:
		options->sampled = true;
		return 0;
	case KEY_LISTEN:
		args->address = text;
		return 0;
	case KEY_MAX_SERIES:
		if (parse_count(text, MIN_SERIES, MAX_SERIES, &args->options.max_series, err) < 0)
			return error_wrap(err, -EINVAL, "--max-series");
		return 0;
	case KEY_FORGET_AFTER:
		if (parse_duration(text, &args->options.forget_after_ns, err) < 0)
			return error_wrap(err, -EINVAL, "--forget-after");
		return 0;
	case ARGP_KEY_END:
		return settle_flags(args, err);
	default:
		return 1;
	}
}

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
	struct cb_error err;

	return cli_flag_result(take_flag(key, text, state, &err), state, &err);
}

static int run(void *context, struct cb_tracer *tracer, struct cb_error *err)
{
	struct agent_args *args = context;
	struct interval_options options = { .length_ns = AGENT_INTERVAL_NS,
					    .take = agent_take,
					    .context = args->agent };

	/* The command and the server have been forked by now, and keep their niceness. */
	setpriority(PRIO_PROCESS, gettid(), RECORDER_NICENESS);
	cli_say("listening on http://%s", address_format(&args->options.address).text);
	return tracer_watch(tracer, &options, err);
}

/* A command may outlast --duration, and nothing must answer for it meanwhile. */
static int stop_serving(void *context, struct cb_error *err)
{
	struct agent_args *args = context;

	agent_destroy(move(args->agent));
	return 0;
}

int cmd_agent(int argc, char **argv)
{
	static const struct argp_child children[] = { { &live_flags }, { &filter_flags }, {} };
	static const struct argp parser = {
		flags,
		parse_flag,
		"[-- COMMAND...]",
		"Keep sampling a host, a pod or any other scope, "
		"and serve where its time goes over HTTP."
		"\v  /metrics  Time by syscall and by cause, for Prometheus\n"
		"  /debug/pprof/profile?seconds=N  The stacks of the next N seconds, as pprof\n"
		"  /healthz  Status 200 while it records\n\n"
		"It writes no file, and runs until a signal or the end of its scope. "
		"It keeps no single calls, so -s and -P do not apply.",
		children,
	};
	struct agent_args args = {
		.address = DEFAULT_ADDRESS,
		.options = { .max_series = DEFAULT_SERIES,
			     .forget_after_ns = DEFAULT_FORGET_AFTER_NS },
	};
	struct cb_error err;

	argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &args);
	if (agent_create(&args.options, &args.agent, &err) < 0) {
		cli_fail(&err);
		free(args.live.id_list);
		return args.live.options.command ? EXIT_OWN_FAILURE : EXIT_FAILURE;
	}

	int status = live_run(&args.live, &(struct live_job){ run, stop_serving, &args });

	cleanup_agent(&args.agent);
	return status;
}

#include "cli/output_flags.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

#include "base/numbers.h"
#include "base/units.h"
#include "cli/cli.h"

#define MIN_BYTES (256 * KIB)
#define MIN_NS (100 * NS_PER_MS)

enum {
	KEY_MAX_SIZE = 0x500,
	KEY_LAST,
	KEY_TRIGGER,
	KEY_TRIGGER_INTERVAL,
	KEY_ROTATE,
	KEY_KEEP,
	KEY_ON_ROTATE,
};

static const struct argp_option options[] = {
	{ 0, 0, 0, 0, "Where it goes:", 5 },
	{ "output", 'o', "FILE", 0,
	  "Write to FILE (default " DEFAULT_RECORDING "), and keep an existing one as FILE.old; "
	  "- is standard output" },
	{ "compress", 'z', NULL, 0, "Compress with zstd" },
	{ "max-size", KEY_MAX_SIZE, "SIZE", 0,
	  "Stop before more than SIZE is written, such as 1G" },
	{ 0, 0, 0, 0,
	  "Leaving it on (LIMIT is a time such as 30s or 5m, or a size such as 64M):", 6 },
	{ "last", KEY_LAST, "LIMIT", 0,
	  "Keep only the last LIMIT, in memory. It goes to FILE at the end, and to FILE.DATE on "
	  "SIGUSR2 and on a trigger" },
	{ "trigger", KEY_TRIGGER, "WHEN", 0,
	  "With --last, write a file on [CALLS:]slower-than=TIME, [CALLS:]errno=NAME, "
	  "[CALLS:]failed or killed[=SIGNAL]; CALLS is as for -e. May be repeated" },
	{ "trigger-interval", KEY_TRIGGER_INTERVAL, "TIME", 0,
	  "After a trigger has fired, ignore that one for TIME (10s; none for killed)" },
	{ "rotate", KEY_ROTATE, "LIMIT", 0,
	  "Complete a file named FILE.DATE after each LIMIT, and on SIGUSR2" },
	{ "keep", KEY_KEEP, "N", 0, "Remove all but the newest N dated files of this run" },
	{ "on-rotate", KEY_ON_ROTATE, "PROGRAM", 0,
	  "Run PROGRAM with the name of each dated file" },
	{},
};

static atomic_int requests;

static void on_request(int number)
{
	requests++;
}

atomic_int *listen_for_requests(void)
{
	sigaction(SIGUSR2, &(struct sigaction){ .sa_handler = on_request, .sa_flags = SA_RESTART },
		  NULL);
	return &requests;
}

static int parse_bytes(const char *text, uint64_t *bytes, struct cb_error *err)
{
	TRY(parse_size(text, bytes, err));
	if (*bytes < MIN_BYTES)
		return error_set(err, -ERANGE, "%s is too small: a recording needs at least 256K",
				 text);
	return 0;
}

/* A lone m is minutes and a lone M is megabytes, as for perf's --switch-output. */
int parse_extent(const char *text, struct extent *extent, struct cb_error *err)
{
	const char *unit = text + strspn(text, "0123456789., ");
	uint64_t number;

	if (!*unit)
		return error_set(err, -EINVAL, "\"%s\" needs a unit, as in 30s, 5m or 64M", text);
	if (strcmp(unit, "m") != 0 && parse_size(text, &number, err) == 0)
		return parse_bytes(text, &extent->bytes, err);
	if (parse_duration(text, &extent->ns, err) < 0)
		return error_set(
			err, -EINVAL,
			"\"%s\" is neither a time such as 30s or 5m, nor a size such as 64M", text);
	if (extent->ns < MIN_NS)
		return error_set(err, -ERANGE, "%s is too short: the least is 100ms", text);
	return 0;
}

static int parse_value(int key, const char *text, struct output_options *output,
		       struct cb_error *err)
{
	uint64_t count;

	switch (key) {
	case KEY_MAX_SIZE:
		return parse_bytes(text, &output->max_bytes, err);
	case KEY_LAST:
		return parse_extent(text, &output->last, err);
	case KEY_ROTATE:
		return parse_extent(text, &output->rotate, err);
	case KEY_TRIGGER:
		return triggers_add(&output->triggers, text, err);
	case KEY_TRIGGER_INTERVAL:
		output->triggers.deaths_rest_too = true;
		return parse_duration(text, &output->triggers.interval_ns, err);
	case KEY_KEEP:
		TRY(parse_count(text, 1, UINT32_MAX, &count, err));
		output->keep = count;
		return 0;
	default:
		output->on_rotate = text;
		return 0;
	}
}

static const char *find_conflict(const struct output_options *output)
{
	bool has_last = extent_is_set(output->last);
	bool has_rotate = extent_is_set(output->rotate);

	if (has_last && (has_rotate || output->max_bytes))
		return "--last goes with neither --rotate nor --max-size; it takes a size itself";
	if (output->triggers.count && !has_last)
		return "--trigger needs --last, to say how much to write";
	if ((output->keep || output->on_rotate) && !has_last && !has_rotate)
		return "--keep and --on-rotate need --rotate or --last";
	return NULL;
}

int take_standard_output(struct argp_state *state)
{
	int fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

	if (fd < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
		argp_failure(state, EXIT_FAILURE, errno, "standard output");
	return fd;
}

static void conclude(struct argp_state *state, struct output_options *output)
{
	if (find_conflict(output))
		argp_failure(state, EXIT_USAGE, 0, "%s", find_conflict(output));
	if (extent_is_set(output->last) || extent_is_set(output->rotate))
		output->requests = listen_for_requests();
	if (strcmp(output->path, "-") != 0)
		return;
	if (isatty(STDOUT_FILENO))
		argp_error(state, "-o - writes binary data; send it to a pipe or a file");
	output->stream_fd = take_standard_output(state);
}

static const char *name_of(int key)
{
	const struct argp_option *option = options;

	while (option->key != key)
		option++;
	return option->name;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct output_options *output = state->input;
	struct cb_error err;

	switch (key) {
	case ARGP_KEY_INIT:
		output->path = DEFAULT_RECORDING;
		output->triggers.interval_ns = DEFAULT_TRIGGER_INTERVAL_NS;
		output->say = cli_say;
		return 0;
	case 'o':
		output->path = arg;
		return 0;
	case 'z':
		output->compress = true;
		return 0;
	case KEY_MAX_SIZE ... KEY_ON_ROTATE:
		if (parse_value(key, arg, output, &err) < 0)
			argp_failure(state, EXIT_USAGE, 0, "--%s: %s", name_of(key), err.message);
		return 0;
	case ARGP_KEY_SUCCESS:
		conclude(state, output);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp output_flags = { .options = options, .parser = parse_option };

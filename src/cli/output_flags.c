#include "cli/output_flags.h"

#include <fcntl.h>
#include <string.h>

#include "cli/cli.h"

static const struct argp_option options[] = {
	{ "output", 'o', "FILE", 0,
	  "Write to FILE (default " DEFAULT_RECORDING "), and keep an existing one as FILE.old; "
	  "- is standard output" },
	{ "compress", 'z', NULL, 0, "Compress with zstd" },
	{},
};

static void take_standard_output(struct argp_state *state, struct output_options *output)
{
	if (isatty(STDOUT_FILENO))
		argp_error(state, "-o - writes binary data; send it to a pipe or a file");
	output->stream_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	if (output->stream_fd < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
		argp_failure(state, EXIT_FAILURE, errno, "standard output");
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct output_options *output = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		output->path = DEFAULT_RECORDING;
		return 0;
	case 'o':
		output->path = arg;
		return 0;
	case 'z':
		output->compress = true;
		return 0;
	case ARGP_KEY_SUCCESS:
		if (strcmp(output->path, "-") == 0)
			take_standard_output(state, output);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp output_flags = { .options = options, .parser = parse_option };

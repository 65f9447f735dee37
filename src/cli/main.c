#include <argp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "base/text.h"
#include "cli/cli.h"

const char *argp_program_version = "callboard " CALLBOARD_VERSION;

struct command {
	const char *name;
	const char *summary;
	int (*run)(int argc, char **argv);
};

static const struct command commands[] = {
	{ "record", "Trace syscalls and stacks into a perf.data file", cmd_record },
	{ "trace", "Print each syscall, live or from a recording", cmd_trace },
	{ "top", "Show live what the time goes to", cmd_top },
	{ "agent", "Stay on, and serve metrics and profiles over HTTP", cmd_agent },
	{ "report", "Show where the time went", cmd_report },
	{ "export", "Convert a recording for another tool", cmd_export },
	{ "diff", "Show what got slower, more frequent or new between two recordings", cmd_diff },
	{ "dump", "List a perf.data record by record", cmd_dump },
	{ "repair", "Make a perf.data that perf opens from a damaged one", cmd_repair },
	{ "check", "Say whether this machine can record", cmd_check },
};

void cli_say(const char *format, ...)
{
	char message[2048];
	va_list args;

	va_start(args, format);
	vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	fputs("callboard: ", stderr);
	text_print(stderr, message, NULL);
	fputc('\n', stderr);
}

int cli_fail(const struct cb_error *err)
{
	cli_say("%s", err->message);
	return EXIT_FAILURE;
}

error_t cli_flag_result(int rc, struct argp_state *state, const struct cb_error *err)
{
	if (rc < 0)
		argp_failure(state, EXIT_USAGE, 0, "%s", err->message);
	return rc ? ARGP_ERR_UNKNOWN : 0;
}

static void print_usage(FILE *out)
{
	fputs("Usage: callboard COMMAND [OPTION...]\n"
	      "Shows which code made which syscall, on what, and where the time went.\n\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(out, "  %-8s %s\n", commands[i].name, commands[i].summary);
	fputs("\n`callboard COMMAND --help` lists a command's options.\n", out);
}

static int run(const struct command *command, int argc, char **argv)
{
	char name[32];

	snprintf(name, sizeof(name), "callboard %s", command->name);
	argv[0] = name;

	int status = command->run(argc, argv);

	if ((fflush(stdout) != 0 || ferror(stdout)) && errno != EPIPE && status == EXIT_SUCCESS) {
		cli_say("write to standard output: %s", strerror(errno));
		return EXIT_FAILURE;
	}
	return status;
}

int main(int argc, char **argv)
{
	argp_err_exit_status = EXIT_USAGE;
	/* A message is one write, so that it stays whole beside a traced command's output. */
	setvbuf(stderr, NULL, _IOLBF, 0);
	if (argc < 2) {
		print_usage(stderr);
		return EXIT_USAGE;
	}

	const char *word = argv[1];

	if (!strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help")) {
		print_usage(stdout);
		return EXIT_SUCCESS;
	}
	if (!strcmp(word, "--version") || !strcmp(word, "-V")) {
		puts(argp_program_version);
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(word, commands[i].name))
			return run(&commands[i], argc - 1, argv + 1);
	cli_say("no command named \"%s\"; `callboard --help` lists them", word);
	return EXIT_USAGE;
}

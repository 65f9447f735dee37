#include <argp.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/cli.h"
#include "cli/live.h"
#include "record/requirements.h"

static const struct argp_option flags[] = {
	{ "patched-kernel", KEY_PATCHED_KERNEL, 0, 0, PATCHED_KERNEL_HELP },
	{},
};

static error_t parse_flag(int key, char *text, struct argp_state *state)
{
	struct record_options *options = state->input;

	if (key != KEY_PATCHED_KERNEL)
		return ARGP_ERR_UNKNOWN;
	options->assumes_patched_kernel = true;
	return 0;
}

static const struct argp parser = {
	flags,
	parse_flag,
	.doc = "Say whether this machine can record and, for each thing missing, what to do.\v"
	       "Run it as you would run `callboard record`, with sudo or in the same container. "
	       "The exit status is 0 if recording works, even with limits, and 1 if not.",
};

static void print_finding(const struct finding *finding)
{
	static const char *const verdicts[] = {
		[VERDICT_OK] = "ok",
		[VERDICT_LIMITED] = "limited",
		[VERDICT_MISSING] = "MISSING",
	};

	printf("%-8s %-15s ", verdicts[finding->verdict], finding->subject);
	text_print(stdout, finding->text, NULL);
	putchar('\n');
}

int cmd_check(int argc, char **argv)
{
	struct record_options options = {};
	bool can_record = true;

	argp_parse(&parser, argc, argv, 0, NULL, &options);
	for (size_t i = 0; i < requirements_count(); i++) {
		struct finding finding;

		requirements_probe(i, &options, &finding);
		print_finding(&finding);
		can_record &= finding.verdict != VERDICT_MISSING;
	}
	printf("\ncallboard %s record here.\n", can_record ? "can" : "cannot");
	return can_record ? EXIT_SUCCESS : EXIT_FAILURE;
}

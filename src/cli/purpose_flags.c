#include "cli/purpose_flags.h"

#include "cli/cli.h"

enum {
	KEY_IDLE = 0x380,
	KEY_BUSY,
};

static const struct argp_option options[] = {
	{ "idle", KEY_IDLE, "REGEX", 0,
	  "Waits under a function whose name matches are idle, and nothing under it is a cause" },
	{ "busy", KEY_BUSY, "REGEX", 0, "Waits under a function whose name matches are causes" },
	{},
};

static error_t parse_flag(int key, char *arg, struct argp_state *state)
{
	struct overrulings *list = state->input;
	const char *flag = key == KEY_IDLE ? "--idle" : "--busy";
	char problem[100];

	if (key != KEY_IDLE && key != KEY_BUSY)
		return ARGP_ERR_UNKNOWN;
	if (list->count == MAX_OVERRULINGS) {
		argp_error(state, "give --idle and --busy at most %d times; a|b matches both",
			   MAX_OVERRULINGS);
		return EINVAL;
	}

	struct overruling *rule = &list->items[list->count++];
	int rc = regcomp(&rule->pattern, arg, REG_EXTENDED | REG_NOSUB);

	rule->text = arg;
	rule->purpose = key == KEY_IDLE ? PURPOSE_IDLE : PURPOSE_CAUSE;
	if (rc) {
		regerror(rc, &rule->pattern, problem, sizeof(problem));
		argp_failure(state, EXIT_USAGE, 0,
			     "%s takes a regular expression, and \"%s\" is none: %s", flag, arg,
			     problem);
	}
	return 0;
}

const struct argp purpose_flags = { options, parse_flag };

void overrulings_deinit(struct overrulings *list)
{
	while (list->count)
		regfree(&list->items[--list->count].pattern);
}

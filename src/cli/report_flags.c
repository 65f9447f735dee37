#include "cli/report_flags.h"

#include <strings.h>
#include <sys/ioctl.h>

#include "base/numbers.h"
#include "base/units.h"
#include "cli/cli.h"
#include "cli/filter_flags.h"
#include "cli/purpose_flags.h"
#include "render/text/layout.h"

enum {
	KEY_TOP = 0x300,
	KEY_JSON,
};

static const struct argp_option options[] = {
	{ "top", KEY_TOP, "N|all", 0, "Show N rows of each table" },
	{ "json", KEY_JSON, NULL, 0, "Print every row, as JSON" },
	{},
};

static error_t parse_flag(int key, char *arg, struct argp_state *state)
{
	struct report_flags *flags = state->input;
	struct cb_error err;
	uint64_t top = SIZE_MAX;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &flags->filter;
		state->child_inputs[1] = &flags->shows_native;
		state->child_inputs[2] = &flags->overrulings;
		return 0;
	case KEY_TOP:
		if (strcasecmp(arg, "all") != 0 && parse_count(arg, 1, UINT32_MAX, &top, &err) < 0)
			argp_failure(state, EXIT_USAGE, 0, "--top: %s, nor \"all\"", err.message);
		flags->top = top;
		return 0;
	case KEY_JSON:
		flags->json = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_child children[] = {
	{ &filter_flags, 0, "Filters:" }, { &native_flag }, { &purpose_flags }, {}
};

const struct argp report_flags = { options, parse_flag, .children = children };

size_t terminal_columns(void)
{
	const char *wanted = getenv("COLUMNS");
	struct winsize size = {};
	struct cb_error ignored;
	uint64_t columns;

	if (!wanted || parse_count(wanted, 1, UINT16_MAX, &columns, &ignored) < 0)
		columns = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 ? size.ws_col : 0;
	return columns ? max_u64(columns, LEAST_COLUMNS) : 0;
}

int report_open(const char *path, const struct report_flags *flags, struct reading *reading,
		struct report *report, struct cb_error *err)
{
	report->top = flags->top;
	report->columns = terminal_columns();
	report->overrulings = &flags->overrulings;
	report->filter = &flags->filter;
	reading->shows_native = flags->shows_native;
	TRY(reading_open(reading, path, err));
	report_start(report, reading->info);
	return 0;
}

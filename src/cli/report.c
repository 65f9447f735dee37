#include <strings.h>

#include "base/numbers.h"
#include "cli/cli.h"
#include "cli/purpose_flags.h"
#include "cli/report_flags.h"
#include "cli/result_file.h"
#include "render/html/page.h"

struct report_args {
	const char *input;
	const char *html;
	enum report_view view;
	struct report_flags flags;
};

enum {
	KEY_BY = 0x200,
	KEY_HTML,
};

static const struct argp_option options[] = {
	{ "input", 'i', "FILE", 0, "Read FILE, or - for standard input (default: perf.data)" },
	{ "by", KEY_BY, "WHAT", 0,
	  "One table in place of the overview: cause, peer, request, lock, path, syscall, "
	  "stack, file, process, thread or "
	  "container. With --json, thread or process adds both of those tables" },
	{ "html", KEY_HTML, "FILE", 0,
	  "Write the report as one web page that works offline, with a timeline and a flame graph; "
	  "- for standard output" },
	{},
};

/* In any letter case, and in the plural too. */
static bool parse_view(const char *word, enum report_view *view)
{
	static const char *const names[] = {
		[VIEW_SYSCALL] = "syscalls", [VIEW_STACK] = "stacks",
		[VIEW_FILE] = "files",	     [VIEW_PROCESS] = "processes",
		[VIEW_THREAD] = "threads",   [VIEW_CONTAINER] = "containers",
		[VIEW_CAUSE] = "causes",     [VIEW_PEER] = "peers",
		[VIEW_REQUEST] = "requests", [VIEW_LOCK] = "locks",
		[VIEW_PATH] = "paths",
	};

	for (*view = VIEW_SYSCALL; *view < ARRAY_SIZE(names); (*view)++) {
		size_t singular = strlen(names[*view]) - (*view == VIEW_PROCESS ? 2 : 1);

		if (!strcasecmp(word, names[*view]) ||
		    (strlen(word) == singular && !strncasecmp(word, names[*view], singular)))
			return true;
	}
	return false;
}

static error_t parse_flag(int key, char *arg, struct argp_state *state)
{
	struct report_args *args = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &args->flags;
		return 0;
	case 'i':
	case ARGP_KEY_ARG:
		if (args->input)
			argp_error(state, "give one recording; `callboard diff` compares two");
		args->input = arg;
		return 0;
	case KEY_BY:
		if (!parse_view(arg, &args->view))
			argp_failure(state, EXIT_USAGE, 0,
				     "--by takes syscall, stack, file, process, thread or "
				     "container; or cause, peer, request, lock or path; not \"%s\"",
				     arg);
		return 0;
	case KEY_HTML:
		args->html = arg;
		return 0;
	case ARGP_KEY_END:
		if (args->html && (args->view || args->flags.json))
			argp_error(state, "--html goes with neither --by nor --json");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static int print_report(const struct report_args *args, struct cb_error *err)
{
	scoped(reading) struct reading reading = {};
	scoped(report) struct report report = { args->view };

	TRY(report_open(args->input, &args->flags, &reading, &report, err));
	TRY(reading_fill_report(&reading, &report, err));
	return args->flags.json ? report_print_json(&report, stdout, err)
				: report_print_text(&report, stdout, err);
}

static int write_page(const struct report_args *args, struct cb_error *err)
{
	scoped(reading) struct reading reading = {};
	scoped(result_file) struct result_file file = {};
	scoped(report) struct report report = {};
	scoped(page) struct page *page = NULL;

	TRY(report_open(args->input, &args->flags, &reading, &report, err));
	TRY(result_file_open(&file, args->html, reading.path, err));
	TRY(page_create(&report, &page, err));
	TRY(reading_fill_report(&reading, &report, err));
	TRY(page_write(page, source_warning(reading.source), file.stream, err));
	return result_file_commit(&file, err);
}

int cmd_report(int argc, char **argv)
{
	static const struct argp_child children[] = { { &report_flags }, {} };
	static const struct argp parser = {
		options, parse_flag, "[FILE]",
		"Names what a recording's requests, command or threads waited for, and shows where "
		"the time went: by syscall, file and stack, with the "
		"calls that failed or never returned. Reads callboard's recordings, any other "
		"perf.data, Optick captures and XRay logs.",
		children
	};
	struct report_args args = {};
	struct cb_error err;

	argp_parse(&parser, argc, argv, 0, NULL, &args);

	int rc = (args.html ? write_page : print_report)(&args, &err);

	overrulings_deinit(&args.flags.overrulings);
	return rc < 0 ? cli_fail(&err) : EXIT_SUCCESS;
}

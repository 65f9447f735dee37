#include <argp.h>
#include <limits.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/numbers.h"
#include "base/units.h"
#include "cli/cli.h"
#include "cli/filter_flags.h"
#include "cli/purpose_flags.h"
#include "cli/reading.h"
#include "cli/result_file.h"
#include "export/export.h"
#include "render/losses.h"

enum {
	KEY_WEIGHT = 0x100,
	KEY_WHY
};

struct options {
	const char *input;
	const char *output;
	const struct export_format *format;
	struct syscall_filter filter;
	struct overrulings overrulings;
	enum weight weight;
	bool has_weight;
	bool explains;
	bool shows_native;
};

static const char *const weights[WEIGHTS] = {
	[WEIGHT_WALL] = "wall",	      [WEIGHT_CPU] = "cpu",
	[WEIGHT_BLOCKED] = "blocked", [WEIGHT_CALLS] = "calls",
	[WEIGHT_IDLE] = "idle",	      [WEIGHT_BUSY] = "busy",
	[WEIGHT_CAUSES] = "causes",   [WEIGHT_OPERATIONS] = "operations",
};

static const struct argp_option flags[] = {
	{ "input", 'i', "FILE", 0,
	  "A perf.data, an Optick capture or an XRay log (default: perf.data; - for standard "
	  "input)" },
	{ "output", 'o', "FILE", 0, "Where to write; - for standard output" },
	{ "format", 'f', "FORMAT", 0, "One of the formats below" },
	{ "weight", KEY_WEIGHT, "WEIGHT", 0,
	  "wall (default), cpu, blocked, idle, busy, causes or operations (of io_uring and aio), "
	  "in "
	  "nanoseconds, or calls: what folded "
	  "counts, and what "
	  "pprof shows first" },
	{ "why", KEY_WHY, NULL, 0, "With seccomp: give the first stack that needed each syscall" },
	{},
};

static void check_options(const struct options *options, struct argp_state *state)
{
	const struct export_format *format = options->format;

	if (!format)
		argp_error(state, "choose a --format");
	else if (!options->output)
		argp_error(state, "name a file with -o, or use -o - for standard output");
	else if (options->has_weight && !format->takes_weight)
		argp_error(state, "--weight does not apply to the format %s", format->name);
	else if (options->explains && !format->takes_why)
		argp_error(state, "--why does not apply to the format %s", format->name);
	else if (format->needs_every_call && *options->filter.description)
		argp_error(state, "the format %s needs every call, so it takes no filter",
			   format->name);
	else if (format->companion_suffix && !strcmp(options->output, "-"))
		argp_error(state, "the format %s writes two files; name the first with -o",
			   format->name);
	else if (format->is_binary && !strcmp(options->output, "-") && isatty(STDOUT_FILENO))
		argp_error(state, "the format %s is not text; name a file with -o", format->name);
}

static error_t parse_flag(int key, char *value, struct argp_state *state)
{
	struct options *options = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &options->filter;
		state->child_inputs[1] = &options->overrulings;
		state->child_inputs[2] = &options->shows_native;
		break;
	case 'i':
	case ARGP_KEY_ARG:
		if (options->input)
			argp_error(state, "give one recording, and name the new file with -o");
		options->input = value;
		break;
	case 'o':
		options->output = value;
		break;
	case 'f':
		options->format = export_find_format(value);
		if (!options->format)
			argp_error(state, "no format named \"%s\"; --help lists them", value);
		break;
	case KEY_WEIGHT:
		options->has_weight = true;
		for (options->weight = 0; options->weight < WEIGHTS; options->weight++)
			if (weights[options->weight] &&
			    !strcasecmp(value, weights[options->weight]))
				return 0;
		argp_error(state,
			   "no weight named \"%s\"; use wall, cpu, blocked or calls, causes, "
			   "operations, "
			   "or a part of "
			   "wall: idle or busy",
			   value);
		break;
	case KEY_WHY:
		options->explains = true;
		break;
	case ARGP_KEY_END:
		check_options(options, state);
		break;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static char *list_formats(int key, const char *text, void *input)
{
	char *list = NULL;
	size_t size;
	FILE *out = key == ARGP_KEY_HELP_EXTRA ? open_memstream(&list, &size) : NULL;

	if (!out)
		return (char *)text;
	fputs("Formats:\n", out);
	for (const struct export_format *const *format = export_formats; *format; format++)
		fprintf(out, "  %-12s %s\n", (*format)->name, (*format)->summary);
	fclose(out);
	return list;
}

static int check_recording(const struct export_format *format, const struct stream_info *info,
			   struct cb_error *err)
{
	if (format->needs_single_calls && info->is_summary)
		return error_set(err, -EINVAL,
				 "the format %s needs single calls, and this recording "
				 "holds sums: record without --summary",
				 format->name);
	if (format->needs_counts && info->is_sampled)
		return error_set(err, -EINVAL,
				 "the format %s needs every call, and this recording "
				 "has samples: record without --sampled",
				 format->name);
	if (format->needs_every_call && *info->filter)
		return error_set(err, -EINVAL,
				 "the format %s needs every call, and this recording "
				 "was filtered (%s): record without a filter",
				 format->name, info->filter);
	return 0;
}

/* Most formats have no place to say this. */
static void warn_of_losses(const struct stream_totals *totals)
{
	for (enum loss_kind kind = 0; kind < LOSS_KINDS; kind++)
		if (totals->lost[kind])
			cli_say("warning: %s %s", format_count(totals->lost[kind]).text,
				loss_text(kind)->what);
}

/* Reads a large file once more, ahead, so that a refusal takes neither long nor much memory. */
static int check_size(const struct options *options, const char *path, struct cb_error *err)
{
	const struct export_format *format = options->format;
	scoped(reading) struct reading reading = { .shows_native = options->shows_native };
	struct stat status;

	if (!format->check_size || !strcmp(path, "-") || stat(path, &status) < 0 ||
	    (uint64_t)status.st_size < 8 * MIB)
		return 0;
	TRY(reading_open(&reading, path, err));

	scoped(free) void *state = calloc(1, format->state_size);

	if (!state)
		return error_no_memory(err);

	struct consumer consumer =
		format->check_size(state, &(struct export_job){ .source = reading.source });
	int rc = reading_run(&reading,
			     &(struct correlator_options){ &options->filter, &consumer, 1 }, err);

	format->deinit(state);
	return rc == -ECANCELED ? 0 : rc;
}

static int convert(const struct options *options, struct reading *reading, struct export_job *job,
		   struct cb_error *err)
{
	const struct export_format *format = options->format;
	scoped(free) void *state = calloc(1, format->state_size);
	struct consumer consumers[EXPORT_MAX_CONSUMERS] = {};
	struct correlator_options correlation = { &options->filter, consumers,
						  ARRAY_SIZE(consumers), .keeps_tasks = true };
	scoped(report) struct report report = { .filter = &options->filter,
						.overrulings = &options->overrulings,
						.profile.by_thread = format->tells_threads_apart };

	if (!state)
		return error_no_memory(err);
	if (format->start)
		format->start(state, job, consumers);
	else
		report_start(&report, reading->info);

	int rc = format->start ? reading_run(reading, &correlation, err)
			       : reading_fill_report(reading, &report, err);

	if (rc == 0) {
		job->correlator = reading->correlator;
		job->report = &report;
		job->damage = source_warning(reading->source);
		rc = format->finish(state, job, err);
	}
	if (rc == 0)
		warn_of_losses(correlator_totals(reading->correlator));
	format->deinit(state);
	return rc;
}

static int run(const struct options *options, struct cb_error *err)
{
	const char *suffix = options->format->companion_suffix;
	char companion_path[PATH_MAX + 16];
	scoped(reading) struct reading reading = { .shows_native = options->shows_native };
	scoped(result_file) struct result_file file = {};
	scoped(result_file) struct result_file companion = {};

	TRY(reading_open(&reading, options->input, err));
	TRY(check_recording(options->format, reading.info, err));
	TRY(check_size(options, reading.path, err));
	TRY(result_file_open(&file, options->output, reading.path, err));
	if (suffix) {
		if (!file.draft_path)
			return error_set(err, -EINVAL,
					 "the format %s writes two files, and %s is no "
					 "file",
					 options->format->name, options->output);
		snprintf(companion_path, sizeof(companion_path), "%s%s", options->output, suffix);
		TRY(result_file_open(&companion, companion_path, reading.path, err));
	}
	reading.hides_progress = isatty(fileno(file.stream));

	struct export_job job = { file.stream,	   companion.stream,  reading.info,
				  options->weight, options->explains, cli_say };

	TRY(convert(options, &reading, &job, err));
	/* A full disk must show before either file replaces an older one. */
	if (suffix && (fflush(file.stream) != 0 || ferror(file.stream)))
		return error_errno(err, "cannot write %s", file.path);
	if (suffix)
		TRY(result_file_commit(&companion, err));
	return result_file_commit(&file, err);
}

int cmd_export(int argc, char **argv)
{
	static const struct argp_child children[] = {
		{ &filter_flags }, { &purpose_flags }, { &native_flag }, {}
	};
	static const struct argp parser = {
		flags,
		parse_flag,
		"--format FORMAT -o FILE [RECORDING]",
		"Converts a recording for another tool. The new file is readable by its owner "
		"only.",
		children,
		list_formats,
	};
	struct options options = {};
	struct cb_error err;

	argp_parse(&parser, argc, argv, 0, NULL, &options);

	int rc = run(&options, &err);

	overrulings_deinit(&options.overrulings);
	return rc < 0 ? cli_fail(&err) : EXIT_SUCCESS;
}

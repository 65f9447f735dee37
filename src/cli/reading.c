#include "cli/reading.h"

#include <argp.h>

#include "analysis/report.h"
#include "analysis/runtime_frames.h"
#include "base/clock.h"
#include "base/units.h"
#include "cli/cli.h"
#include "resolve/resolver.h"

#define EVENTS_PER_CLOCK_CHECK 4096
#define FIRST_PROGRESS_NS (500 * NS_PER_MS)
#define PROGRESS_INTERVAL_NS (100 * NS_PER_MS)
#define ERASE_LINE "\r\033[K"

#define KEY_NATIVE 0x900

static error_t parse_native(int key, char *value, struct argp_state *state)
{
	if (key != KEY_NATIVE)
		return ARGP_ERR_UNKNOWN;
	*(bool *)state->input = true;
	return 0;
}

static const struct argp_option native_options[] = {
	{ "native", KEY_NATIVE, NULL, 0,
	  "In stacks of Python, Java or JavaScript, also show the interpreter's own frames" },
	{},
};

const struct argp native_flag = { native_options, parse_native };

struct progress {
	const struct reading *reading;
	struct sink next;
	uint64_t events;
	uint64_t due_ns;
	bool is_shown;
};

static int show_progress(void *context, const struct event *event, struct cb_error *err)
{
	struct progress *progress = context;

	if (++progress->events % EVENTS_PER_CLOCK_CHECK == 0 &&
	    monotonic_ns() >= progress->due_ns) {
		double done = source_progress(progress->reading->source);

		fprintf(stderr, ERASE_LINE "reading: %s events",
			format_count(progress->events).text);
		if (done >= 0)
			fprintf(stderr, ", %.0f%%", 100 * done);
		fflush(stderr);
		progress->due_ns = monotonic_ns() + PROGRESS_INTERVAL_NS;
		progress->is_shown = true;
	}
	return sink_write(&progress->next, event, err);
}

int reading_open(struct reading *reading, const char *path, struct cb_error *err)
{
	reading->path = path ? path : DEFAULT_RECORDING;
	TRY(source_open(reading->path, &reading->source, err));
	reading->info = source_info(reading->source);
	return 0;
}

int reading_run(struct reading *reading, const struct correlator_options *options,
		struct cb_error *err)
{
	scoped(resolver) struct resolver *resolver = NULL;
	struct correlator_options shown = *options;

	shown.shows_native = reading->shows_native;
	TRY(correlator_create(reading->info, &shown, &reading->correlator, err));
	TRY(resolver_create(reading->info, &(struct resolver_options){ reading->correlator },
			    &resolver, err));

	struct progress progress = { .reading = reading,
				     .next = resolver_sink(resolver),
				     .due_ns = monotonic_ns() + FIRST_PROGRESS_NS };
	struct sink sink = progress.next;

	if (!reading->hides_progress && isatty(STDERR_FILENO))
		sink = (struct sink){ show_progress, &progress };

	int rc = source_run(reading->source, &sink, err);

	if (progress.is_shown) {
		fputs(ERASE_LINE, stderr);
		fflush(stderr);
	}
	TRY(rc);
	TRY(correlator_finish(reading->correlator, err));
	if (source_warning(reading->source))
		cli_say("warning: %s", source_warning(reading->source));

	const char *advice;

	for (size_t next = 0;
	     (advice = next_runtime_advice(correlator_stacks(reading->correlator), &next));)
		cli_say("note: %s", advice);
	return 0;
}

int reading_fill_report(struct reading *reading, struct report *report, struct cb_error *err)
{
	struct correlator_options options = { report->filter, report->consumers.items,
					      report->consumers.count,
					      .keeps_tasks = report->keeps_tasks };

	TRY(reading_run(reading, &options, err));
	report_finish(report, reading->correlator);
	for (size_t i = 0; report->overrulings && i < report->overrulings->count; i++)
		if (!report->has_matched[i])
			cli_say("warning: no function in %s matches \"%s\"", reading->path,
				report->overrulings->items[i].text);
	return report->ran_out_of_memory ? error_no_memory(err) : 0;
}

void cleanup_reading(struct reading *reading)
{
	correlator_destroy(reading->correlator);
	if (reading->source)
		source_destroy(reading->source);
}

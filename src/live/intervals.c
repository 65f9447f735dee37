#include "live/intervals.h"

#include "analysis/handover.h"
#include "store/start_clamp.h"

/* A call that was under way when an interval opened. */
struct earlier_call {
	uint64_t start_ns;
	bool began_before; /* even earlier: before we attached */
};

/* An interval that is being filled. All zeroes is none. */
struct reader {
	struct interval *interval;
	struct resolver *resolver;
	struct start_clamp clamp;
	struct map earlier_calls; /* by tid */
};

struct intervals {
	const struct stream_info *info;
	struct resolver *source;
	struct interval_options options;
	struct reader current;
	uint64_t due_ns;
};

void interval_destroy(struct interval *interval)
{
	if (!interval)
		return;
	cleanup_report(&interval->report);
	correlator_destroy(interval->correlator);
	free((char *)interval->info.scope);
	free((char *)interval->info.filter);
	free(interval);
}

/* ---- One interval ---- */

static void cleanup_reader(struct reader *reader)
{
	map_deinit(&reader->earlier_calls, free);
	start_clamp_deinit(&reader->clamp);
	resolver_destroy(reader->resolver);
	interval_destroy(reader->interval);
	*reader = (struct reader){};
}

static int start_reader(const struct intervals *intervals, struct reader *reader, uint64_t time_ns,
			struct cb_error *err)
{
	struct interval *interval = reader->interval = calloc(1, sizeof(*interval));

	if (!interval)
		return error_no_memory(err);
	interval->start_ns = interval->end_ns = time_ns;
	interval->info = *intervals->info;
	interval->info.scope = strdup(intervals->info->scope);
	interval->info.filter = strdup(intervals->info->filter);
	/* Even the first ends before the command does, so it has no critical path. */
	interval->info.saw_start = false;
	interval->report.profile.by_thread = intervals->options.by_thread;
	interval->report.overrulings = intervals->options.overrulings;
	report_start(&interval->report, &interval->info);
	if (!interval->info.scope || !interval->info.filter || interval->report.ran_out_of_memory)
		return error_no_memory(err);

	struct correlator_options options = { .consumers = interval->report.consumers.items,
					      .consumer_count = interval->report.consumers.count,
					      .keeps_tasks = true,
					      .shows_native = intervals->options.shows_native,
					      .start_ns = time_ns };

	TRY(correlator_create(&interval->info, &options, &interval->correlator, err));
	TRY(resolver_create(&interval->info, &(struct resolver_options){ interval->correlator },
			    &reader->resolver, err));
	reader->clamp = (struct start_clamp){ resolver_sink(reader->resolver), time_ns };
	return 0;
}

static int read_opening(void *context, const struct event *event, struct cb_error *err)
{
	struct reader *reader = context;

	if (event->kind == EVENT_ENTER) {
		struct earlier_call *call =
			map_add_zeroed(&reader->earlier_calls, event->tid, sizeof(*call));

		if (!call)
			return error_no_memory(err);
		*call = (struct earlier_call){ event->enter.start_ns,
					       event->enter.flags & ENTER_BEFORE_ATTACH };
	}
	return start_clamp_write(&reader->clamp, event, err);
}

static int read_event(struct reader *reader, const struct event *event, struct cb_error *err)
{
	struct interval *interval = reader->interval;

	interval->end_ns = max_u64(interval->end_ns, event->time_ns);
	/* These tell of time only once it has passed, so the last interval does not have it. */
	if (interval->info.is_sampled || interval->info.is_summary)
		return sink_write(&reader->clamp.next, event, err);
	return start_clamp_write(&reader->clamp, event, err);
}

static void add_earlier_time(struct reader *reader)
{
	vec_for_each(call, &reader->interval->report.open_calls) {
		const struct earlier_call *earlier = map_get(&reader->earlier_calls, call->tid);

		if (earlier && call->began_before) {
			call->duration_ns +=
				less_or_zero(reader->interval->start_ns, earlier->start_ns);
			call->began_before = earlier->began_before;
		}
	}
}

static int deliver(const struct intervals *intervals, struct reader *reader, struct cb_error *err)
{
	struct interval *interval = reader->interval;

	TRY(correlator_finish(interval->correlator, err));
	add_earlier_time(reader);
	report_finish(&interval->report, interval->correlator);
	if (interval->report.ran_out_of_memory)
		return error_no_memory(err);
	resolver_destroy(move(reader->resolver));
	return intervals->options.take(intervals->options.context, move(reader->interval), err);
}

/* ---- One after another ---- */

static struct open_report report_of(const struct reader *reader)
{
	return (struct open_report){ &reader->interval->report, reader->interval->correlator };
}

static int cut(struct intervals *intervals, uint64_t time_ns, struct cb_error *err)
{
	scoped(reader) struct reader old = intervals->current;
	struct reader *new = &intervals->current;
	uint64_t length_ns = intervals->options.length_ns;

	*new = (struct reader){};
	intervals->due_ns = max_u64(intervals->due_ns + length_ns, time_ns + length_ns / 2);
	TRY(start_reader(intervals, new, time_ns, err));
	TRY(resolver_start_part(intervals->source, time_ns, (struct sink){ read_opening, new },
				err));
	if (!report_hand_over(report_of(&old), report_of(new), time_ns))
		return error_no_memory(err);
	return deliver(intervals, &old, err);
}

static int write_event(void *context, const struct event *event, struct cb_error *err)
{
	struct intervals *intervals = context;

	if (!intervals->current.interval) {
		intervals->due_ns = event->time_ns + intervals->options.length_ns;
		TRY(start_reader(intervals, &intervals->current, event->time_ns, err));
	}
	TRY(read_event(&intervals->current, event, err));
	if (event->kind != EVENT_TICK || event->time_ns < intervals->due_ns)
		return 0;
	return cut(intervals, intervals->current.interval->end_ns, err);
}

struct sink intervals_sink(struct intervals *intervals)
{
	return (struct sink){ write_event, intervals };
}

int intervals_finish(struct intervals *intervals, struct cb_error *err)
{
	if (!intervals->current.interval)
		return 0;
	intervals->current.interval->is_last = true;
	return deliver(intervals, &intervals->current, err);
}

int intervals_create(const struct stream_info *info, struct resolver *resolver,
		     const struct interval_options *options, struct intervals **out,
		     struct cb_error *err)
{
	if (!(*out = calloc(1, sizeof(**out))))
		return error_no_memory(err);
	**out = (struct intervals){ info, resolver, *options };
	return 0;
}

void intervals_destroy(struct intervals *intervals)
{
	if (intervals)
		cleanup_reader(&intervals->current);
	free(intervals);
}

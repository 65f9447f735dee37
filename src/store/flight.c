/* --last: keeps the recent past in memory, and writes it on request, on a trigger and at the end.
 */
#include <sys/resource.h>

#include "base/thread.h"
#include "base/units.h"
#include "store/output_kind.h"
#include "store/series.h"
#include "store/window.h"

/* Each holds on to its window's memory. The last place is for a death alone. */
#define MAX_SNAPSHOTS 3
/* In a crash loop, only this many files in each default interval repeat the whole window. */
#define WHOLE_DEATH_FILES 3

/* The window as it was when something asked for a file. */
struct snapshot_to_save {
	struct reasons reasons;
	struct segments segments;
};

struct flight {
	const struct output_options *options;
	const struct stream_info *info;
	struct window window;
	struct series series;
	struct recording_file last_file;
	struct trigger_watch watch;
	struct request_watch requests;
	uint64_t taken_ns;	  /* when the last snapshot was */
	uint64_t deaths_since_ns; /* the start of the interval in which there were `death_files` */
	uint64_t death_files;

	struct snapshot_to_save queue[MAX_SNAPSHOTS];
	size_t queue_count;
	/* Another thread writes the first of the queue, so that recording goes on. */
	bool is_saving;
	pthread_t thread;
	struct recording_file file;
	int result;
	struct cb_error error;
};

static int open_flight(void *state, const struct output_options *options,
		       const struct stream_info *info, struct cb_error *err)
{
	struct flight *flight = state;

	flight->options = options;
	flight->info = info;
	flight->watch.triggers = &options->triggers;
	TRY(triggers_check(&options->triggers, info, err));
	if (!options->only_on_request) {
		TRY(series_init(&flight->series, options, err));
		TRY(recording_file_create(&flight->last_file, options->path, options, err));
	}
	return window_init(&flight->window, options, info, err);
}

static void say_saved(const struct flight *flight, const struct segments *segments,
		      const struct recording_file *file, const char *path, const char *reason)
{
	flight->options->say("wrote the last %s, %s, to %s%s%s",
			     format_duration(segments->end_ns - segments->items[0]->start_ns).text,
			     format_size(perf_writer_bytes(file->writer)).text, path,
			     *reason ? ": " : "", reason);
	if (segments->is_cut_short)
		flight->options->say("no more fitted into %s; give --last a larger size as well%s",
				     format_size(flight->window.extent.bytes).text,
				     flight->options->compress ? "" : ", with -z");
}

static void *save(void *context)
{
	struct flight *flight = context;
	struct stream_info info = *flight->info;

	/* Nothing is lost while this waits, so it need not run ahead of the traced program. */
	setpriority(PRIO_PROCESS, gettid(), flight->options->usual_niceness);
	info.trigger = flight->queue[0].reasons.text;
	flight->result = recording_file_create(&flight->file, flight->series.partial_path,
					       flight->options, &flight->error)
				 ?: segments_save(&flight->queue[0].segments, &flight->file,
						  flight->options, info, &flight->error);
	return NULL;
}

static int start_saving(struct flight *flight)
{
	if (flight->options->only_on_request)
		TRY(series_init(&flight->series, flight->options, &flight->error));
	return thread_start(&flight->thread, save, flight, &flight->error);
}

/* A file that fails does not end the run: the disk may have room at the next trigger. */
static void end_saving(struct flight *flight)
{
	struct snapshot_to_save *first = &flight->queue[0];
	const char *path;

	if (flight->result == 0 && series_publish(&flight->series, &path, &flight->error) == 0)
		say_saved(flight, &first->segments, &flight->file, path, first->reasons.text);
	else
		flight->options->say("%s, but %s", first->reasons.text, flight->error.message);
	recording_file_deinit(&flight->file);
	segments_deinit(&first->segments);
	memmove(first, first + 1, --flight->queue_count * sizeof(*first));
	flight->is_saving = false;
	if (flight->options->only_on_request) {
		series_deinit(&flight->series);
		flight->series = (struct series){};
	}
}

/* Keeps the thread busy with the queue. With `waits`, until that is empty. */
static void work_on_queue(struct flight *flight, bool waits)
{
	while (flight->queue_count) {
		if (!flight->is_saving) {
			int rc = start_saving(flight);

			flight->is_saving = rc == 0;
			if (rc < 0)
				flight->result = rc;
		}
		if (flight->is_saving &&
		    (waits ? pthread_join : pthread_tryjoin_np)(flight->thread, NULL))
			return;
		end_saving(flight);
	}
}

/* Returns the time from which a file for a death must have the events. */
static uint64_t count_death_file(struct flight *flight, uint64_t now_ns)
{
	if (!flight->death_files ||
	    now_ns - flight->deaths_since_ns >= DEFAULT_TRIGGER_INTERVAL_NS) {
		flight->deaths_since_ns = now_ns;
		flight->death_files = 0;
	}
	return ++flight->death_files > WHOLE_DEATH_FILES ? flight->taken_ns : 0;
}

/* Reasons that find no place in the queue wait, and later ones join them. */
static int take_snapshot(struct flight *flight, uint64_t time_ns, struct cb_error *err)
{
	struct reasons *reasons = &flight->watch.reasons;
	uint64_t now_ns = flight->window.segments.end_ns;

	if (take_request(flight->options, &flight->requests, time_ns))
		reasons_add(reasons, flight->options->only_on_request ? "a recording was asked for"
								      : "SIGUSR2 asked for it");
	if (!reasons->count || flight->queue_count >= MAX_SNAPSHOTS - !reasons->deaths)
		return 0;

	struct snapshot_to_save *snapshot = &flight->queue[flight->queue_count];
	uint64_t since_ns =
		reasons->deaths == reasons->count ? count_death_file(flight, now_ns) : 0;
	int rc = window_take(&flight->window, since_ns, &snapshot->segments, err);

	if (rc < 0) {
		segments_deinit(&snapshot->segments);
		return rc;
	}
	snapshot->reasons = *reasons;
	*reasons = (struct reasons){};
	flight->queue_count++;
	flight->taken_ns = now_ns;
	return 0;
}

static int on_tick(struct flight *flight, uint64_t time_ns, struct cb_error *err)
{
	trigger_watch_open_calls(&flight->watch, flight->options->resolver, time_ns);
	work_on_queue(flight, false);
	TRY(take_snapshot(flight, time_ns, err));
	work_on_queue(flight, false);
	series_reap(&flight->series);
	return 0;
}

static int write_event(void *state, const struct event *event, struct cb_error *err)
{
	struct flight *flight = state;

	if (flight->options->triggers.count &&
	    (event->kind == EVENT_EXIT || event->kind == EVENT_STATUS ||
	     (event->kind == EVENT_SWITCH_OUT && flight->info->is_sampled)))
		trigger_watch_event(&flight->watch, event);
	TRY(window_write(&flight->window, event, err));
	return event->kind == EVENT_TICK ? on_tick(flight, event->time_ns, err) : 0;
}

static int save_last(struct flight *flight, struct cb_error *err)
{
	struct segments *segments = &flight->queue[0].segments;

	work_on_queue(flight, true);
	TRY(take_snapshot(flight, UINT64_MAX, err));
	work_on_queue(flight, true);
	if (flight->options->only_on_request)
		return 0;

	int rc = window_take(&flight->window, 0, segments, err)
			 ?: segments_save(segments, &flight->last_file, flight->options,
					  *flight->info, err);

	if (rc == 0)
		say_saved(flight, segments, &flight->last_file, flight->last_file.name, "");
	segments_deinit(segments);
	return rc;
}

static int close_flight(void *state, struct cb_error *err)
{
	struct flight *flight = state;
	int rc = save_last(flight, err);

	if (flight->watch.ignored)
		flight->options->say(
			"%s more trigger%s wrote no file, within the --trigger-interval of %s",
			format_count(flight->watch.ignored).text,
			flight->watch.ignored == 1 ? "" : "s",
			format_duration(flight->options->triggers.interval_ns).text);
	series_await_hooks(&flight->series);
	return rc;
}

static void deinit(void *state)
{
	struct flight *flight = state;

	work_on_queue(flight, true);
	recording_file_deinit(&flight->last_file);
	series_deinit(&flight->series);
	window_deinit(&flight->window);
}

const struct output_kind flight_output = { sizeof(struct flight), open_flight, write_event,
					   close_flight, deinit };

/* --last: keeps the recent past in memory, and writes it on request, on a trigger and at the end.
 */
#include <pthread.h>

#include "base/units.h"
#include "store/series.h"
#include "store/window.h"

/* A file that another thread is writing, so that the rings go on being drained. */
struct saving {
	bool is_running;
	pthread_t thread;
	struct trigger_reason reason;
	struct segments segments;
	struct recording_file file;
	int result;
	struct cb_error error;
};

struct flight {
	const struct output_options *options;
	const struct stream_info *info;
	struct window window;
	struct series series;
	struct recording_file last_file;
	struct saving saving;
	struct trigger_reason wanted; /* why a file is due; "" if none is */
	uint64_t quiet_until_ns;
	uint64_t ignored_triggers;
	sig_atomic_t seen_requests;
};

static int open_flight(void *state, const struct output_options *options,
		       const struct stream_info *info, struct cb_error *err)
{
	struct flight *flight = state;

	flight->options = options;
	flight->info = info;
	for (size_t i = 0; i < options->triggers.count; i++)
		if (info->is_summary && options->triggers.items[i].kind != TRIGGER_KILLED)
			return error_set(err, -EINVAL,
					 "--summary has no single calls for --trigger to test");
	TRY(series_init(&flight->series, options, err));
	TRY(recording_file_create(&flight->last_file, options->path, options, err));
	return window_init(&flight->window, options, info, err);
}

static void say_saved(const struct flight *flight, const struct segments *segments,
		      const struct recording_file *file, const char *path, const char *reason)
{
	flight->options->say("wrote the last %s, %s, to %s%s%s",
			     format_duration(segments->end_ns - segments->items[0].start_ns).text,
			     format_size(perf_writer_bytes(file->writer)).text, path,
			     *reason ? ": " : "", reason);
	if (flight->window.was_cut_short)
		flight->options->say("no more fitted into %s; give --last a larger size as well",
				     format_size(flight->window.extent.bytes).text);
}

static void *save(void *context)
{
	struct flight *flight = context;
	struct saving *saving = &flight->saving;

	saving->result = recording_file_create(&saving->file, flight->series.partial_path,
					       flight->options, &saving->error);
	if (saving->result == 0)
		saving->result = segments_save(&saving->segments, &saving->file, flight->options,
					       *flight->info, &saving->error);
	return NULL;
}

static int start_saving(struct flight *flight, struct cb_error *err)
{
	struct saving *saving = &flight->saving;

	saving->reason = flight->wanted;
	flight->wanted = (struct trigger_reason){};
	TRY(window_take(&flight->window, &saving->segments, err));

	int error = pthread_create(&saving->thread, NULL, save, flight);

	saving->is_running = !error;
	return error ? error_system(err, -error, "--last: start a thread") : 0;
}

/* A file that fails does not end the run: the disk may have room at the next trigger. */
static void end_saving(struct flight *flight, bool waits)
{
	struct saving *saving = &flight->saving;
	const char *path;

	if (!saving->is_running ||
	    (waits ? pthread_join : pthread_tryjoin_np)(saving->thread, NULL))
		return;
	saving->is_running = false;
	if (saving->result == 0 && series_publish(&flight->series, &path, &saving->error) == 0)
		say_saved(flight, &saving->segments, &saving->file, path, saving->reason.text);
	else
		flight->options->say("%s, but %s", saving->reason.text, saving->error.message);
	recording_file_deinit(&saving->file);
	segments_deinit(&saving->segments);
}

static void check_triggers(struct flight *flight, const struct event *event)
{
	const struct event *entry = event->kind == EVENT_EXIT ? event->exit.entry : NULL;
	struct trigger_reason reason;

	if (!triggers_match(&flight->options->triggers, event, entry ? &entry->enter : NULL,
			    &reason))
		return;
	if (event->time_ns < flight->quiet_until_ns || *flight->wanted.text) {
		flight->ignored_triggers++;
		return;
	}
	flight->wanted = reason;
	flight->quiet_until_ns = event->time_ns + flight->options->trigger_interval_ns;
}

static void check_requests(struct flight *flight)
{
	if (take_request(flight->options, &flight->seen_requests) && !*flight->wanted.text)
		flight->wanted = (struct trigger_reason){ "SIGUSR2 asked for it" };
}

static int write_event(void *state, const struct event *event, struct cb_error *err)
{
	struct flight *flight = state;

	if (event->kind == EVENT_EXIT || event->kind == EVENT_STATUS)
		check_triggers(flight, event);
	TRY(window_write(&flight->window, event, err));
	if (event->kind != EVENT_TICK)
		return 0;
	check_requests(flight);
	end_saving(flight, false);
	series_reap(&flight->series, false);
	return *flight->wanted.text && !flight->saving.is_running ? start_saving(flight, err) : 0;
}

static int save_last(struct flight *flight, struct cb_error *err)
{
	struct segments *segments = &flight->saving.segments;

	end_saving(flight, true);
	check_requests(flight);
	if (*flight->wanted.text)
		TRY(start_saving(flight, err));
	end_saving(flight, true);
	TRY(window_take(&flight->window, segments, err));
	TRY(segments_save(segments, &flight->last_file, flight->options, *flight->info, err));
	say_saved(flight, segments, &flight->last_file, flight->last_file.name, "");
	return 0;
}

static int close_flight(void *state, struct cb_error *err)
{
	struct flight *flight = state;
	int rc = save_last(flight, err);

	if (flight->ignored_triggers)
		flight->options->say(
			"%s more triggers wrote no file, within the --trigger-interval of %s",
			format_count(flight->ignored_triggers).text,
			format_duration(flight->options->trigger_interval_ns).text);
	series_reap(&flight->series, true);
	return rc;
}

static void deinit(void *state)
{
	struct flight *flight = state;

	end_saving(flight, true);
	segments_deinit(&flight->saving.segments);
	recording_file_deinit(&flight->last_file);
	series_deinit(&flight->series);
	window_deinit(&flight->window);
}

const struct output_kind flight_output = { sizeof(struct flight), open_flight, write_event,
					   close_flight, deinit };

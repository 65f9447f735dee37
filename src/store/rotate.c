/* --rotate: a series of files that each stand alone. */
#include "base/units.h"
#include "store/output_kind.h"
#include "store/recording_file.h"
#include "store/series.h"
#include "store/start_clamp.h"

struct rotation {
	const struct output_options *options;
	struct stream_info info;
	struct series series;
	struct start_clamp clamp;
	struct sink sink; /* through the clamp to the file */
	struct recording_file file;
	uint64_t start_ns;	/* of the file */
	uint64_t opening_bytes; /* its size when it had only the live tasks and mappings */
	struct size_watch watch;
	struct request_watch requests;
};

static int start_file(struct rotation *rotation, struct cb_error *err)
{
	TRY(recording_file_create(&rotation->file, rotation->series.partial_path, rotation->options,
				  err));
	return recording_file_start(&rotation->file, rotation->options, &rotation->info, err);
}

static int open_rotation(void *state, const struct output_options *options,
			 const struct stream_info *info, struct cb_error *err)
{
	struct rotation *rotation = state;

	rotation->options = options;
	rotation->info = *info;
	rotation->clamp.next = (struct sink){ recording_file_write, &rotation->file };
	rotation->sink = (struct sink){ start_clamp_write, &rotation->clamp };
	TRY(series_init(&rotation->series, options, err));
	return start_file(rotation, err);
}

/* A file that could not be completed keeps its name, and is valid as far as it goes. */
static int end_file(struct rotation *rotation, struct cb_error *err)
{
	int rc = recording_file_finish(&rotation->file, err);
	const char *path;

	rotation->watch.earlier_bytes += perf_writer_bytes(rotation->file.writer);
	recording_file_deinit(&rotation->file);
	return rc < 0 ? rc : series_publish(&rotation->series, &path, err);
}

static int rotate(struct rotation *rotation, uint64_t time_ns, struct cb_error *err)
{
	TRY(sink_write(&rotation->sink, &(struct event){ .kind = EVENT_TICK, .time_ns = time_ns },
		       err));
	TRY(end_file(rotation, err));
	rotation->info.saw_start = false;
	TRY(start_file(rotation, err));
	start_clamp_deinit(&rotation->clamp);
	rotation->clamp.start_ns = rotation->start_ns = time_ns;
	TRY(resolver_start_part(rotation->options->resolver, time_ns, rotation->sink, err));
	rotation->opening_bytes = perf_writer_bytes(rotation->file.writer);
	return 0;
}

static bool is_due(struct rotation *rotation, const struct event *event)
{
	struct extent limit = rotation->options->rotate;

	/* A call that is open at a cut is in both files, so cut where this thread has none. */
	if (event->kind != EVENT_TICK && event->kind != EVENT_EXIT && event->kind != EVENT_SUM)
		return false;
	if (event->kind == EVENT_TICK &&
	    take_request(rotation->options, &rotation->requests, event->time_ns))
		return true;

	uint64_t bytes = perf_writer_bytes(rotation->file.writer);

	/* A limit that the opening alone fills would otherwise make a file of every event. */
	return (limit.ns && event->time_ns >= rotation->start_ns + limit.ns) ||
	       (limit.bytes && bytes >= limit.bytes && bytes >= 2 * rotation->opening_bytes);
}

static int write_event(void *state, const struct event *event, struct cb_error *err)
{
	struct rotation *rotation = state;

	if (!rotation->start_ns)
		rotation->start_ns = event->time_ns;
	if (event->kind == EVENT_TICK)
		series_reap(&rotation->series);
	TRY(size_watch_check(&rotation->watch, &rotation->file, rotation->options, event, err));
	TRY(sink_write(&rotation->sink, event, err));
	return is_due(rotation, event) ? rotate(rotation, event->time_ns, err) : 0;
}

static int close_rotation(void *state, struct cb_error *err)
{
	struct rotation *rotation = state;
	int rc = rotation->file.writer ? end_file(rotation, err) : 0;
	uint64_t count = rotation->series.file_count;

	series_await_hooks(&rotation->series);
	if (count)
		rotation->options->say(
			"wrote %s to %s file%s, ending with %s",
			format_size(rotation->watch.earlier_bytes).text, format_count(count).text,
			count == 1 ? "" : "s",
			rotation->series.kept.items[rotation->series.kept.count - 1]);
	return rc;
}

static void deinit(void *state)
{
	struct rotation *rotation = state;

	recording_file_deinit(&rotation->file);
	start_clamp_deinit(&rotation->clamp);
	series_deinit(&rotation->series);
}

const struct output_kind rotating_output = { sizeof(struct rotation), open_rotation, write_event,
					     close_rotation, deinit };

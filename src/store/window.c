#include "store/window.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/numbers.h"
#include "formats/perf/reader.h"

/* So many segments make up the extent, and a window is up to one of them longer than that. */
#define SEGMENTS_PER_WINDOW 8
#define DEFAULT_MEMORY_BYTES (64 * MIB)

static int start_segment(struct window *window, struct cb_error *err)
{
	window->current = (struct segment){ .fd = memfd_create("callboard-window", MFD_CLOEXEC),
					    .start_ns = window->now_ns };
	if (window->current.fd < 0)
		return error_errno(err, "--last: make a file in memory");

	int rc = perf_writer_create(window->current.fd, &window->format, &window->writer, err);

	if (rc < 0) {
		close(window->current.fd);
		return error_wrap(err, rc, "--last");
	}
	window->sink = perf_writer_sink(window->writer);
	return 0;
}

int window_init(struct window *window, const struct output_options *options,
		const struct stream_info *info, struct cb_error *err)
{
	/* A size is that of the file to be, so the segments are then written as the file will be.
	 */
	window->format = (struct perf_writer_options){ .info = info,
						       .pipe_mode = true,
						       .compress = options->compress ||
								   !options->last.bytes };
	window->resolver = options->resolver;
	window->extent = options->last;
	if (!window->extent.bytes)
		window->extent.bytes = DEFAULT_MEMORY_BYTES;
	return start_segment(window, err);
}

void segments_deinit(struct segments *segments)
{
	while (segments->count)
		close(segments->items[--segments->count].fd);
}

void window_deinit(struct window *window)
{
	if (window->writer)
		close(window->current.fd);
	perf_writer_destroy(window->writer);
	segments_deinit(&window->past);
}

static void drop_old_segments(struct window *window)
{
	struct segments *past = &window->past;
	uint64_t bytes = 0;

	for (size_t i = 0; i < past->count; i++)
		bytes += past->items[i].bytes;
	while (past->count > 1) {
		bool is_old = window->extent.ns &&
			      past->items[1].start_ns + window->extent.ns <= past->end_ns;

		if (!is_old && bytes <= window->extent.bytes && past->count < MAX_SEGMENTS)
			return;
		window->was_cut_short = !is_old && window->extent.ns;
		bytes -= past->items[0].bytes;
		close(past->items[0].fd);
		memmove(past->items, past->items + 1, --past->count * sizeof(*past->items));
	}
}

static bool is_counted_in_prelude(const struct event *event)
{
	return event->kind != EVENT_TICK && event->kind != EVENT_NAME;
}

static int write_prelude(void *context, const struct event *event, struct cb_error *err)
{
	struct window *window = context;

	window->current.prelude_events += is_counted_in_prelude(event);
	return sink_write(&window->sink, event, err);
}

static int cut(struct window *window, struct cb_error *err)
{
	const struct event end = { .kind = EVENT_TICK, .time_ns = window->now_ns };

	TRY(sink_write(&window->sink, &end, err));
	TRY(perf_writer_finish(window->writer, err));
	window->current.bytes = perf_writer_bytes(window->writer);
	perf_writer_destroy(move(window->writer));
	window->past.items[window->past.count++] = window->current;
	window->past.end_ns = window->now_ns;
	drop_old_segments(window);

	TRY(start_segment(window, err));
	window->current.has_prelude = true;
	TRY(resolver_start_part(window->resolver, window->now_ns,
				(struct sink){ write_prelude, window }, err));
	TRY(sink_write(&window->sink, &end, err));
	window->prelude_bytes = perf_writer_written_bytes(window->writer);
	return 0;
}

static bool is_due(const struct window *window)
{
	uint64_t age_ns = window->now_ns - window->current.start_ns;
	uint64_t bytes = window->format.compress ? perf_writer_written_bytes(window->writer)
						 : perf_writer_bytes(window->writer);

	return (window->extent.ns && age_ns > window->extent.ns / SEGMENTS_PER_WINDOW) ||
	       (bytes >= window->extent.bytes / SEGMENTS_PER_WINDOW &&
		bytes >= 2 * window->prelude_bytes);
}

int window_write(struct window *window, const struct event *event, struct cb_error *err)
{
	window->now_ns = max_u64(window->now_ns, event->time_ns);
	if (!window->current.start_ns)
		window->current.start_ns = window->now_ns;
	TRY(sink_write(&window->sink, event, err));
	if (!is_thread_event(event) && event->kind != EVENT_TICK)
		return 0;
	return is_due(window) ? cut(window, err) : 0;
}

int window_take(struct window *window, struct segments *out, struct cb_error *err)
{
	/* After a failure there is no current segment, but the past ones are whole. */
	if (window->writer)
		TRY(cut(window, err));
	out->end_ns = window->past.end_ns;
	for (out->count = 0; out->count < window->past.count; out->count++) {
		struct segment *copy = &out->items[out->count];

		*copy = window->past.items[out->count];
		copy->fd = fcntl(copy->fd, F_DUPFD_CLOEXEC, 0);
		if (copy->fd < 0)
			return error_errno(err, "--last");
	}
	return 0;
}

/* Only the first segment's prelude is news. */
struct joiner {
	struct start_clamp clamp;
	uint64_t events_to_skip;
};

static int join_event(void *context, const struct event *event, struct cb_error *err)
{
	struct joiner *joiner = context;

	if (!joiner->events_to_skip || !is_counted_in_prelude(event))
		return start_clamp_write(&joiner->clamp, event, err);
	joiner->events_to_skip--;
	return 0;
}

static int join_segment(struct joiner *joiner, const struct segment *segment, struct cb_error *err)
{
	scoped(input) struct input input = {};
	scoped(perf_reader) struct perf_reader *reader = NULL;

	TRY(input_open_fd(&input, fcntl(segment->fd, F_DUPFD_CLOEXEC, 0), err));
	TRY(perf_reader_create(&input, &reader, err));
	TRY(perf_reader_run(reader, &(struct sink){ join_event, joiner }, err));
	if (perf_reader_warning(reader))
		return error_set(err, -EBADMSG, "--last: %s", perf_reader_warning(reader));
	return 0;
}

int segments_save(const struct segments *segments, struct recording_file *file,
		  const struct output_options *options, struct stream_info info,
		  struct cb_error *err)
{
	const struct segment *first = &segments->items[0];
	const struct event start = { .kind = EVENT_TICK, .time_ns = first->start_ns };
	struct joiner joiner = { .clamp = { .next = { recording_file_write, file },
					    .start_ns =
						    first->has_prelude ? first->start_ns : 0 } };
	struct cb_error later;

	info.saw_start &= !first->has_prelude;
	TRY(recording_file_start(file, options, &info, err));

	int rc = recording_file_write(file, &start, err);

	for (size_t i = 0; i < segments->count && rc == 0; i++) {
		joiner.events_to_skip = i ? segments->items[i].prelude_events : 0;
		rc = join_segment(&joiner, &segments->items[i], err);
	}
	start_clamp_deinit(&joiner.clamp);

	int finish_rc = recording_file_finish(file, rc < 0 ? &later : err);

	return rc < 0 ? rc : finish_rc;
}

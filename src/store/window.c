#include "store/window.h"

#include "base/numbers.h"
#include "store/start_clamp.h"

/* So many segments make up the extent, and a window is up to one of them longer than that. */
#define SEGMENTS_PER_WINDOW 8
#define DEFAULT_MEMORY_BYTES (64 * MIB)

static inline uint64_t size_of(const struct window *window, const struct segment *segment)
{
	return window->counts_file_bytes ? segment->file_bytes : segment_bytes(segment);
}

static int start_segment(struct window *window, struct cb_error *err)
{
	struct segments *segments = &window->segments;
	struct segment *segment = packer_start(window->packer);

	if (!segment)
		return error_no_memory(err);
	segment->start_ns = segments->end_ns;
	window->last = segments->items[segments->count++] = segment;
	return 0;
}

int window_init(struct window *window, const struct output_options *options,
		const struct stream_info *info, struct cb_error *err)
{
	window->resolver = options->resolver;
	window->extent = options->last;
	window->counts_file_bytes = options->last.bytes && !options->compress;
	if (!window->extent.bytes)
		window->extent.bytes = DEFAULT_MEMORY_BYTES;
	window->packer = packer_create(info->abi);
	return window->packer ? start_segment(window, err) : error_no_memory(err);
}

void segments_deinit(struct segments *segments)
{
	while (segments->count)
		segment_release(segments->items[--segments->count]);
}

void window_deinit(struct window *window)
{
	segments_deinit(&window->segments);
	free(window->packer);
}

/* The last two are kept for any size, since the last may hold nothing but its opening. */
static void drop_old_segments(struct window *window)
{
	struct segments *segments = &window->segments;
	uint64_t bytes = 0;

	for (size_t i = 0; i < segments->count; i++)
		bytes += size_of(window, segments->items[i]);
	while (segments->count > 1) {
		uint64_t end_ns = segments->items[1]->start_ns;
		bool is_old = window->extent.ns && segments->end_ns - end_ns >= window->extent.ns;

		if (!is_old && segments->count < MAX_SEGMENTS &&
		    (bytes <= window->extent.bytes || segments->count == 2))
			return;
		bytes -= size_of(window, segments->items[0]);
		segment_release(segments->items[0]);
		memmove(segments->items, segments->items + 1, --segments->count * sizeof(void *));
	}
}

static int add(struct window *window, const struct event *event, struct cb_error *err)
{
	return event->kind == EVENT_TICK || packer_add(window->packer, event)
		       ? 0
		       : error_no_memory(err);
}

/* Names are needed wherever they stand, and ticks are not kept. */
static bool is_repeated_by_opening(const struct event *event)
{
	return event->kind != EVENT_TICK && event->kind != EVENT_NAME;
}

static int add_opening(void *context, const struct event *event, struct cb_error *err)
{
	struct window *window = context;

	window->last->opening_events += is_repeated_by_opening(event);
	return add(window, event, err);
}

/* A size that the opening alone fills would otherwise make a segment of every event. */
static void plan_cut(struct window *window)
{
	window->cut_ns = window->extent.ns
				 ? window->last->start_ns + window->extent.ns / SEGMENTS_PER_WINDOW
				 : UINT64_MAX;
	window->cut_bytes = max_u64(window->extent.bytes / SEGMENTS_PER_WINDOW,
				    2 * size_of(window, window->last));
}

static int cut(struct window *window, struct cb_error *err)
{
	TRY(start_segment(window, err));
	drop_old_segments(window);
	window->last->has_opening = true;
	TRY(resolver_start_part(window->resolver, window->last->start_ns,
				(struct sink){ add_opening, window }, err));
	plan_cut(window);
	return 0;
}

int window_write(struct window *window, const struct event *event, struct cb_error *err)
{
	window->segments.end_ns = max_u64(window->segments.end_ns, event->time_ns);
	if (!window->cut_bytes) {
		window->last->start_ns = event->time_ns;
		plan_cut(window);
	}
	TRY(add(window, event, err));
	if (event->time_ns < window->cut_ns && size_of(window, window->last) < window->cut_bytes)
		return 0;
	return is_thread_event(event) || event->kind == EVENT_TICK ? cut(window, err) : 0;
}

int window_take(struct window *window, uint64_t since_ns, struct segments *out,
		struct cb_error *err)
{
	const struct segments *all = &window->segments;

	drop_old_segments(window);
	*out = (struct segments){
		.end_ns = all->end_ns,
		.is_cut_short = all->items[0]->has_opening &&
				all->end_ns - all->items[0]->start_ns < window->extent.ns,
	};
	for (size_t i = 0; i + 1 < all->count; i++) {
		if (all->items[i + 1]->start_ns <= since_ns)
			continue;
		all->items[i]->references++;
		out->items[out->count++] = all->items[i];
	}
	if (!(out->items[out->count] = segment_copy(window->last)))
		return error_no_memory(err);
	out->count++;
	return 0;
}

/* Each segment opens by repeating the live tasks and mappings. A file needs those of the first. */
struct joiner {
	struct start_clamp clamp;
	uint64_t events_to_skip;
};

static int join_event(void *context, const struct event *event, struct cb_error *err)
{
	struct joiner *joiner = context;

	if (!joiner->events_to_skip || !is_repeated_by_opening(event))
		return start_clamp_write(&joiner->clamp, event, err);
	joiner->events_to_skip--;
	return 0;
}

static int write_tick(struct recording_file *file, uint64_t time_ns, struct cb_error *err)
{
	return recording_file_write(file, &(struct event){ .kind = EVENT_TICK, .time_ns = time_ns },
				    err);
}

int segments_save(const struct segments *segments, struct recording_file *file,
		  const struct output_options *options, struct stream_info info,
		  struct cb_error *err)
{
	const struct segment *first = segments->items[0];
	struct joiner joiner = { .clamp = { .next = { recording_file_write, file },
					    .start_ns =
						    first->has_opening ? first->start_ns : 0 } };
	struct cb_error later;

	info.saw_start &= !first->has_opening;
	TRY(recording_file_start(file, options, &info, err));

	int rc = write_tick(file, first->start_ns, err);

	for (size_t i = 0; i < segments->count && rc == 0; i++) {
		joiner.events_to_skip = i ? segments->items[i]->opening_events : 0;
		rc = segment_unpack(segments->items[i], &info,
				    &(struct sink){ join_event, &joiner }, err);
	}
	start_clamp_deinit(&joiner.clamp);
	if (rc == 0)
		rc = write_tick(file, segments->end_ns, err);

	int finish_rc = recording_file_finish(file, rc < 0 ? &later : err);

	return rc < 0 ? rc : finish_rc;
}

/*
 * The recent past of a stream, in bounded memory. It is a queue of segments, each a recording in
 * an anonymous file that stands alone, so that the oldest can be dropped without a look at it.
 */
#pragma once

#include "store/kind.h"
#include "store/start_clamp.h"

#define MAX_SEGMENTS 64

struct segment {
	int fd;
	uint64_t start_ns;
	uint64_t bytes;
	bool has_prelude;
	uint64_t prelude_events; /* but for ticks and names */
};

/* Finished segments, oldest first. All zeroes is none. */
struct segments {
	struct segment items[MAX_SEGMENTS];
	size_t count;
	uint64_t end_ns;
};

struct window {
	struct perf_writer_options format;
	struct extent extent;
	struct resolver *resolver;
	struct segments past;
	struct segment current;
	struct perf_writer *writer; /* of the current segment, or NULL */
	struct sink sink;
	uint64_t prelude_bytes;
	uint64_t now_ns;
	bool was_cut_short; /* segments that the time asked for were dropped for lack of memory */
};

/* The window starts as zeroes, and window_deinit() follows also a failure. */
int window_init(struct window *window, const struct output_options *options,
		const struct stream_info *info, struct cb_error *err);
void window_deinit(struct window *window);

int window_write(struct window *window, const struct event *event, struct cb_error *err);

/* Gives the caller the window up to now. It shares the memory, and outlasts the window. */
int window_take(struct window *window, struct segments *out, struct cb_error *err);
void segments_deinit(struct segments *segments);

/* Joins segments into one finished recording. Any thread may call it. */
int segments_save(const struct segments *segments, struct recording_file *file,
		  const struct output_options *options, struct stream_info info,
		  struct cb_error *err);

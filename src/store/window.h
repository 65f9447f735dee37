/*
 * The recent past of a stream, in bounded memory. It is a queue of segments. Each begins with the
 * tasks and mappings that were live at its start, so the oldest can be dropped without a look at
 * it.
 */
#pragma once

#include "store/recording_file.h"
#include "store/segment.h"

#define MAX_SEGMENTS 64

/* Oldest first, each with a reference. All zeroes is none. */
struct segments {
	struct segment *items[MAX_SEGMENTS];
	size_t count;
	uint64_t end_ns;
	bool is_cut_short; /* some of the time that was asked for did not fit */
};

struct window {
	struct extent extent;
	bool counts_file_bytes; /* the extent's size is that of the file to be, not of the memory */
	struct resolver *resolver;
	struct packer *packer;
	struct segments segments; /* events are added to the last */
	struct segment *last;
	uint64_t cut_ns; /* a new segment starts at this time, or when the last has this size */
	uint64_t cut_bytes;
};

/* The window starts as zeroes, and window_deinit() follows also a failure. */
int window_init(struct window *window, const struct output_options *options,
		const struct stream_info *info, struct cb_error *err);
void window_deinit(struct window *window);

int window_write(struct window *window, const struct event *event, struct cb_error *err);

/*
 * Gives the caller the window up to now, without the segments that ended by `since_ns`. They share
 * the window's memory, and outlast it. Only the window's thread may call segments_deinit().
 */
int window_take(struct window *window, uint64_t since_ns, struct segments *out,
		struct cb_error *err);
void segments_deinit(struct segments *segments);

/* Joins segments into one finished recording. Any thread may call it. */
int segments_save(const struct segments *segments, struct recording_file *file,
		  const struct output_options *options, struct stream_info info,
		  struct cb_error *err);

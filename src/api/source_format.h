/* A row of the table of formats in source.c. */
#pragma once

#include "base/input.h"
#include "model/event.h"

#define SOURCE_HEAD_BYTES 32

struct source_format {
	/* `head` has the first SOURCE_HEAD_BYTES of the file, or all of a shorter one. */
	bool (*recognises)(const uint8_t *head, size_t size);
	/* Nothing of `input` has been passed. It and `path` outlast the state. */
	int (*open)(struct input *input, const char *path, void **state, struct cb_error *err);
	void (*destroy)(void *state);
	const struct stream_info *(*info)(const void *state);
	/* Frames are named before their first use. A damaged file fills in `warning`. */
	int (*run)(void *state, const struct sink *sink, struct cb_error *warning,
		   struct cb_error *err);
};

extern const struct source_format perf_format, optick_format, xray_format;

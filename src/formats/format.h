/* What a file format implements to be read. Each one is a row of the table in source.c. */
#pragma once

#include "base/input.h"
#include "formats/listing.h"
#include "model/event.h"

#define FORMAT_HEAD_BYTES 32

/* A damaged file is read as far as it goes, and `warning` then says where and why it stopped. */
struct format {
	/* `head` has the first FORMAT_HEAD_BYTES of the file, or all of a shorter one. */
	bool (*recognises)(const void *head, size_t size);
	/* `input` is at its start. It and `path` outlast the state. */
	int (*open)(struct input *input, const char *path, void **state, struct cb_error *err);
	void (*destroy)(void *state);
	const struct stream_info *(*info)(const void *state);
	/* Sends every event in time order, and names each frame before its first use. */
	int (*run)(void *state, const struct sink *sink, struct cb_error *warning,
		   struct cb_error *err);
	/* Lists the file's own fields, for `callboard dump`. It is used instead of `open`. */
	int (*dump)(struct input *input, const struct dump_options *options, FILE *out,
		    struct cb_error *warning, struct cb_error *err);
};

extern const struct format perf_format, optick_format, brofiler_format, xray_format;

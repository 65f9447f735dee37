/* What each kind of output implements: one file, a rotating series, or a flight recorder. */
#pragma once

#include "store/options.h"

struct output_kind {
	size_t state_bytes; /* the state starts as zeroes; `deinit` follows also a failed `open` */
	/* `options` and `info` outlast the state. */
	int (*open)(void *state, const struct output_options *options,
		    const struct stream_info *info, struct cb_error *err);
	int (*write)(void *state, const struct event *event, struct cb_error *err);
	int (*close)(void *state, struct cb_error *err);
	void (*deinit)(void *state);
};

extern const struct output_kind rotating_output;
extern const struct output_kind flight_output;

/*
 * A stage for a file that opens at `start_ns`, in the middle of a stream. What was under way then
 * is dated from then, as if we had just attached, so that the times of successive files add up.
 */
#pragma once

#include "base/map.h"
#include "model/event.h"

struct start_clamp {
	struct sink next;
	uint64_t start_ns;
	struct map threads; /* those that are still in such a call */
};

int start_clamp_write(void *context, const struct event *event, struct cb_error *err);
void start_clamp_deinit(struct start_clamp *clamp);

/* Cuts a stream into parts that each stand alone. */
#pragma once

#include "store/names.h"

/* What is going on at this point of the stream. All zeroes is the start. */
struct parts {
	struct processes processes;
	struct part_names names;
	struct map threads; /* struct carried_thread by tid */
	struct map labels;  /* struct carried_label by pid */
};

void parts_deinit(struct parts *parts);

/* Follows an event and sends it to the current part, after the names that it needs there. */
int parts_write(struct parts *parts, const struct event *event, const struct sink *sink,
		struct cb_error *err);

/*
 * Starts the next part at `time_ns`. Its prelude goes to the sink: a tick, and the live threads,
 * mappings, labels, open calls and waits.
 */
int parts_start_next(struct parts *parts, uint64_t time_ns, const struct sink *sink,
		     struct cb_error *err);

/* The call that a thread is in, or NULL. It lasts until the next event. */
const struct enter_event *parts_open_call(const struct parts *parts, uint32_t tid);

/*
 * A stage for a recording that starts with a prelude at `start_ns`. What was under way then is
 * dated from then, as if we had just attached, so that the times of successive files add up.
 */
struct clipper {
	struct sink next;
	uint64_t start_ns;
	struct map clipped; /* the threads that are still in such a call */
};

int clipper_write(void *clipper, const struct event *event, struct cb_error *err);
void clipper_deinit(struct clipper *clipper);

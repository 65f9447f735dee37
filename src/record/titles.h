/*
 * A process sets its title by writing over its arguments, of which the kernel says nothing. So
 * they are read again as it gets older, each time after twice as long.
 */
#pragma once

#include <stddef.h>

#include "model/event.h"

struct title_watch {
	uint64_t hash; /* of what its arguments last were */
	uint64_t since_ns;
	uint64_t due_ns;
};

/* For a process whose arguments, as in struct process_event, are known at `time_ns`. */
struct title_watch title_watch_start(const char *argv, size_t argv_bytes, uint64_t time_ns);
struct title_watch title_watch_inherit(const struct title_watch *parent, uint64_t time_ns);

/* Looks now, and plans the next look. Sends an EVENT_PROCESS if there is a new title. */
int title_watch_look(struct title_watch *watch, uint32_t pid, uint64_t time_ns,
		     const struct sink *sink, struct cb_error *err);

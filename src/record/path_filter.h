/* -P while recording: a stage that drops the calls on other files. For one thread. */
#pragma once

#include "base/map.h"
#include "model/event.h"
#include "syscalls/paths.h"

/* Set the first two and zero the rest. */
struct path_filter {
	const struct path_set *paths;
	struct sink next;
	struct map calls; /* the open ones that are kept, or may yet be */
};

struct sink path_filter_sink(struct path_filter *filter);
void cleanup_path_filter(struct path_filter *filter);

/* What the user has asked of an output. */
#pragma once

#include <stdatomic.h>

#include "base/clock.h"
#include "resolve/resolver.h"
#include "store/trigger.h"

/* A length of time, a size, or whichever comes first. 0 is no limit. */
struct extent {
	uint64_t ns;
	uint64_t bytes;
};

static inline bool extent_is_set(struct extent extent)
{
	return extent.ns || extent.bytes;
}

/* Everything that it points to must outlast the output. docs/production.md has the meanings. */
struct output_options {
	const char *path; /* "-" is `stream_fd` */
	int stream_fd;
	bool compress;
	char *const *command_line; /* the recorder's own argv, ending in NULL */

	uint64_t max_bytes;
	struct extent rotate;
	struct extent last;	   /* not with the two above */
	struct resolver *resolver; /* for those two: the one that sends the events, with parts */
	struct triggers triggers;
	/* These four are for the dated files of `rotate` and `last`. */
	uint32_t keep; /* 0 keeps all */
	const char *on_rotate;
	int usual_niceness;	    /* the recorder's own, before it put itself ahead */
	const atomic_int *requests; /* each increase asks for a file now; or NULL */
	/* For `last`: no file is touched until a request, and none is written at the end. */
	bool only_on_request;

	/* Unless NULL: a signal or the end of the duration has asked for the run to end. */
	bool (*is_ending)(void);
	/* Tells the user something that is no failure of the run. It is called from the sink. */
	PRINTF_LIKE(1) void (*say)(const char *format, ...);
};

/* All zeroes to begin with. */
struct request_watch {
	int seen;
	uint64_t due_ns; /* when the one that waits was noticed, or 0 */
};

/*
 * Whether a request is to be served now that the stream has come to `time_ns`. The stream lags,
 * and the file must have all that went before the request. Those that come meanwhile are the next.
 */
static inline bool take_request(const struct output_options *options, struct request_watch *watch,
				uint64_t time_ns)
{
	int count = options->requests ? *options->requests : 0;

	if (!watch->due_ns && count != watch->seen)
		*watch = (struct request_watch){ count, monotonic_ns() };
	if (!watch->due_ns || time_ns < watch->due_ns)
		return false;
	watch->due_ns = 0;
	return true;
}

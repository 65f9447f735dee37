/* The conditions on which a flight recorder writes a file: --trigger. */
#pragma once

#include "base/numbers.h"
#include "resolve/resolver.h"
#include "syscalls/filter.h"

#define MAX_TRIGGERS 16
#define DEFAULT_TRIGGER_INTERVAL_NS (10 * NS_PER_S)

struct trigger {
	enum {
		TRIGGER_SLOW,
		TRIGGER_ERRNO,
		TRIGGER_KILLED,
	} kind;
	struct syscall_filter calls;
	uint64_t slower_than_ns;
	int number; /* of the errno or the signal; 0 for any */
};

/* All zeroes is none. */
struct triggers {
	struct trigger items[MAX_TRIGGERS];
	size_t count;
	uint64_t interval_ns; /* after a trigger has fired, it rests for this long */
	bool deaths_rest_too;
};

/* "[CALLS:]slower-than=TIME", "[CALLS:]errno=NAME", "[CALLS:]failed" or "killed[=SIGNAL]". */
int triggers_add(struct triggers *triggers, const char *text, struct cb_error *err);

/* Refuses those that this kind of stream could never, or not truly, set off. */
int triggers_check(const struct triggers *triggers, const struct stream_info *info,
		   struct cb_error *err);

/* Why a file is due. All zeroes is no reason. */
struct reasons {
	uint64_t count;
	uint64_t deaths;
	size_t listed_bytes; /* of the text, which may go on to say how many more there are */
	char text[512];
};

PRINTF_LIKE(2) void reasons_add(struct reasons *reasons, const char *format, ...);

/* Tests a stream against the triggers. All zeroes, but for the first field, is the start. */
struct trigger_watch {
	const struct triggers *triggers;
	struct reasons reasons; /* of those that have fired; the user takes and clears them */
	uint64_t ignored;	/* matches of a trigger that was resting */
	uint64_t rests_until_ns[MAX_TRIGGERS];
	uint64_t open_calls_seen_ns;
};

/* For an exit, a sampled switch or a process's status. */
void trigger_watch_event(struct trigger_watch *watch, const struct event *event);

/* At each tick: looks for calls that have become too slow and have not returned. */
void trigger_watch_open_calls(struct trigger_watch *watch, const struct resolver *resolver,
			      uint64_t time_ns);

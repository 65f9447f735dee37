/* The conditions on which a flight recorder writes a file: --trigger. */
#pragma once

#include "model/event.h"
#include "syscalls/filter.h"

#define MAX_TRIGGERS 16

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
};

/* "[CALLS:]slower-than=TIME", "[CALLS:]errno=NAME", "[CALLS:]failed" or "killed[=SIGNAL]". */
int triggers_add(struct triggers *triggers, const char *text, struct cb_error *err);

struct trigger_reason {
	char text[128];
};

/* For an exit, `call` is its entry, or NULL if that is unknown. */
bool triggers_match(const struct triggers *triggers, const struct event *event,
		    const struct enter_event *call, struct trigger_reason *reason);

/* What the samples of each of another tool's events mean to us. */
#pragma once

#include "formats/perf/container/event_types.h"

struct role {
	enum event_kind kind; /* EVENT_ENTER, EVENT_EXIT, EVENT_SWITCH_OUT or EVENT_SAMPLE */
	const struct tep_format_field *number; /* of the syscall */
	/* The result, prev_state, or the first argument. That of raw_syscalls holds all six. */
	const struct tep_format_field *value;
};

/* All zeroes is empty. */
struct roles {
	struct event_types types;
	VEC(struct role) by_attr;
	bool has_raw_syscalls;
	bool has_switch_records;
};

void roles_deinit(struct roles *roles);

/* Catches up with the metadata. */
int roles_update(struct roles *roles, struct perf_metadata *metadata, struct cb_error *err);

/* Sets an event's kind and the fields of that kind. */
void role_decode(const struct role *role, enum abi abi, const struct perf_record *record,
		 const struct perf_sample *sample, struct event *out);

/* What the parts of the namer share. */
#pragma once

#include "binary/location.h"
#include "model/processes.h"

/* A frame that needs a name, and the event that has it. */
struct wanted_frame {
	const struct event *event;
	const struct mapping *mapping;
	uint64_t offset;
	bool is_exact;
};

/* The offset of a byte of the instruction: a return address lies just after its call. */
static inline uint64_t instruction_offset(uint64_t offset, bool is_exact)
{
	return is_exact ? offset : offset - 1;
}

/* Sends an EVENT_NAME with the time and the thread of `cause`. */
static inline int send_name(const struct sink *next, const struct event *cause,
			    struct name_event name, struct cb_error *err)
{
	struct event event = { .kind = EVENT_NAME,
			       .cpu = cause->cpu,
			       .pid = cause->pid,
			       .tid = cause->tid,
			       .time_ns = cause->time_ns,
			       .name = name };

	return sink_write(next, &event, err);
}

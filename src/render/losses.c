#include "render/losses.h"

#define LESS_TRAFFIC "a larger --buffer-size, fewer calls with -e, --summary, or -z for a slow disk"

static const struct loss_text losses[LOSS_KINDS] = {
	[LOST_CALLS] = { "calls are missing from the counts", LESS_TRAFFIC },
	[LOST_EXITS] = { "calls lack their result and duration", LESS_TRAFFIC },
	[LOST_SAMPLES] = { "timer samples are missing", "a larger --buffer-size or a lower -F" },
	[LOST_SWITCHES] = { "context switches are missing, so some time is unknown", LESS_TRAFFIC },
	[LOST_STACKS] = { "stacks were cut short", LESS_TRAFFIC },
	[LOST_TASK_EVENTS] = { "mappings, forks or exits are missing, so names may be too",
			       "a larger --buffer-size" },
	[LOST_THREADS] = { "threads were not traced, for lack of kernel memory" },
	[LOST_SKIPPED_HOOKS] = { "events of this host were skipped by the kernel; they may have "
				 "been outside the scope" },
	[LOST_BINARIES] = { "binaries were gone before they could be read: their frames are "
			    "offsets" },
	[LOST_RECORDS] = { "records were dropped by the tool that recorded this" },
	[LOST_OPERATIONS] = { "submissions or completions of io_uring and aio are missing",
			      "a larger --buffer-size" },
};

const struct loss_text *loss_text(enum loss_kind kind)
{
	return &losses[kind];
}

const char *loss_name(enum loss_kind kind)
{
	static const char *const names[LOSS_KINDS] = {
		[LOST_CALLS] = "syscalls",	  [LOST_EXITS] = "exits",
		[LOST_SAMPLES] = "samples",	  [LOST_SWITCHES] = "switches",
		[LOST_STACKS] = "stacks",	  [LOST_TASK_EVENTS] = "task_events",
		[LOST_THREADS] = "threads",	  [LOST_SKIPPED_HOOKS] = "skipped_hooks",
		[LOST_BINARIES] = "binaries",	  [LOST_RECORDS] = "records",
		[LOST_OPERATIONS] = "operations",
	};

	return names[kind];
}

uint64_t losses_in_scope(const uint64_t lost[LOSS_KINDS])
{
	uint64_t count = 0;

	for (int kind = 0; kind < LOSS_KINDS; kind++)
		if (kind != LOST_SKIPPED_HOOKS && kind != LOST_BINARIES)
			count += lost[kind];
	return count;
}

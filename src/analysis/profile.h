/* The one sum of calls and time, by who, where and what, behind every report, page and export. */
#pragma once

#include "analysis/latency.h"
#include "analysis/reason.h"

/* The target of calls on files for which there was no room. */
extern const char OTHER_TARGETS[];

/* What keeps two rows apart. */
struct profile_key {
	const struct traced_thread *thread; /* NULL unless `by_thread` */
	const char *comm;		    /* the thread's name at that time */
	const char *container;
	const struct stack *stack; /* outside calls it may have kernel frames */
	const char *target;	   /* see call_target() */
	struct syscall_id syscall;
	uint16_t is_in_call; /* `syscall` applies */
	uint16_t is_idle;    /* it waited for work or for children */
	uint32_t error;	     /* the errno of failed calls */
};

struct tally {
	uint64_t ns[THREAD_STATES];
	uint64_t calls; /* syscalls; outside one, runs of an instrumented function */
	uint64_t errors;
	uint64_t unfinished;
	uint64_t bytes_read;
	uint64_t bytes_written;
	uint64_t samples;
	uint64_t sample_periods;
	uint64_t sampled_in_call_ns; /* the part of STATE_IN_CALL that samples saw on a CPU */
	struct latency latency;	     /* an open call counts with its time so far */
};

struct profile_row {
	struct profile_key key;
	struct tally tally;
};

enum weight {
	WEIGHT_WALL,
	WEIGHT_CPU,	/* user and kernel */
	WEIGHT_BLOCKED, /* inside calls and outside; not the wait for a CPU */
	WEIGHT_CALLS,
	WEIGHT_IDLE, /* waiting for work or for other processes */
	WEIGHT_BUSY, /* the rest of the wall time */
	WEIGHTS
};

/* Nanoseconds, or calls. */
uint64_t row_weight(const struct profile_row *row, enum weight weight);
/* The same for the weights up to WEIGHT_CALLS. */
uint64_t tally_weight(const struct tally *tally, enum weight weight);

/* False when out of memory. `into` starts as all zeroes; free its latency afterwards. */
bool tally_merge(struct tally *into, const struct tally *from);

/*
 * Zero it and set the options. Its rows point into the correlator. Visit them with
 * `intern_for_each(struct profile_row, row, &profile.rows)`.
 */
struct profile {
	bool by_thread;		      /* needs the correlator's `keeps_tasks` */
	struct profile_row *last_row; /* for later consumers: it took what is being delivered */
	struct explainer explainer;   /* optional */
	struct intern rows;

	bool has_switches;
	bool has_other_targets;
	struct intern targets;
	struct candidate {
		uint32_t hash;
		uint32_t votes;
	} candidates[256];	      /* for a place among the targets, once those are many */
	struct profile_row *call_row; /* of the call whose charges are arriving */
};

struct consumer profile_consumer(struct profile *profile, const struct stream_info *info);
/* After the stream: settles what only the whole recording tells. False when out of memory. */
bool profile_finish(struct profile *profile);
void profile_deinit(struct profile *profile);

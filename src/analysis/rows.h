/* Sums of calls and time, kept apart by who, where, what and why. */
#pragma once

#include "analysis/latency.h"
#include "analysis/reason.h"

struct origin;
struct process_work;
struct profile_row;

/* Whether anybody was waiting for a wait to end. */
enum purpose {
	PURPOSE_CAUSE, /* also all time on a CPU */
	PURPOSE_IDLE,  /* it waited for work, or for other work that the recording shows */
	PURPOSE_UNKNOWN,
};

/* All zeroes is code that ran. */
struct row_reason {
	const char *on;			    /* the peer, lock or faulting file, or NULL */
	const char *by_name;		    /* the holder or waker, or NULL */
	const struct stack *by_stack;	    /* or NULL */
	const struct profile_row *exchange; /* of a wait for a peer: the row of what was sent */
	const struct origin *origin;	    /* see analysis/origins.h; or NULL */
	uint16_t kind;			    /* enum cause_kind */
	uint16_t purpose;	  /* as it seemed at the time; the row has the last word */
	uint16_t is_for_requests; /* the thread serves requests, or helped with one */
	uint16_t is_main_thread;  /* only set with PURPOSE_UNKNOWN */
};

/* What keeps two rows apart. It has no padding. */
struct profile_key {
	const struct traced_thread *thread; /* NULL unless the profile is `by_thread` */
	const char *comm;		    /* the thread's name at that time */
	const char *container;
	const struct stack *stack; /* outside calls it may have kernel frames */
	const char *target;	   /* see call_target() */
	struct syscall_id syscall;
	uint16_t is_in_call; /* `syscall` applies */
	uint16_t operation;  /* 0, but in the rows of analysis/operations.h */
	uint32_t error;	     /* the errno of failed calls */
	struct row_reason reason;
};

/* For profile_key.operation, and back. */
static inline uint16_t operation_key(struct operation_id id)
{
	return 0x8000 | (id.interface == INTERFACE_AIO) << 8 | id.opcode;
}

static inline struct operation_id operation_of_key(const struct profile_key *key)
{
	return (struct operation_id){ key->operation >> 8 & 1, key->operation & 0xff };
}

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
	struct process_work *process; /* the last that added to it, or NULL */
	uint64_t last_failure_ns;
	uint32_t path_hint; /* for path_shares.c */
	uint32_t by_pid;    /* of the last holder or waker, or 0 */
	uint32_t by_tid;
	uint8_t purpose;     /* enum purpose; final once the report is finished */
	bool may_lack_time;  /* see analysis/parks.c */
	bool is_overruled;   /* by --idle or --busy */
	bool is_search_step; /* it failed to find a file that the thread then found elsewhere */
};

enum weight {
	WEIGHT_WALL,
	WEIGHT_CPU,	/* user and kernel */
	WEIGHT_BLOCKED, /* inside calls and outside; not the wait for a CPU */
	WEIGHT_CALLS,
	WEIGHT_IDLE,	   /* waiting for work or for other processes */
	WEIGHT_BUSY,	   /* the rest of the wall time */
	WEIGHT_OPERATIONS, /* the latency of io_uring's and aio's, which is no wall time */
	WEIGHT_CAUSES,	   /* not of a row: see analysis/causes.h */
	WEIGHTS
};

/* Nanoseconds, or calls. */
uint64_t row_weight(const struct profile_row *row, enum weight weight);
/* The same for the weights up to WEIGHT_CALLS. */
uint64_t tally_weight(const struct tally *tally, enum weight weight);

/* False when out of memory. `into` starts as all zeroes; free its latency afterwards. */
bool tally_merge(struct tally *into, const struct tally *from);

/* The row for a key, made on first use. NULL when out of memory. All zeroes is an empty table. */
struct profile_row *rows_find(struct intern *rows, const struct profile_key *key);
void rows_deinit(struct intern *rows);

/* What the row's time in one state went to. */
enum cause_kind row_cause_kind(const struct profile_row *row, enum thread_state state);

static inline uint64_t row_blocked_ns(const struct profile_row *row)
{
	return tally_weight(&row->tally, WEIGHT_BLOCKED) + row->tally.ns[STATE_IN_CALL];
}

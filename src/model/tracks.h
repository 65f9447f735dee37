/* The correlator's own state, shared by its parts. */
#pragma once

#include "base/numbers.h"
#include "model/correlator.h"

/* Where a thread is, as far as calls go. */
enum place {
	PLACE_OUTSIDE,
	PLACE_CALL,
	PLACE_IMPLIED,
};

/*
 * A call that is known only from the links of samples and switches. It was filtered out or
 * lost, or its entry is still to come and will then take over its time.
 */
struct implied_call {
	bool is_open;
	struct syscall_id syscall;
	uint64_t start_ns;
	const struct stack *stack;
	const struct stack *blocked_at;
	uint64_t cpu_ns;
	uint64_t blocked_ns;
	uint64_t runnable_ns;
	uint64_t throttled_ns;
};

struct wait_track {
	bool is_open;
	struct wait current;
	/* Of the current wait or, since a wakeup can come before the switch out, of the next. */
	struct waker waker;
	uint32_t waker_tid;
	uint32_t waker_index;
	VEC(struct wait) held; /* over, but perhaps part of a fault that is not */
};

/* Every nanosecond before `accounted_ns` is charged, or held here, in the call or in the implied
 * call. */
struct wall_clock {
	bool is_running; /* the stream has the switches that it takes */
	enum {
		CPU_UNSEEN,
		CPU_ON,
		CPU_OFF
	} cpu_state;
	uint64_t accounted_ns;
	uint64_t unclaimed_cpu_ns; /* until a sample or the end of a call claims it */
	uint64_t losses_seen;	   /* see gaps.c */
	uint64_t off_since_ns;
	enum place off_place;
	bool was_preempted;
	const struct stack *off_stack;
	struct span span; /* not yet delivered: the next may extend it */
};

/* The operations that have ended during a thread's current call. */
struct awaited_track {
	uint64_t call_start_ns;
	struct operation last;
	VEC(char) details; /* of `last` */
	bool is_mixed;	   /* they were on several files */
};

struct thread_track {
	union {
		struct thread task;
		struct traced_thread public;
	};
	bool has_ended;
	bool is_newborn; /* forked, and its first syscall event is still to come */
	uint32_t cpu;

	bool has_call;
	bool is_announced;  /* call_start() has been delivered */
	bool has_left_call; /* it was seen elsewhere since, so the exit is late or lost */
	uint64_t last_in_call_ns;
	uint64_t lost_before_call; /* the stream's LOST_RECORDS at its entry */
	struct call call;
	VEC(char) details;
	VEC(struct occurrence) held; /* until the filter can decide on the call */

	struct implied_call implied;
	struct wall_clock clock;
	struct wait_track waits;
	struct awaited_track awaited;
};

#define SENT_SIGNALS 256

struct sent_signal {
	struct signal_sender sender;
	uint32_t receiver_pid;
	int32_t number;
};

#define MAX_CPUS 8192

struct correlator {
	struct stream_info info; /* without its strings */
	struct syscall_filter filter;
	bool has_filter;
	bool filters_results; /* --failed, --slower-than or -P */
	VEC(struct consumer) consumers;
	bool wants_spans;
	bool wants_occurrences;

	struct stream_totals totals;
	bool has_fixed_start;
	VEC(const struct thread_track *) cpu_threads; /* the last seen on each; never followed */
	VEC(uint64_t) cpu_left_ns;		      /* the last switch out on each */
	struct processes processes;
	struct stacks stacks;
	struct intern sources;
	enum sample_clock {
		CLOCK_NONE,
		CLOCK_TIMER,
		CLOCK_CYCLES
	} sample_clock; /* the first kind seen: only its samples stand for CPU time */
	VEC(char) merged_details;
	struct sent_signal sent_signals[SENT_SIGNALS]; /* the latest, by a hash */
};

/* Calls one callback of each consumer, and returns from the caller if one fails. */
#define DELIVER(correlator, callback, item, err)          \
	vec_for_each(consumer_, &(correlator)->consumers) \
		if (consumer_->callback)                  \
	TRY(consumer_->callback(consumer_->context, item, err))

/* calls.c: pairs entries with exits, and applies the filter. */

int calls_enter(struct correlator *c, struct thread_track *thread, const struct event *event,
		struct cb_error *err);
int calls_exit(struct correlator *c, struct thread_track *thread, const struct event *event,
	       struct cb_error *err);
/* Ends the open call, if any, which did not return by `time_ns`. */
int calls_abandon(struct correlator *c, struct thread_track *thread, enum call_ending ending,
		  uint64_t time_ns, struct cb_error *err);
/* Finds the call behind a sample or a switch, links the occurrence to it and delivers that. */
int calls_link(struct correlator *c, struct thread_track *thread, const struct call_link *link,
	       struct occurrence *seen, enum place *place, struct cb_error *err);
/* Whether the filter keeps what happened in a call of which only the name is known. */
bool calls_keep_by_name(const struct correlator *c, struct syscall_id syscall);

/* wall_time.c: splits each thread's life into states, and charges them. */

void wall_start(const struct correlator *c, struct thread_track *thread, bool is_forked);
/* The thread was running, in `place`, just before `time_ns`. */
int wall_run_until(struct correlator *c, struct thread_track *thread, uint64_t time_ns,
		   enum place place, struct cb_error *err);
int wall_call_starts(struct correlator *c, struct thread_track *thread, struct cb_error *err);
/* Claims the ended call's time, and charges it if the call is kept. */
int wall_call_ends(struct correlator *c, struct thread_track *thread, bool is_kept,
		   struct cb_error *err);
int wall_sample(struct correlator *c, struct thread_track *thread, const struct occurrence *sample,
		enum place place, struct cb_error *err);
int wall_switch_out(struct correlator *c, struct thread_track *thread,
		    const struct occurrence *seen, enum place place, struct cb_error *err);
int wall_switch_in(struct correlator *c, struct thread_track *thread, const struct event *event,
		   struct cb_error *err);
/* Nothing changed up to `time_ns`. */
int wall_stay_until(struct correlator *c, struct thread_track *thread, uint64_t time_ns,
		    struct cb_error *err);
/* Nothing is known of the time up to `time_ns`, at which the thread is taken to be running. */
int wall_cross_gap(struct correlator *c, struct thread_track *thread, uint64_t time_ns,
		   struct cb_error *err);
/* Charges all that is held outside the open call. */
int wall_flush(struct correlator *c, struct thread_track *thread, struct cb_error *err);
/* The same for a stretch of a sampled stream, but for what may yet be told of a fault. */
int wall_end_stretch(struct correlator *c, struct thread_track *thread, struct cb_error *err);
/* Charges a wait outside any call, once it has been delivered. */
int wall_charge_wait(struct correlator *c, const struct wait *wait, struct cb_error *err);

/* sampled.c: the stretches that a sampled stream has of a thread. */

/* Before an entry, or before a sample or a switch out with its `link`. */
int sampled_start_stretch(struct correlator *c, struct thread_track *thread,
			  const struct call_link *link, uint64_t start_ns, struct cb_error *err);
int sampled_end_stretch(struct correlator *c, struct thread_track *thread, struct cb_error *err);

/* waits.c: joins switches, wakes and notes into waits. */

void waits_begin(struct thread_track *thread, const struct occurrence *seen, enum place place);
/* Ends the open wait, if any, at the time that the thread's clock has reached. */
int waits_end(struct correlator *c, struct thread_track *thread, bool is_finished,
	      struct cb_error *err);
/* Delivers the waits that were held back in case they were part of a fault. */
int waits_flush(struct correlator *c, struct thread_track *thread, struct cb_error *err);
void waits_wake(struct correlator *c, const struct thread_track *thread,
		const struct wake_event *wake, const struct stack *stack);
int waits_note(struct correlator *c, struct thread_track *thread, const struct wait_note *note,
	       struct cb_error *err);
/* Before anything else is done with a switch in or out. False when out of memory. */
bool waits_switch(struct correlator *c, struct thread_track *thread, const struct event *event);
/* After the fork has started its thread. */
void waits_fork(struct correlator *c, const struct event *event);

/* signals.c */

int signals_take(struct correlator *c, const struct event *event, struct cb_error *err);

/* operations.c */

int operations_take(struct correlator *c, const struct event *event, struct cb_error *err);

/* gaps.c: finds the stretches of a thread's life in which events of it were lost. */

/* Before any other use of a thread's event. */
int gaps_check_event(struct correlator *c, struct thread_track *thread, const struct event *event,
		     struct cb_error *err);
/* Before the end of the thread, or of the stream. */
int gaps_check_end(struct correlator *c, struct thread_track *thread, uint64_t time_ns,
		   struct cb_error *err);

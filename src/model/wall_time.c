/*
 * Time off a CPU is charged by the switches around it. Time on a CPU is first only collected:
 * the end of a call claims what the call took, and a timer sample claims the rest. So it does
 * not matter that an entry comes late, and nothing is ever charged twice.
 */
#include "model/tracks.h"

/* A sample does not stand for more CPU time than this many periods: samples were lost. */
#define MAX_PERIODS_PER_SAMPLE 16

void wall_start(const struct correlator *c, struct thread_track *thread, bool is_forked)
{
	/* Each CPU has an idle task numbered 0, and all reaped tasks are -1. */
	bool is_one_task = thread->public.tid != 0 && thread->public.tid != UINT32_MAX;

	thread->clock = (struct wall_clock){
		.is_running = c->info.has_switches && is_one_task,
		.cpu_state = is_forked ? CPU_OFF : CPU_UNSEEN,
		.accounted_ns = thread->public.start_ns,
		.off_since_ns = thread->public.start_ns,
		.was_preempted = is_forked,
		.off_stack = c->stacks.empty,
	};
}

static int flush_span(struct correlator *c, struct thread_track *thread, struct cb_error *err)
{
	struct span *span = &thread->clock.span;

	if (span->end_ns > span->start_ns)
		DELIVER(c, span, span, err);
	span->start_ns = span->end_ns;
	return 0;
}

static int add_span(struct correlator *c, struct thread_track *thread, enum thread_state state,
		    uint64_t start_ns, uint64_t end_ns, struct cb_error *err)
{
	struct span *span = &thread->clock.span;

	start_ns = max_u64(start_ns, span->end_ns);
	if (end_ns <= start_ns)
		return 0;
	if (!span->thread || span->state != state || span->end_ns != start_ns) {
		TRY(flush_span(c, thread, err));
		*span = (struct span){ &thread->public, state, thread->cpu, start_ns };
	}
	span->end_ns = end_ns;
	return 0;
}

/* Moves the clock on to `time_ns`, and gives the time that passed. */
static int advance(struct correlator *c, struct thread_track *thread, enum thread_state state,
		   uint64_t time_ns, uint64_t *passed_ns, struct cb_error *err)
{
	uint64_t from_ns = thread->clock.accounted_ns;

	*passed_ns = less_or_zero(time_ns, from_ns);
	thread->clock.accounted_ns += *passed_ns;
	return c->wants_spans ? add_span(c, thread, state, from_ns, time_ns, err) : 0;
}

static uint64_t claim_cpu(struct wall_clock *clock, uint64_t most_ns)
{
	uint64_t ns = min_u64(clock->unclaimed_cpu_ns, most_ns);

	clock->unclaimed_cpu_ns -= ns;
	return ns;
}

static int charge(struct correlator *c, struct charge *to, enum thread_state state, uint64_t ns,
		  struct cb_error *err)
{
	to->state = state;
	to->ns = ns;
	if (ns)
		DELIVER(c, charge, to, err);
	return 0;
}

static int charge_runnable(struct correlator *c, struct charge *to, uint64_t ns,
			   uint64_t throttled_ns, struct cb_error *err)
{
	TRY(charge(c, to, STATE_RUNNABLE, less_or_zero(ns, throttled_ns), err));
	to->is_throttled = true;
	return charge(c, to, STATE_RUNNABLE, min_u64(ns, throttled_ns), err);
}

int wall_charge_wait(struct correlator *c, const struct wait *wait, struct cb_error *err)
{
	struct charge to = { wait->thread, wait->stack, .time_ns = wait->woken_ns };

	if (c->has_filter)
		return 0;
	TRY(charge(c, &to, STATE_BLOCKED_OUTSIDE, wait->woken_ns - wait->start_ns, err));
	to.time_ns = wait->end_ns;
	return charge_runnable(c, &to, wait->end_ns - wait->woken_ns, wait->throttled_ns, err);
}

static int charge_outside(struct correlator *c, const struct thread_track *thread,
			  const struct stack *stack, enum thread_state state, uint64_t ns,
			  struct cb_error *err)
{
	struct charge to = { &thread->public, stack, .time_ns = thread->clock.accounted_ns };

	return c->has_filter ? 0 : charge(c, &to, state, ns, err);
}

static int close_implied(struct correlator *c, struct thread_track *thread, struct cb_error *err)
{
	struct implied_call *implied = &thread->implied;

	if (!implied->is_open)
		return 0;
	implied->is_open = false;
	if (thread->clock.off_place == PLACE_IMPLIED) {
		TRY(waits_end(c, thread, false, err));
		thread->clock.off_place = PLACE_OUTSIDE;
	}
	if (!calls_keep_by_name(c, implied->syscall))
		return 0;

	struct charge to = { &thread->public, implied->stack, .time_ns = thread->clock.accounted_ns,
			     .is_in_call = true, .syscall = implied->syscall };

	TRY(charge(c, &to, STATE_KERNEL, implied->cpu_ns, err));
	TRY(charge(c, &to, STATE_BLOCKED_IN_CALL, implied->blocked_ns, err));
	return charge_runnable(c, &to, implied->runnable_ns, implied->throttled_ns, err);
}

static int wait_until(struct correlator *c, struct thread_track *thread, uint64_t time_ns,
		      bool is_blocked, struct cb_error *err)
{
	struct wall_clock *clock = &thread->clock;
	enum thread_state state = STATE_RUNNABLE;
	uint64_t ns;

	if (is_blocked)
		state = clock->off_place == PLACE_OUTSIDE ? STATE_BLOCKED_OUTSIDE
							  : STATE_BLOCKED_IN_CALL;
	TRY(advance(c, thread, state, time_ns, &ns, err));
	if (is_blocked && ns)
		thread->waits.current.woken_ns = clock->accounted_ns;
	/* An open wait is charged when it is delivered. */
	if (clock->off_place == PLACE_OUTSIDE)
		return thread->waits.is_open
			       ? 0
			       : charge_outside(c, thread, clock->off_stack, state, ns, err);
	if (clock->off_place == PLACE_IMPLIED) {
		*(is_blocked ? &thread->implied.blocked_ns : &thread->implied.runnable_ns) += ns;
		return 0;
	}
	*(is_blocked ? &thread->call.blocked_ns : &thread->call.runnable_ns) += ns;
	thread->last_in_call_ns = max_u64(thread->last_in_call_ns, clock->accounted_ns);
	return 0;
}

/* What a thread did before its first sign of life is unknown, so its recorded life starts here. */
static void start_life_at(struct thread_track *thread, uint64_t time_ns)
{
	thread->public.start_ns = time_ns;
	thread->clock.accounted_ns = time_ns;
	thread->clock.off_since_ns = time_ns;
}

/* When we attach, we name every thread and report each one that is blocked in a call. */
static bool knows_unseen_threads(const struct correlator *c)
{
	return c->info.format_version && !c->info.saw_start;
}

int wall_run_until(struct correlator *c, struct thread_track *thread, uint64_t time_ns,
		   enum place place, struct cb_error *err)
{
	struct wall_clock *clock = &thread->clock;
	uint64_t ns;

	if (clock->cpu_state == CPU_UNSEEN) {
		if (!knows_unseen_threads(c) && !thread->has_ended)
			start_life_at(thread, time_ns);
		clock->cpu_state = CPU_ON;
	}
	if (!clock->is_running || time_ns <= clock->accounted_ns)
		return 0;
	if (clock->cpu_state == CPU_OFF) {
		/* Its switch in was lost. */
		clock->cpu_state = CPU_ON;
		TRY(wait_until(c, thread, time_ns, !clock->was_preempted, err));
		return waits_end(c, thread, true, err);
	}
	TRY(advance(c, thread, place == PLACE_OUTSIDE ? STATE_USER : STATE_KERNEL, time_ns, &ns,
		    err));
	clock->unclaimed_cpu_ns += ns;
	return 0;
}

int wall_stay_until(struct correlator *c, struct thread_track *thread, uint64_t time_ns,
		    struct cb_error *err)
{
	struct wall_clock *clock = &thread->clock;
	bool is_in_call = thread->has_call && !thread->has_left_call;

	if (!clock->is_running)
		return 0;
	/* A thread that was never sampled nor switched in did not run. */
	if (clock->cpu_state == CPU_OFF ||
	    (clock->cpu_state == CPU_UNSEEN && knows_unseen_threads(c) && c->info.sample_hz))
		return wait_until(c, thread, time_ns, !clock->was_preempted, err);
	return wall_run_until(c, thread, time_ns, is_in_call ? PLACE_CALL : PLACE_OUTSIDE, err);
}

static void adopt_implied(struct thread_track *thread)
{
	struct implied_call *implied = &thread->implied;

	implied->is_open = false;
	thread->call.blocked_ns = implied->blocked_ns;
	thread->call.runnable_ns = implied->runnable_ns;
	thread->call.throttled_ns = implied->throttled_ns;
	thread->call.blocked_at = implied->blocked_at;
	thread->last_in_call_ns += implied->blocked_ns + implied->runnable_ns;
	thread->clock.unclaimed_cpu_ns += implied->cpu_ns;
	if (thread->clock.off_place == PLACE_IMPLIED)
		thread->clock.off_place = PLACE_CALL;
}

int wall_call_starts(struct correlator *c, struct thread_track *thread, struct cb_error *err)
{
	struct wall_clock *clock = &thread->clock;
	uint64_t start_ns = thread->call.start_ns;

	if (thread->waits.held.count)
		TRY(waits_flush(c, thread, err));
	if (thread->implied.is_open && thread->implied.start_ns == start_ns) {
		adopt_implied(thread);
		return 0;
	}
	if (!(thread->call.flags & ENTER_BEFORE_ATTACH)) {
		TRY(wall_run_until(c, thread, start_ns, PLACE_OUTSIDE, err));
	} else if (clock->cpu_state == CPU_UNSEEN) {
		start_life_at(thread, start_ns);
		clock->cpu_state = CPU_ON;
	} else {
		TRY(wall_stay_until(c, thread, start_ns, err));
	}
	return thread->implied.start_ns < start_ns ? close_implied(c, thread, err) : 0;
}

static uint64_t call_cpu_ns(const struct call *call, uint64_t until_ns)
{
	return less_or_zero(until_ns - call->start_ns, call->blocked_ns + call->runnable_ns);
}

int wall_call_ends(struct correlator *c, struct thread_track *thread, bool is_kept,
		   struct cb_error *err)
{
	const struct call *call = &thread->call;
	uint64_t kernel_ns = claim_cpu(&thread->clock, call_cpu_ns(call, call->end_ns));
	struct charge to = { &thread->public,	       call->stack,
			     .time_ns = call->end_ns,  .is_in_call = true,
			     .syscall = call->syscall, .call = call };

	if (thread->clock.off_place == PLACE_CALL) {
		TRY(waits_end(c, thread, false, err));
		thread->clock.off_place = PLACE_OUTSIDE;
	}
	if (!c->info.has_switches && c->wants_spans)
		TRY(add_span(c, thread, STATE_IN_CALL, call->start_ns, call->end_ns, err));
	if (!is_kept)
		return 0;
	if (!c->info.has_switches)
		return charge(c, &to, STATE_IN_CALL, call_duration_ns(call), err);
	TRY(charge(c, &to, STATE_KERNEL, kernel_ns, err));
	TRY(charge(c, &to, STATE_BLOCKED_IN_CALL, call->blocked_ns, err));
	return charge_runnable(c, &to, call->runnable_ns, call->throttled_ns, err);
}

/* Brings the clock up to a sample or a switch out. */
static int reach(struct correlator *c, struct thread_track *thread, const struct occurrence *seen,
		 enum place place, struct cb_error *err)
{
	struct implied_call *implied = &thread->implied;

	if (place != PLACE_IMPLIED || !thread->clock.is_running)
		return wall_run_until(c, thread, seen->time_ns, place, err);
	if (!implied->is_open || implied->start_ns != seen->call_start_ns) {
		TRY(wall_run_until(c, thread, min_u64(seen->call_start_ns, seen->time_ns),
				   PLACE_OUTSIDE, err));
		TRY(close_implied(c, thread, err));
		*implied = (struct implied_call){ true, seen->syscall, seen->call_start_ns,
						  c->stacks.empty, c->stacks.empty };
	}
	if (!implied->stack->count)
		implied->stack = seen->stack->user;
	return wall_run_until(c, thread, seen->time_ns, place, err);
}

int wall_sample(struct correlator *c, struct thread_track *thread, const struct occurrence *sample,
		enum place place, struct cb_error *err)
{
	struct wall_clock *clock = &thread->clock;

	/* Other events, such as a tracepoint in the scheduler, may fire for a thread that waits. */
	if (!sample->cpu_ns && clock->is_running)
		return 0;
	TRY(reach(c, thread, sample, place, err));
	if (!clock->is_running) {
		if (place != PLACE_OUTSIDE || (thread->has_ended && c->info.has_switches))
			return 0;
		clock->accounted_ns = max_u64(clock->accounted_ns, sample->time_ns);
		return charge_outside(c, thread, sample->stack, STATE_USER, sample->cpu_ns, err);
	}
	if (place == PLACE_CALL)
		return 0;

	uint64_t owed_ns =
		thread->has_call ? call_cpu_ns(&thread->call, thread->last_in_call_ns) : 0;
	uint64_t ns = claim_cpu(clock, min_u64(less_or_zero(clock->unclaimed_cpu_ns, owed_ns),
					       MAX_PERIODS_PER_SAMPLE * sample->cpu_ns));

	if (place == PLACE_IMPLIED) {
		thread->implied.cpu_ns += ns;
		return 0;
	}
	TRY(charge_outside(c, thread, sample->stack, STATE_USER, ns, err));
	if (thread->has_call)
		return 0;
	return charge_outside(c, thread, c->stacks.empty, STATE_USER, claim_cpu(clock, UINT64_MAX),
			      err);
}

int wall_switch_out(struct correlator *c, struct thread_track *thread,
		    const struct occurrence *seen, enum place place, struct cb_error *err)
{
	struct wall_clock *clock = &thread->clock;
	bool was_found_waiting = place == PLACE_CALL && !seen->preempted &&
				 (thread->call.flags & ENTER_BEFORE_ATTACH) &&
				 clock->accounted_ns == thread->call.start_ns;

	if (!clock->is_running)
		return 0;
	if (!was_found_waiting)
		TRY(reach(c, thread, seen, place, err));
	TRY(waits_end(c, thread, false, err));
	waits_begin(thread, seen, place);
	clock->cpu_state = CPU_OFF;
	clock->off_since_ns = max_u64(clock->accounted_ns, seen->time_ns);
	clock->off_place = place;
	clock->was_preempted = seen->preempted;
	clock->off_stack = seen->stack;
	if (!seen->preempted && place == PLACE_CALL)
		thread->call.blocked_at = seen->stack;
	if (!seen->preempted && place == PLACE_IMPLIED)
		thread->implied.blocked_at = seen->stack;
	return 0;
}

int wall_switch_in(struct correlator *c, struct thread_track *thread, const struct event *event,
		   struct cb_error *err)
{
	struct wall_clock *clock = &thread->clock;
	uint64_t away_ns = less_or_zero(event->time_ns, clock->off_since_ns);
	uint64_t blocked_ns = clock->was_preempted ? 0 : away_ns;

	if (!clock->is_running)
		return 0;
	if (clock->cpu_state == CPU_ON) /* Its switch out was lost. */
		return wall_stay_until(c, thread, event->time_ns, err);
	if (clock->cpu_state == CPU_UNSEEN && !knows_unseen_threads(c))
		return wall_run_until(c, thread, event->time_ns, PLACE_OUTSIDE, err);
	if (event->switch_in.blocked_is_known)
		blocked_ns = min_u64(event->switch_in.blocked_ns, away_ns);
	clock->cpu_state = CPU_ON;
	TRY(wait_until(c, thread, clock->off_since_ns + blocked_ns, true, err));
	TRY(wait_until(c, thread, event->time_ns, false, err));
	return waits_end(c, thread, true, err);
}

int wall_end_stretch(struct correlator *c, struct thread_track *thread, struct cb_error *err)
{
	TRY(waits_end(c, thread, false, err));
	thread->clock.unclaimed_cpu_ns = 0;
	return close_implied(c, thread, err);
}

int wall_cross_gap(struct correlator *c, struct thread_track *thread, uint64_t time_ns,
		   struct cb_error *err)
{
	uint64_t ns;

	TRY(waits_end(c, thread, true, err));
	TRY(advance(c, thread, STATE_UNKNOWN, time_ns, &ns, err));
	thread->clock.cpu_state = CPU_ON;
	return charge_outside(c, thread, c->stacks.empty, STATE_UNKNOWN, ns, err);
}

int wall_flush(struct correlator *c, struct thread_track *thread, struct cb_error *err)
{
	TRY(waits_end(c, thread, false, err));
	TRY(waits_flush(c, thread, err));
	TRY(close_implied(c, thread, err));
	TRY(charge_outside(c, thread, c->stacks.empty, STATE_USER,
			   claim_cpu(&thread->clock, UINT64_MAX), err));
	return flush_span(c, thread, err);
}

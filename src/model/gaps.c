/*
 * The kernel counts what it drops, but not whose it was, and the count may come up to a tick after
 * the gap. So a gap mostly shows in a thread's own events: the next one cannot follow the last.
 */
#include "model/tracks.h"
#include "syscalls/syscalls.h"

/* A thread on a CPU is sampled. A longer silence than both of these is a gap. */
#define SILENT_PERIODS 16
#define SILENCE_NS (100 * NS_PER_MS)

static uint64_t losses(const struct correlator *c)
{
	const uint64_t *lost = c->totals.lost;

	return lost[LOST_CALLS] + lost[LOST_EXITS] + lost[LOST_SWITCHES];
}

/* Another tool's recording may lack events by design, and a sampled one does. */
static bool can_tell(const struct correlator *c, const struct thread_track *thread)
{
	return c->info.format_version && !c->info.is_sampled && thread->clock.is_running &&
	       thread->clock.cpu_state != CPU_UNSEEN;
}

static bool was_silent(const struct correlator *c, const struct thread_track *thread,
		       uint64_t time_ns)
{
	return c->info.sample_hz &&
	       less_or_zero(time_ns, thread->clock.accounted_ns) >
		       max_u64(SILENCE_NS, SILENT_PERIODS * NS_PER_S / c->info.sample_hz);
}

static bool lost_switch_out(const struct correlator *c, const struct thread_track *thread,
			    const struct event *event, uint64_t time_ns)
{
	bool has_moved = event->cpu != thread->cpu || c->cpu_threads.items[event->cpu] != thread;

	return event->kind == EVENT_SWITCH_IN || was_silent(c, thread, time_ns) ||
	       (has_moved && losses(c));
}

static bool lost_switch_in(const struct correlator *c, const struct thread_track *thread,
			   const struct event *event, uint64_t time_ns)
{
	const struct wall_clock *clock = &thread->clock;

	/* The kernel's figure is of the last wait, which then began long after the one that we saw.
	 */
	if (event->kind == EVENT_SWITCH_IN)
		return clock->losses_seen != losses(c) &&
		       time_ns > clock->off_since_ns + event->switch_in.blocked_ns + SILENCE_NS;
	/* The exit of the call in which it blocked shows where the time went. */
	return event->kind != EVENT_EXIT && !thread->is_newborn &&
	       time_ns > clock->off_since_ns + (losses(c) ? 0 : SILENCE_NS);
}

int gaps_check_event(struct correlator *c, struct thread_track *thread, const struct event *event,
		     struct cb_error *err)
{
	bool is_entry = event->kind == EVENT_ENTER;
	bool shows_it_running = (is_entry && !(event->enter.flags & ENTER_BEFORE_ATTACH)) ||
				event->kind == EVENT_EXIT || event->kind == EVENT_SAMPLE ||
				event->kind == EVENT_SWITCH_IN || event->kind == EVENT_SWITCH_OUT;
	uint64_t time_ns = is_entry ? event->enter.start_ns : event->time_ns;

	if (!shows_it_running || event->cpu >= MAX_CPUS)
		return 0;
	if (event->cpu >= c->cpu_threads.count && !vec_cover(&c->cpu_threads, event->cpu))
		return error_no_memory(err);

	/* A thread that was blocked when we attached gets a switch out from the task iterator. */
	bool is_found = thread->has_call && thread->call.flags & ENTER_BEFORE_ATTACH &&
			event->kind == EVENT_SWITCH_OUT;
	bool is_gap = can_tell(c, thread) && !is_found &&
		      (thread->clock.cpu_state == CPU_ON ? lost_switch_out : lost_switch_in)(
			      c, thread, event, time_ns);

	c->cpu_threads.items[event->cpu] = thread;
	thread->clock.losses_seen = losses(c);
	return is_gap ? wall_cross_gap(c, thread, time_ns, err) : 0;
}

int gaps_check_end(struct correlator *c, struct thread_track *thread, uint64_t time_ns,
		   struct cb_error *err)
{
	bool may_have_lost = thread->clock.losses_seen != losses(c);

	if (!can_tell(c, thread) || !(may_have_lost || (thread->clock.cpu_state == CPU_ON &&
							was_silent(c, thread, time_ns))))
		return 0;
	/* Its call may well have returned. */
	thread->has_left_call |= thread->has_call && syscall_returns(thread->call.syscall);
	return wall_cross_gap(c, thread, time_ns, err);
}

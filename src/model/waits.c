/* Builds each thread's waits from its switches, and from what other events say about them. */
#include "model/tracks.h"

#define MAX_HELD_WAITS 8
/* The two records of one switch are no further apart. */
#define SWITCH_NS (50 * NS_PER_US)

static struct waker no_waker(const struct correlator *c, enum waker_kind kind)
{
	return (struct waker){ .kind = kind, .stack = c->stacks.empty, .name = "" };
}

static void set_waker(struct thread_track *woken, struct waker waker)
{
	woken->waits.waker = waker;
	if (waker.thread) {
		woken->waits.waker_tid = waker.thread->tid;
		woken->waits.waker_index = waker.thread->index;
	}
}

static void set_call(struct waker *waker, const struct call *call)
{
	waker->stack = call->stack;
	waker->is_in_call = true;
	waker->syscall = call->syscall;
}

/* A thread that is not seen to wake another: it is ending or forking, or its record was lost. */
static struct waker waker_by_tid(const struct correlator *c, uint32_t tid)
{
	const struct thread_track *thread = map_get(&c->processes.by_tid, tid);
	struct waker waker = no_waker(c, thread ? WAKER_THREAD : WAKER_UNKNOWN);

	if (!thread)
		return waker;
	waker.thread = &thread->public;
	waker.has_ended = thread->has_ended;
	if (thread->has_ended && thread->call.thread && thread->call.ending == CALL_THREAD_ENDED)
		set_call(&waker, &thread->call);
	return waker;
}

void waits_wake(struct correlator *c, const struct thread_track *thread,
		const struct wake_event *wake, const struct stack *stack)
{
	struct thread_track *woken = map_get(&c->processes.by_tid, wake->woken_tid);

	if (woken)
		set_waker(woken, (struct waker){ .kind = WAKER_THREAD,
						 .thread = &thread->public,
						 .stack = stack,
						 .is_in_call = wake->is_in_call,
						 .syscall = wake->syscall,
						 .name = "" });
}

bool waits_switch(struct correlator *c, struct thread_track *thread, const struct event *event)
{
	if (event->cpu >= MAX_CPUS || c->info.is_sampled)
		return true;
	if (!vec_cover(&c->cpu_left_ns, event->cpu))
		return false;

	uint64_t *left_ns = &c->cpu_left_ns.items[event->cpu];

	if (event->kind == EVENT_SWITCH_OUT)
		*left_ns = event->time_ns;
	else
		thread->waits.current.follows_recorded = event->time_ns - *left_ns < SWITCH_NS;
	return true;
}

void waits_fork(struct correlator *c, const struct event *event)
{
	struct thread_track *child = map_get(&c->processes.by_tid, event->tid);

	if (!child || !child->is_newborn || !child->clock.is_running)
		return;
	waits_begin(child, &(struct occurrence){ .stack = c->stacks.empty }, PLACE_OUTSIDE);
	child->waits.current.is_first = true;

	const struct thread_track *parent = map_get(&c->processes.by_tid, event->fork.parent_tid);
	struct waker waker = waker_by_tid(c, event->fork.parent_tid);

	if (parent && parent->has_call && !parent->has_left_call)
		set_call(&waker, &parent->call);
	set_waker(child, waker);
}

/* A waker may have been forgotten since, unless the correlator keeps its tasks. */
static void check_waker(const struct correlator *c, struct wait_track *waits)
{
	if (!waits->waker.stack)
		waits->waker = no_waker(c, WAKER_UNKNOWN);
	if (!waits->waker.thread || c->processes.keeps_tasks)
		return;

	const struct thread_track *thread = map_get(&c->processes.by_tid, waits->waker_tid);

	if (!thread || thread->public.index != waits->waker_index)
		waits->waker = no_waker(c, WAKER_UNKNOWN);
}

static int deliver(struct correlator *c, const struct wait *wait, struct cb_error *err)
{
	DELIVER(c, wait, wait, err);
	return wait->is_in_call ? 0 : wall_charge_wait(c, wait, err);
}

int waits_flush(struct correlator *c, struct thread_track *thread, struct cb_error *err)
{
	vec_for_each(wait, &thread->waits.held)
		TRY(deliver(c, wait, err));
	thread->waits.held.count = 0;
	return 0;
}

int waits_note(struct correlator *c, struct thread_track *thread, const struct wait_note *note,
	       struct cb_error *err)
{
	struct wait_track *waits = &thread->waits;
	const char *text = intern_string(&c->stacks.strings, note->text);

	if (!text)
		return error_no_memory(err);
	switch (note->kind) {
	case NOTE_WAKER:
		set_waker(thread, note->waker == WAKER_THREAD ? waker_by_tid(c, note->tid)
							      : no_waker(c, note->waker));
		waits->waker.name = text;
		return 0;
	case NOTE_THROTTLED:
		waits->current.throttled_ns = note->ns;
		return 0;
	case NOTE_LOCK_OWNER:
		waits->current.owner_id = note->tid;
		waits->current.own_id = note->own_id;
		return 0;
	case NOTE_LOCK_NAME:
		waits->current.subject = text;
		return 0;
	case NOTE_MAJOR_FAULT:
		/* One fault may block several times, always at the same instruction. */
		vec_for_each(wait, &waits->held)
			if (wait->stack->user ==
			    waits->held.items[waits->held.count - 1].stack->user) {
				wait->is_major_fault = true;
				wait->subject = text;
			}
		return waits_flush(c, thread, err);
	default:
		return 0;
	}
}

void waits_begin(struct thread_track *thread, const struct occurrence *seen, enum place place)
{
	uint64_t start_ns = thread->clock.accounted_ns;

	thread->waits.is_open = true;
	thread->waits.current = (struct wait){
		.thread = &thread->public,
		.stack = seen->stack,
		.start_ns = start_ns,
		.woken_ns = start_ns,
		.end_ns = start_ns,
		.preempted = seen->preempted,
		.task_state = seen->task_state,
		.is_in_call = seen->is_in_call,
		.syscall = seen->syscall,
		.call = place == PLACE_CALL ? &thread->call : NULL,
		.subject = "",
	};
}

int waits_end(struct correlator *c, struct thread_track *thread, bool is_finished,
	      struct cb_error *err)
{
	struct wait_track *waits = &thread->waits;
	struct wait *wait = &waits->current;

	if (!waits->is_open)
		return 0;
	waits->is_open = false;
	check_waker(c, waits);
	wait->is_finished = is_finished;
	wait->end_ns = max_u64(thread->clock.accounted_ns, wait->woken_ns);
	wait->throttled_ns = min_u64(wait->throttled_ns, wait->end_ns - wait->woken_ns);
	if (thread->clock.off_place == PLACE_CALL)
		thread->call.throttled_ns += wait->throttled_ns;
	if (thread->clock.off_place == PLACE_IMPLIED)
		thread->implied.throttled_ns += wait->throttled_ns;
	wait->waker = is_finished && !wait->preempted ? waits->waker : no_waker(c, WAKER_UNKNOWN);
	waits->waker = no_waker(c, WAKER_UNKNOWN);

	/* Which file a fault was on is known only once it is over. */
	bool may_be_fault = c->info.has_wakers && is_finished && !wait->is_in_call &&
			    wait->task_state == TASK_STATE_UNINTERRUPTIBLE &&
			    (!wait->waker.thread || c->processes.keeps_tasks);

	if (!may_be_fault || waits->held.count == MAX_HELD_WAITS)
		TRY(waits_flush(c, thread, err));
	if (may_be_fault)
		return vec_push(&waits->held, *wait) ? 0 : error_no_memory(err);
	return deliver(c, wait, err);
}

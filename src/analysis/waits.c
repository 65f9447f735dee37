#include "analysis/waits.h"

#include "analysis/call_traits.h"
#include "base/numbers.h"

/* The threads of a process into which the path may have to lead. */
struct process_leads {
	const struct traced_thread *caller; /* the first to call exit_group */
	uint64_t call_ns;
	const struct traced_thread *first_thread;
	const struct traced_thread *last_ended;
	const struct traced_thread *last_worker; /* to end a call, of those that are no ticker */
};

/* The threads of a process die in any order, and the last is seldom the one that decided it. */
static const struct traced_thread *ender_of(const struct wait_analysis *analysis,
					    const struct traced_thread *last)
{
	uint32_t index = last->process->index;

	if (index >= analysis->leads.count)
		return last;

	const struct process_leads *leads = &analysis->leads.items[index];
	const struct traced_thread *first = leads->first_thread;

	if (leads->caller)
		return leads->caller;
	return first && first->end_ns + MAX_DYING_NS >= last->end_ns ? first : last;
}

/*
 * Whether another process ran out of patience and sent a signal, as timeout(1) does. What held
 * things up is then the wait that the signal ended, and not the sender's timer.
 */
static bool was_given_up(struct wait_analysis *analysis, const struct wait *wait)
{
	const struct waker *waker = &wait->waker;

	return waker->thread && waker->thread->process != wait->thread->process &&
	       waker->is_in_call &&
	       lock_call_of(&analysis->locks.finder.calls, waker->syscall) == LOCK_CALL_SIGNAL &&
	       waker->thread->index < analysis->locks.last_waits.count &&
	       (analysis->locks.last_waits.items[waker->thread->index].was_cut_short ||
		polling_sleeps_for_child(&analysis->graph.polling, waker->thread));
}

/* A join that a signal or the recording's end cut short still names the thread that it awaited. */
static const struct traced_thread *unfinished_join(const struct wait_analysis *analysis,
						   const struct wait *wait,
						   const struct last_wait *last)
{
	const struct traced_thread *joined =
		last->owner_id && !last->lock ? map_get(&analysis->by_tid, last->owner_id) : NULL;

	return joined && joined->process == wait->thread->process && wait->waker.kind != WAKER_TIMER
		       ? joined
		       : NULL;
}

static bool is_ticker(const struct wait_analysis *analysis, const struct traced_thread *thread)
{
	return thread->index < analysis->locks.last_waits.count &&
	       analysis->locks.last_waits.items[thread->index].is_tick;
}

/*
 * A runtime's ticker, such as Go's sysmon, wakes threads to share out the work that it finds. That
 * work comes from the thread that was last at work, and not from the ticker's sleep.
 */
static const struct traced_thread *source_of_work(const struct wait_analysis *analysis,
						  const struct wait *wait)
{
	const struct traced_thread *waker = wait->waker.thread;
	uint32_t index = waker->process->index;
	const struct traced_thread *worker =
		index < analysis->leads.count ? analysis->leads.items[index].last_worker : NULL;

	return worker && worker != wait->thread && is_ticker(analysis, waker) ? worker : waker;
}

static int on_thread_start(void *context, const struct traced_thread *thread, struct cb_error *err)
{
	struct wait_analysis *analysis = context;

	return map_put(&analysis->by_tid, thread->tid, (void *)thread) ? 0 : error_no_memory(err);
}

static int on_wait(void *context, const struct wait *wait, struct cb_error *err)
{
	struct wait_analysis *analysis = context;
	const struct last_wait *last = NULL;

	if (!wait->preempted && !wait->is_first &&
	    !(last = locks_take_wait(&analysis->locks, wait)))
		return error_no_memory(err);
	if (!analysis->keeps_graph)
		return 0;

	const struct traced_thread *waker = wait->waker.thread;
	bool is_given_up = was_given_up(analysis, wait);

	if (is_given_up && !waker->process->index &&
	    (!analysis->given_up || !wait->thread->process->parent_index))
		analysis->given_up = wait->thread;
	/* Time spent on a lock is itself the finding, so the path does not go to the holder. */
	if (last && unfinished_join(analysis, wait, last))
		waker = unfinished_join(analysis, wait, last);
	else if (last && (last->lock || is_given_up))
		waker = NULL;
	else if (waker && wait->waker.has_ended && waker->process != wait->thread->process)
		waker = ender_of(analysis, waker);
	else if (waker)
		waker = source_of_work(analysis, wait);
	if (!wait->preempted && !(last && (last->lock || last->is_tick)) &&
	    !polling_add_wait(&analysis->graph.polling, wait, waker, last && last->is_futex))
		return error_no_memory(err);
	return wait_graph_add(&analysis->graph, wait, waker) ? 0 : error_no_memory(err);
}

static int on_call_end(void *context, const struct call *call, struct cb_error *err)
{
	struct wait_analysis *analysis = context;
	uint32_t index = call->thread->process->index;

	lock_finder_follow(&analysis->locks.finder, call);
	if (!analysis->keeps_graph)
		return 0;
	if (!vec_cover(&analysis->leads, index))
		return error_no_memory(err);

	struct process_leads *leads = &analysis->leads.items[index];
	enum lock_call kind = lock_call_of(&analysis->locks.finder.calls, call->syscall);

	if (kind == LOCK_CALL_WAIT4 && call_finds_child_alive(call) &&
	    !polling_add_child_check(&analysis->graph.polling, call->thread))
		return error_no_memory(err);
	if (!is_ticker(analysis, call->thread))
		leads->last_worker = call->thread;
	if (call->ending != CALL_RETURNED && kind == LOCK_CALL_EXIT_GROUP &&
	    (!leads->caller || call->start_ns < leads->call_ns)) {
		leads->caller = call->thread;
		leads->call_ns = call->start_ns;
	}
	return 0;
}

static int on_thread_end(void *context, const struct traced_thread *thread, struct cb_error *err)
{
	struct wait_analysis *analysis = context;

	if (!analysis->keeps_graph)
		return 0;
	if (!vec_cover(&analysis->leads, thread->process->index) ||
	    !polling_end_thread(&analysis->graph.polling, thread))
		return error_no_memory(err);

	struct process_leads *leads = &analysis->leads.items[thread->process->index];

	leads->last_ended = thread;
	if (thread->tid == thread->process->pid)
		leads->first_thread = thread;
	return 0;
}

static int on_process_end(void *context, const struct traced_process *process, struct cb_error *err)
{
	struct wait_analysis *analysis = context;
	const struct traced_thread *last =
		process->index < analysis->leads.count
			? analysis->leads.items[process->index].last_ended
			: NULL;

	return !last || polling_end_process(&analysis->graph.polling, ender_of(analysis, last))
		       ? 0
		       : error_no_memory(err);
}

struct consumer wait_analysis_consumer(struct wait_analysis *analysis)
{
	return (struct consumer){ analysis,
				  .thread_start = on_thread_start,
				  .thread_end = on_thread_end,
				  .process_end = on_process_end,
				  .call_end = on_call_end,
				  .wait = on_wait };
}

static bool explain(void *context, const struct charge *charge, struct wait_reason *out)
{
	const struct locks *locks = &((struct wait_analysis *)context)->locks;

	if (charge->state == STATE_RUNNABLE) {
		*out = (struct wait_reason){ CAUSE_THROTTLED };
		return charge->is_throttled;
	}
	if (charge->thread->index >= locks->last_waits.count)
		return false;

	const struct last_wait *last = &locks->last_waits.items[charge->thread->index];

	if (charge->call && last->woken_ns < charge->call->start_ns)
		return false;
	if (last->fault && charge->state == STATE_BLOCKED_OUTSIDE) {
		*out = (struct wait_reason){ CAUSE_FAULT, *last->fault ? last->fault : "swap" };
		return true;
	}
	if (!last->lock || charge->state != STATE_BLOCKED_IN_CALL)
		return false;
	*out = (struct wait_reason){ CAUSE_LOCK, last->lock->name, last->holder.thread,
				     last->holder.stack };
	return true;
}

struct explainer wait_analysis_explainer(struct wait_analysis *analysis)
{
	return (struct explainer){ analysis, explain };
}

bool wait_analysis_finish(struct wait_analysis *analysis, const struct correlator *correlator)
{
	analysis->correlator = correlator;
	polling_finish(&analysis->graph.polling);
	return deadlocks_find(&analysis->locks, correlator, &analysis->deadlocks) &&
	       locks_finish(&analysis->locks);
}

void wait_analysis_deinit(struct wait_analysis *analysis)
{
	wait_graph_deinit(&analysis->graph);
	vec_deinit(&analysis->leads);
	map_deinit(&analysis->by_tid, NULL);
	deadlocks_deinit(&analysis->deadlocks);
	locks_deinit(&analysis->locks);
}

const struct traced_thread *path_last_thread(const struct wait_analysis *analysis)
{
	uint32_t count =
		analysis->keeps_graph ? correlator_totals(analysis->correlator)->threads : 0;
	const struct traced_thread *last =
		count ? correlator_thread(analysis->correlator, 0) : NULL;

	for (uint32_t i = 1; i < count && last->process->has_exited; i++) {
		const struct traced_thread *thread = correlator_thread(analysis->correlator, i);

		if (thread->process == last->process && thread->end_ns > last->end_ns)
			last = thread;
	}
	/* Its parent need not have blocked again before it found it dead. */
	if (last && analysis->given_up && analysis->given_up->has_exited &&
	    analysis->given_up->end_ns + MAX_DYING_NS >= last->end_ns)
		last = analysis->given_up;
	return last ? ender_of(analysis, last) : NULL;
}

bool path_walk_to_exit(const struct wait_analysis *analysis, path_visitor *visit, void *context)
{
	const struct traced_thread *last = path_last_thread(analysis);
	const struct traced_process *first =
		last ? correlator_process(analysis->correlator, 0) : NULL;

	return !last || path_walk(&analysis->graph, last->index, first->start_ns, first->end_ns,
				  visit, context);
}

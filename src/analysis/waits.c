#include "analysis/waits.h"

/* Whoever kills a process ends its wait, but is not what it was waiting for. */
static bool is_others_signal(struct wait_analysis *analysis, const struct wait *wait)
{
	const struct waker *waker = &wait->waker;

	return waker->thread && waker->thread->process != wait->thread->process &&
	       waker->is_in_call &&
	       lock_call_of(&analysis->locks.finder.calls, waker->syscall) == LOCK_CALL_SIGNAL;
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

	/* The time spent on a lock is itself the finding, so the path does not go to its holder. */
	bool follows_waker = !last || (!last->lock && !is_others_signal(analysis, wait));

	return wait_graph_add(&analysis->graph, wait, follows_waker) ? 0 : error_no_memory(err);
}

static int on_call_end(void *context, const struct call *call, struct cb_error *err)
{
	struct wait_analysis *analysis = context;

	lock_finder_follow(&analysis->locks.finder, call);
	return 0;
}

struct consumer wait_analysis_consumer(struct wait_analysis *analysis)
{
	return (struct consumer){ analysis, .call_end = on_call_end, .wait = on_wait };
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
	return deadlocks_find(&analysis->locks, correlator, &analysis->deadlocks) &&
	       locks_finish(&analysis->locks);
}

void wait_analysis_deinit(struct wait_analysis *analysis)
{
	wait_graph_deinit(&analysis->graph);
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
	return last;
}

bool path_walk_to_exit(const struct wait_analysis *analysis, path_visitor *visit, void *context)
{
	const struct traced_thread *last = path_last_thread(analysis);

	return !last || path_walk(&analysis->graph, last->index, last->process->start_ns,
				  last->process->end_ns, visit, context);
}

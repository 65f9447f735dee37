/* Operations make no charges: they only say what a thread's wait in a syscall was for. */

#include "model/tracks.h"

static bool have_one_subject(const struct operation_event *first,
			     const struct operation_event *second)
{
	return !strcmp(operation_subject(first) ?: "", operation_subject(second) ?: "");
}

/*
 * The last operation to complete in a call is the one that ended its wait. A call that has not
 * blocked has worked on them all, so it has a subject only if they agree. The same holds for one
 * whose operations are all still pending.
 */
static bool note_awaited(struct thread_track *waiter, const struct operation *operation)
{
	struct awaited_track *awaited = &waiter->awaited;
	struct details details = operation->event.details;
	bool is_first = awaited->call_start_ns != waiter->call.start_ns;

	awaited->call_start_ns = waiter->call.start_ns;
	awaited->is_mixed =
		!is_first &&
		(awaited->is_mixed || !have_one_subject(&awaited->last.event, &operation->event));
	awaited->last = *operation;
	awaited->details.count = 0;
	if (details.bytes && !vec_append(&awaited->details, details.items, details.bytes))
		return false;
	awaited->last.event.details.items = awaited->details.items;
	awaited->last.thread = NULL;

	bool has_ended_wait = (waiter->call.blocked_ns || waiter->clock.cpu_state == CPU_OFF) &&
			      operation->event.ending == OPERATION_COMPLETED;

	waiter->call.awaited = !awaited->is_mixed || has_ended_wait ? &awaited->last : NULL;
	return true;
}

int operations_take(struct correlator *c, const struct event *event, struct cb_error *err)
{
	const struct operation_event *given = &event->operation;
	struct operation operation = { &event->thread->public, event->stack->user, event->time_ns,
				       *given };
	struct thread_track *waiter =
		(struct thread_track *)processes_find_thread(&c->processes, given->waiter_tid);

	if (waiter && waiter->has_call && operation_is_timed(given) &&
	    syscall_awaits_operations(waiter->call.syscall, given->id.interface) &&
	    !note_awaited(waiter, &operation))
		return error_no_memory(err);
	if (filter_keeps_operation(&c->filter, given->id, given->details, given->result,
				   operation_duration_ns(given, event->time_ns)))
		DELIVER(c, operation, &operation, err);
	return 0;
}

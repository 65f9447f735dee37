#include "model/tracks.h"
#include "syscalls/syscalls.h"

bool calls_keep_by_name(const struct correlator *c, struct syscall_id syscall)
{
	return !c->has_filter ||
	       (!c->filters_results && syscall_filter_keeps_name(&c->filter, syscall));
}

struct syscall_id call_as_made(const struct call *call)
{
	struct syscall_id made = call->syscall;

	if (call->flags & (ENTER_RESUMED | ENTER_BY_SOCKETCALL))
		made.number = syscall_number(
			made.abi, call->flags & ENTER_RESUMED ? "restart_syscall" : "socketcall");
	return made;
}

/* Of a call's two names, the one that decides: either can ask for it, and either exclude it. */
static struct syscall_id deciding_name(const struct correlator *c, const struct call *call)
{
	if (!c->filter.by_name)
		return call->syscall;

	struct syscall_id made = call_as_made(call);

	return syscall_filter_keeps_name(&c->filter, made) == c->filter.keeps_unnamed
		       ? call->syscall
		       : made;
}

static bool passes_filter(const struct correlator *c, const struct call *call)
{
	struct call_text text = { call->syscall, call->args, call->details, call->ret };

	return syscall_filter_keeps(&c->filter, deciding_name(c, call),
				    call->ending == CALL_RETURNED, call->ret,
				    call_duration_ns(call)) &&
	       (!c->filter.paths.bytes || path_set_matches(&c->filter.paths, &text));
}

static int announce(struct correlator *c, struct thread_track *thread, struct cb_error *err)
{
	const struct call *call = &thread->call;

	thread->is_announced = true;
	DELIVER(c, call_start, call, err);
	if (!c->wants_occurrences || call->lacks_entry ||
	    (c->info.is_sampled && !thread->held.count))
		return 0;

	struct occurrence entry = { .thread = call->thread,
				    .stack = call->stack,
				    .reason = REASON_SYSCALL,
				    .cpu = call->cpu,
				    .time_ns = call->start_ns,
				    .is_in_call = true,
				    .syscall = call->syscall,
				    .call_start_ns = call->start_ns,
				    .source = "" };

	DELIVER(c, occurrence, &entry, err);
	vec_for_each(held, &thread->held)
		DELIVER(c, occurrence, held, err);
	return 0;
}

static int end_call(struct correlator *c, struct thread_track *thread, enum call_ending ending,
		    uint64_t end_ns, struct cb_error *err)
{
	struct call *call = &thread->call;

	call->ending = ending;
	call->end_ns = max_u64(end_ns, call->start_ns);
	thread->has_call = false;
	if (c->filters_results && passes_filter(c, call))
		TRY(announce(c, thread, err));
	TRY(wall_call_ends(c, thread, thread->is_announced, err));
	if (thread->is_announced)
		DELIVER(c, call_end, call, err);
	return 0;
}

int calls_abandon(struct correlator *c, struct thread_track *thread, enum call_ending ending,
		  uint64_t time_ns, struct cb_error *err)
{
	if (!thread->has_call)
		return 0;
	if (ending == CALL_EXIT_LOST || thread->has_left_call)
		return end_call(c, thread, CALL_EXIT_LOST, thread->last_in_call_ns, err);
	return end_call(c, thread, ending, time_ns, err);
}

/* The caller has filled in thread->call from the event. */
static int start_call(struct correlator *c, struct thread_track *thread, struct cb_error *err)
{
	struct call *call = &thread->call;

	call->thread = &thread->public;
	call->end_ns = call->start_ns;
	call->blocked_at = c->stacks.empty;
	thread->has_call = true;
	thread->is_announced = false;
	thread->has_left_call = false;
	thread->is_newborn = false;
	thread->last_in_call_ns = call->start_ns;
	thread->lost_before_call = c->totals.lost[LOST_RECORDS];
	thread->held.count = 0;
	c->totals.calls += !c->info.is_sampled;
	TRY(wall_call_starts(c, thread, err));
	return calls_keep_by_name(c, deciding_name(c, call)) ? announce(c, thread, err) : 0;
}

static bool keep_details(struct thread_track *thread, const char *items, size_t bytes)
{
	thread->details.count = 0;
	if (bytes && !vec_append(&thread->details, items, bytes))
		return false;
	thread->call.details = (struct details){ thread->details.items, bytes };
	return true;
}

int calls_enter(struct correlator *c, struct thread_track *thread, const struct event *event,
		struct cb_error *err)
{
	const struct enter_event *enter = &event->enter;

	if (thread->has_call) {
		/* A wait that began inside the old call ends in it, at the latest now. */
		if (thread->clock.cpu_state == CPU_OFF)
			TRY(wall_stay_until(c, thread, enter->start_ns, err));
		TRY(calls_abandon(c, thread, CALL_EXIT_LOST, enter->start_ns, err));
	}
	thread->call = (struct call){ .syscall = enter->syscall,
				      .goroutine = enter->goroutine,
				      .flags = enter->flags,
				      .cpu = event->cpu,
				      .start_ns = enter->start_ns,
				      .stack = event->stack->user };
	memcpy(thread->call.args, enter->args, sizeof(enter->args));
	if (!keep_details(thread, enter->details.items, enter->details.bytes))
		return error_no_memory(err);
	TRY(start_call(c, thread, err));
	if (thread->has_ended)
		return calls_abandon(c, thread, CALL_THREAD_ENDED, thread->public.end_ns, err);
	return 0;
}

static bool merge_details(struct correlator *c, struct thread_track *thread, struct details at_exit)
{
	struct details rest = thread->call.details;
	bool is_replaced[UINT8_MAX + 1] = {};
	struct detail detail;

	for (struct details new = at_exit; details_next(&new, &detail);)
		is_replaced[(uint8_t)detail.slot] = true;
	c->merged_details.count = 0;
	while (details_next(&rest, &detail))
		if (!is_replaced[(uint8_t)detail.slot] &&
		    !vec_append(&c->merged_details, detail.text - 2, strlen(detail.text) + 3))
			return false;
	return vec_append(&c->merged_details, at_exit.items, at_exit.bytes) &&
	       keep_details(thread, c->merged_details.items, c->merged_details.count);
}

/* rt_sigreturn forgets its number, and an exec may change the ABI. */
static bool ends_open_call(const struct correlator *c, const struct thread_track *thread,
			   const struct exit_event *exit)
{
	/* Only our own exits are stamped late, and only those never come without their entry. */
	if (thread->has_left_call && !c->info.format_version)
		return false;
	return thread->has_call &&
	       (exit->syscall.number == thread->call.syscall.number || exit->syscall.number == -1);
}

static int start_call_at_exit(struct correlator *c, struct thread_track *thread,
			      const struct event *event, struct cb_error *err)
{
	TRY(calls_abandon(c, thread, CALL_EXIT_LOST, event->exit.end_ns, err));
	thread->call = (struct call){ .syscall = event->exit.syscall,
				      .lacks_entry = true,
				      .cpu = event->cpu,
				      .start_ns = event->exit.end_ns,
				      .stack = c->stacks.empty };
	return start_call(c, thread, err);
}

int calls_exit(struct correlator *c, struct thread_track *thread, const struct event *event,
	       struct cb_error *err)
{
	const struct exit_event *exit = &event->exit;

	if (!ends_open_call(c, thread, exit)) {
		/* A new thread returns from its parent's clone, which is one call and not two. */
		bool is_clone_return = thread->is_newborn && exit->ret == 0;

		thread->is_newborn = false;
		if (is_clone_return || thread->has_ended || exit->syscall.number == -1)
			return 0;
		TRY(start_call_at_exit(c, thread, event, err));
	}
	thread->call.ret = exit->ret;
	if (exit->details.bytes && !merge_details(c, thread, exit->details))
		return error_no_memory(err);
	TRY(wall_run_until(c, thread, exit->end_ns, PLACE_CALL, err));
	return end_call(c, thread, CALL_RETURNED, exit->end_ns, err);
}

/* After another tool dropped records, a sample in user code shows that an exit was among them. */
static bool shows_lost_exit(const struct correlator *c, const struct thread_track *thread,
			    const struct occurrence *seen)
{
	return c->totals.lost[LOST_RECORDS] != thread->lost_before_call && seen->cpu_ns &&
	       seen->stack->count && !seen->stack->kernel_count;
}

static enum place find_place(const struct correlator *c, const struct thread_track *thread,
			     const struct call_link *link, const struct occurrence *seen)
{
	if (link->state == LINK_OUTSIDE)
		return PLACE_OUTSIDE;
	if (link->state == LINK_UNKNOWN)
		return thread->has_call && !thread->has_left_call &&
				       !shows_lost_exit(c, thread, seen)
			       ? PLACE_CALL
			       : PLACE_OUTSIDE;
	return thread->has_call && link->start_ns == thread->call.start_ns ? PLACE_CALL
									   : PLACE_IMPLIED;
}

int calls_link(struct correlator *c, struct thread_track *thread, const struct call_link *link,
	       struct occurrence *seen, enum place *place, struct cb_error *err)
{
	bool is_kept = !c->has_filter;

	*place = find_place(c, thread, link, seen);
	seen->is_in_call = *place != PLACE_OUTSIDE;
	thread->has_left_call = *place != PLACE_CALL;
	if (*place == PLACE_IMPLIED) {
		seen->syscall = link->syscall;
		seen->call_start_ns = link->start_ns;
		is_kept = calls_keep_by_name(c, link->syscall);
	} else if (*place == PLACE_CALL) {
		seen->syscall = thread->call.syscall;
		seen->call_start_ns = thread->call.start_ns;
		thread->last_in_call_ns = max_u64(thread->last_in_call_ns, seen->time_ns);
		is_kept = thread->is_announced;
		if (c->filters_results && c->wants_occurrences && !vec_push(&thread->held, *seen))
			return error_no_memory(err);
	}
	if (is_kept)
		DELIVER(c, occurrence, seen, err);
	return 0;
}

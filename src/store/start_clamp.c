#include "store/start_clamp.h"

#include "base/numbers.h"

static int clamp_enter(struct start_clamp *clamp, const struct event *event, struct cb_error *err)
{
	struct event clamped = *event;

	clamped.enter.start_ns = clamp->start_ns;
	clamped.enter.flags |= ENTER_BEFORE_ATTACH;
	if (!map_put(&clamp->threads, event->tid, clamp))
		return error_no_memory(err);
	return sink_write(&clamp->next, &clamped, err);
}

static int clamp_inside_call(struct start_clamp *clamp, const struct event *event,
			     struct cb_error *err)
{
	struct event clamped = *event;
	struct call_link *link = event->kind == EVENT_SAMPLE	   ? &clamped.sample.call
				 : event->kind == EVENT_SWITCH_OUT ? &clamped.switch_out.call
								   : NULL;

	if (link && link->state == LINK_INSIDE)
		link->start_ns = max_u64(link->start_ns, clamp->start_ns);
	if (event->kind == EVENT_EXIT)
		clamped.exit.end_ns = max_u64(event->exit.end_ns, clamp->start_ns);
	if (event->kind == EVENT_EXIT || event->kind == EVENT_ENTER ||
	    event->kind == EVENT_THREAD_END)
		map_remove(&clamp->threads, event->tid);
	return sink_write(&clamp->next, &clamped, err);
}

int start_clamp_write(void *context, const struct event *event, struct cb_error *err)
{
	struct start_clamp *clamp = context;
	uint64_t age_ns = event->time_ns - clamp->start_ns;

	if (event->kind == EVENT_ENTER && (!age_ns || event->enter.flags & ENTER_SAMPLED) &&
	    event->enter.start_ns < clamp->start_ns)
		return clamp_enter(clamp, event, err);
	if (event->kind == EVENT_SWITCH_OUT && event->switch_out.waited_ns > age_ns) {
		struct event clamped = *event;

		clamped.switch_out.waited_ns = age_ns;
		return start_clamp_write(clamp, &clamped, err);
	}
	if (event->kind == EVENT_SWITCH_IN && event->switch_in.blocked_ns > age_ns) {
		struct event clamped = *event;

		clamped.switch_in.blocked_ns = age_ns;
		return sink_write(&clamp->next, &clamped, err);
	}
	if (map_get(&clamp->threads, event->tid))
		return clamp_inside_call(clamp, event, err);
	return sink_write(&clamp->next, event, err);
}

void start_clamp_deinit(struct start_clamp *clamp)
{
	map_deinit(&clamp->threads, NULL);
}

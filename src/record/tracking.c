#include "record/tracking.h"

/* A command's end is the collector's to see. */
static bool scope_has_ended(const struct tracking *tracking)
{
	const struct scope *scope = tracking->collector->scope;

	if (scope->kind == SCOPE_COMMAND || scope->kind == SCOPE_ALL ||
	    __atomic_load_n(&scope->is_waiting, __ATOMIC_ACQUIRE))
		return false;
	/* After a wait, threads of the wrong cgroups are counted until their next call. */
	if (tracker_thread_count(tracking->tracker) && !scope->request.wait)
		return false;
	return !scope->cgroup_id || !scope_cgroup_exists(scope);
}

static int take_tick(struct tracking *tracking, const struct queued_event *tick,
		     struct cb_error *err)
{
	TRY(tracker_tick(tracking->tracker, tick->event.time_ns, err));

	uint64_t missed = tracker_missed_binaries(tracking->tracker) - tracking->missed_binaries;
	struct event lost = { .kind = EVENT_LOST,
			      .time_ns = tick->event.time_ns,
			      .lost = { LOST_BINARIES, missed } };

	tracking->missed_binaries += missed;
	if ((missed && !queue_add_event(tracking->out, &lost)) ||
	    !queue_add_event(tracking->out, &tick->event))
		return error_no_memory(err);
	queue_flush(tracking->out);
	if (tracking->collector && tick->follows_attach && scope_has_ended(tracking))
		collector_end_by(tracking->collector, 0);
	return 0;
}

/* Like a recording, a capture says nothing of processes outside the scope. */
static int capture(const struct tracking *tracking, const struct queue_item *item,
		   struct cb_error *err)
{
	const struct event *event = (const void *)item->payload;
	ssize_t bytes = queue_item_bytes(item->bytes);

	if (item->is_event && event->pid && !tracker_is_member(tracking->tracker, event->pid))
		return 0;
	return write(tracking->capture_fd, item, bytes) == bytes
		       ? 0
		       : error_errno(err, "write the capture");
}

static int take_item(struct tracking *tracking, struct queue_item *item, struct cb_error *err)
{
	const struct record_header *record = (void *)item->payload;
	struct queued_event *queued = (void *)item->payload;

	if (tracking->capture_fd)
		TRY(capture(tracking, item, err));
	if (tracking->out->is_full)
		queue_wait_for_room(tracking->out);
	if (!item->is_event)
		return tracker_take_record(tracking->tracker, record, item->bytes, record->time_ns,
					   err);
	if (queued->event.kind == EVENT_TICK)
		return take_tick(tracking, queued, err);
	return tracker_take_event(tracking->tracker, &queued->event, err);
}

int tracking_run(struct tracking *tracking, struct cb_error *err)
{
	int rc = 0;

	for (struct queue_span span; queue_take(tracking->in, &span);) {
		span_for_each(item, span)
			if (rc == 0)
				rc = take_item(tracking, item, err);
		if (rc < 0 && tracking->collector)
			collector_end_by(tracking->collector, 0);
	}
	queue_close(tracking->out);
	return rc;
}

#include "record/collector.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/scoped.h"

#define TICK_NS (50 * NS_PER_MS)
/* With --sampled, how soon a thread that is stuck, or was moved into the scope, is noticed. */
#define VISIT_PERIOD_NS NS_PER_S
#define RELEASE_BYTES (64 * KIB)
#define TASKS_PER_STEP 16 /* their stack copies fit in a ring */
#define SETTLE_US 500	  /* for programs that were running when the phase changed */
#define BUSY_RING_US 20
#define FULL_QUEUE_US 1000
#define MAX_FINAL_ROUNDS 2000

/* Edge-triggered, so that only a wake-up wakes us, and not any record that is waiting. */
static int watch(struct collector *collector, int fd, struct cb_error *err)
{
	if (epoll_ctl(collector->epoll, EPOLL_CTL_ADD, fd,
		      &(struct epoll_event){ EPOLLIN | EPOLLET }) < 0)
		return error_errno(err, "watch a buffer");
	return 0;
}

int collector_init(struct collector *collector, struct programs *programs, struct scope *scope,
		   const struct record_options *options, struct queue *queue, struct cb_error *err)
{
	*collector = (struct collector){
		.programs = programs,
		.scope = scope,
		.options = options,
		.queue = queue,
		.epoll = epoll_create1(EPOLL_CLOEXEC),
		.wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.command_fd = -1,
		.end_ns = UINT64_MAX,
	};
	if (collector->epoll < 0 || collector->wake_fd < 0)
		return error_errno(err, "create a descriptor to wait on");
	TRY(sideband_init(&collector->sideband, err));
	vec_for_each(ring, &programs->rings)
		TRY(watch(collector, ring->fd, err));
	vec_for_each(buffer, &collector->sideband.buffers)
		TRY(watch(collector, buffer->fd, err));
	return watch(collector, collector->wake_fd, err);
}

void collector_deinit(struct collector *collector)
{
	sideband_deinit(&collector->sideband);
	cleanup_fd(&collector->epoll);
	cleanup_fd(&collector->wake_fd);
}

int collector_follow(struct collector *collector, int pidfd, struct cb_error *err)
{
	collector->command_fd = pidfd;
	TRY(watch(collector, pidfd, err));
	return programs_arm(collector->programs, pidfd, err);
}

void collector_end_by(struct collector *collector, uint64_t end_ns)
{
	uint64_t planned = __atomic_load_n(&collector->end_ns, __ATOMIC_RELAXED);

	while (end_ns < planned &&
	       !__atomic_compare_exchange_n(&collector->end_ns, &planned, end_ns, true,
					    __ATOMIC_RELAXED, __ATOMIC_RELAXED))
		;
	eventfd_write(collector->wake_fd, 1);
}

/* ---- Merging by time ---- */

/*
 * A record takes its time before it is written, so all that precedes it in its ring is older than
 * its thread's next record. Always taking the oldest head thus keeps cause before effect, with no
 * delay. A record that was overtaken on its way into the ring moves up to the stream's time.
 */
static uint64_t place(struct collector *collector, uint64_t time_ns)
{
	return collector->stream_ns = max_u64(collector->stream_ns, time_ns);
}

static bool has_room(const struct collector *collector)
{
	return !collector->queue->is_full || collector->is_finishing;
}

static int take_from_ring(struct collector *collector, struct ring *ring, uint64_t until_ns,
			  struct cb_error *err)
{
	while (!ring_is_empty(ring) && has_room(collector)) {
		uint32_t size;
		const struct record_header *record = ring_peek(ring, &size);

		if (!record || record->time_ns > until_ns)
			break;

		struct record_header *copy = queue_add(collector->queue, size, false);

		if (!copy)
			return error_no_memory(err);
		memcpy(copy, record, size);
		if (copy->type == RECORD_ENTER_AND_EXIT) {
			copy->type = RECORD_ENTER;
			((struct enter_record *)copy)->start_ns = copy->time_ns;
		}
		copy->time_ns = place(collector, record->time_ns);
		ring_skip(ring, record, size);
		if (ring->position - *ring->consumer >= RELEASE_BYTES)
			ring_release(ring);
	}
	return 0;
}

struct heads {
	struct ring *oldest;
	uint64_t oldest_ns;
	uint64_t second_ns;
};

/* False if a ring's head is still being written, and so may be the oldest. */
static bool compare_heads(struct programs *programs, struct heads *heads)
{
	*heads = (struct heads){ NULL, UINT64_MAX, UINT64_MAX };
	vec_for_each(ring, &programs->rings) {
		uint32_t size;

		if (ring_is_empty(ring))
			continue;

		const struct record_header *record = ring_peek(ring, &size);

		if (!record)
			return false;
		heads->second_ns =
			min_u64(heads->second_ns, max_u64(heads->oldest_ns, record->time_ns));
		if (record->time_ns < heads->oldest_ns) {
			heads->oldest = ring;
			heads->oldest_ns = record->time_ns;
		}
	}
	return true;
}

static uint64_t code_changes(const struct collector *collector)
{
	return __atomic_load_n(&collector->programs->shared->code_changes, __ATOMIC_RELAXED);
}

/* The sideband loses the whole host's records. At most so many told of the scope's code. */
static uint64_t scope_share(struct collector *collector, uint64_t lost)
{
	lost = min_u64(lost, code_changes(collector) - collector->told_changes);
	collector->told_changes += lost;
	return lost;
}

/* Returns 1 if everything up to `until_ns` has been taken, and 0 if it must be tried again. */
static int merge(struct collector *collector, uint64_t until_ns, struct cb_error *err)
{
	struct heads heads;

	while (has_room(collector) && compare_heads(collector->programs, &heads)) {
		struct event *event = sideband_peek(&collector->sideband);
		uint64_t event_ns = event ? event->time_ns : UINT64_MAX;

		if (min_u64(event_ns, heads.oldest_ns) > until_ns) {
			place(collector, until_ns);
			return 1;
		}
		if (event && event_ns <= heads.oldest_ns) {
			event->time_ns = place(collector, event_ns);
			if (event->kind == EVENT_LOST)
				event->lost.count = scope_share(collector, event->lost.count);
			if (!queue_add_event(collector->queue, event))
				return error_no_memory(err);
			sideband_skip(&collector->sideband);
		} else if (heads.oldest) {
			TRY(take_from_ring(collector, heads.oldest,
					   min_u64(until_ns, min_u64(event_ns, heads.second_ns)),
					   err));
		}
	}
	return 0;
}

static int drain(struct collector *collector, struct cb_error *err)
{
	/* Asked for first, so that a record that this round does not see wakes the next. */
	__atomic_store_n(&collector->programs->shared->wants_waking, true, __ATOMIC_SEQ_CST);

	uint64_t changes = code_changes(collector);
	uint64_t now_ns = monotonic_ns();

	if (has_room(collector))
		TRY(sideband_refresh(&collector->sideband, err));
	vec_for_each(ring, &collector->programs->rings)
		ring_refresh(ring);

	int rc = merge(collector, now_ns, err);

	vec_for_each(ring, &collector->programs->rings)
		ring_release(ring);
	if (rc > 0 && !sideband_may_have_lost(&collector->sideband))
		collector->told_changes = max_u64(collector->told_changes, changes);
	queue_flush(collector->queue);
	return rc;
}

/* ---- The run ---- */

static int emit(struct collector *collector, struct event event, struct cb_error *err)
{
	event.time_ns = collector->stream_ns;
	return queue_add_event(collector->queue, &event) ? 0 : error_no_memory(err);
}

static int report_losses(struct collector *collector, struct cb_error *err)
{
	const volatile __u64 *dropped = collector->programs->shared->dropped;
	const struct lost_event totals[LOSS_TOTALS] = {
		{ LOST_CALLS, dropped[DROPPED_CALLS] },
		{ LOST_EXITS, dropped[DROPPED_EXITS] },
		{ LOST_SAMPLES, dropped[DROPPED_SAMPLES] },
		{ LOST_SWITCHES, dropped[DROPPED_SWITCHES] },
		{ LOST_TASK_EVENTS, dropped[DROPPED_TASK_EVENTS] },
		{ LOST_THREADS, dropped[DROPPED_THREADS] },
		{ LOST_OPERATIONS, dropped[DROPPED_OPERATIONS] },
		{ LOST_SKIPPED_HOOKS, programs_skipped(collector->programs) },
	};

	for (size_t i = 0; i < LOSS_TOTALS; i++) {
		struct lost_event lost = { totals[i].kind, totals[i].count - collector->losses[i] };

		collector->losses[i] = totals[i].count;
		if (lost.count)
			TRY(emit(collector, (struct event){ .kind = EVENT_LOST, .lost = lost },
				 err));
	}
	return 0;
}

static int tick(struct collector *collector, bool follows_attach, struct cb_error *err)
{
	collector->tick_ns = monotonic_ns();
	TRY(report_losses(collector, err));

	struct queued_event *queued = queue_add_event(
		collector->queue,
		&(struct event){ .kind = EVENT_TICK, .time_ns = collector->stream_ns });

	if (!queued)
		return error_no_memory(err);
	queued->follows_attach = follows_attach;
	queue_flush(collector->queue);
	return 0;
}

static int visit_tasks(struct collector *collector, struct cb_error *err)
{
	scoped(fd) int iterator = programs_open_iterator(collector->programs, err);
	char visited[TASKS_PER_STEP];
	ssize_t count;

	TRY(iterator);
	collector->visit_ns = monotonic_ns();
	while ((count = read(iterator, visited, sizeof(visited))) != 0) {
		if (count < 0 && errno != EAGAIN && errno != EINTR)
			return error_errno(err, "visit the tasks");
		TRY(drain(collector, err));
	}
	return 0;
}

static bool command_has_ended(const struct collector *collector)
{
	return collector->command_fd >= 0 &&
	       poll(&(struct pollfd){ collector->command_fd, POLLIN }, 1, 0) > 0;
}

static int finish(struct collector *collector, struct cb_error *err)
{
	int is_drained = 0;

	collector->is_finishing = true;
	programs_set_phase(collector->programs, PHASE_ENDED);
	usleep(SETTLE_US);
	if (collector->options->summary || collector->options->sampled ||
	    collector->options->filter.slower_than_ns)
		TRY(visit_tasks(collector, err));
	for (int round = 0; round < MAX_FINAL_ROUNDS && !(is_drained = drain(collector, err));
	     round++)
		usleep(SETTLE_US);
	TRY(is_drained);
	return tick(collector, false, err);
}

/* The duration runs from the end of any wait. */
static void plan_end(struct collector *collector)
{
	uint64_t duration_ns = collector->options->duration_ns;
	uint64_t now_ns = collector->stream_ns;

	if (collector->has_planned_end ||
	    __atomic_load_n(&collector->scope->is_waiting, __ATOMIC_ACQUIRE))
		return;
	collector->has_planned_end = true;
	if (duration_ns)
		collector_end_by(collector, now_ns + min_u64(duration_ns, UINT64_MAX - now_ns));
}

/*
 * epoll drops a wake-up if its ring is empty by now. So where a program has used up the last
 * round's request to be woken, perhaps for a record which that round took, there is no sleeping.
 */
static void sleep_until_woken(struct collector *collector, uint64_t longest_ns)
{
	bool will_be_woken =
		__atomic_load_n(&collector->programs->shared->wants_waking, __ATOMIC_SEQ_CST);
	struct epoll_event woken[16];

	epoll_wait(collector->epoll, woken, ARRAY_SIZE(woken),
		   will_be_woken ? 1 + longest_ns / NS_PER_MS : 0);
}

static int record_until_the_end(struct collector *collector, struct cb_error *err)
{
	TRY(tick(collector, false, err));
	/* The second pass finds threads that were started behind the first. */
	for (int pass = 0; pass < 2 && collector->command_fd < 0; pass++)
		TRY(visit_tasks(collector, err));
	__atomic_store_n(&collector->attached_ns, collector->stream_ns, __ATOMIC_RELEASE);
	TRY(tick(collector, false, err));
	for (;;) {
		plan_end(collector);
		if (collector->options->sampled && has_room(collector) &&
		    monotonic_ns() >= collector->visit_ns + VISIT_PERIOD_NS)
			TRY(visit_tasks(collector, err));

		int is_drained = drain(collector, err);
		uint64_t end_ns = __atomic_load_n(&collector->end_ns, __ATOMIC_RELAXED);
		uint64_t now_ns = monotonic_ns();

		TRY(is_drained);
		if (now_ns >= end_ns || command_has_ended(collector))
			return finish(collector, err);
		if (now_ns >= collector->tick_ns + TICK_NS && (is_drained || has_room(collector)))
			TRY(tick(collector, is_drained, err));

		uint64_t until_ns = max_u64(now_ns, min_u64(end_ns, collector->tick_ns + TICK_NS));

		if (is_drained)
			sleep_until_woken(collector, until_ns - now_ns);
		else
			usleep(has_room(collector) ? BUSY_RING_US : FULL_QUEUE_US);
	}
}

int collector_run(struct collector *collector, struct cb_error *err)
{
	int rc = record_until_the_end(collector, err);

	programs_set_phase(collector->programs, PHASE_ENDED);
	return rc;
}

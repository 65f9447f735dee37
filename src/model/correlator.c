#include "model/tracks.h"

struct sample_source {
	const char *name;
	enum sample_clock clock;
};

static void note_time(struct correlator *c, uint64_t start_ns, uint64_t end_ns)
{
	if (start_ns && !c->has_fixed_start &&
	    (start_ns < c->totals.start_ns || !c->totals.start_ns))
		c->totals.start_ns = start_ns;
	if (c->totals.start_ns)
		c->totals.end_ns = max_u64(c->totals.end_ns, max_u64(start_ns, end_ns));
}

/* ---- The lives of threads and processes, as their table tells of them ---- */

static int on_thread_start(void *context, struct thread *task, const struct event *first,
			   struct cb_error *err)
{
	struct correlator *c = context;
	struct thread_track *thread = (struct thread_track *)task;

	/* perf describes the threads that it finds at the start as forks at time 0. */
	thread->is_newborn = first->kind == EVENT_FORK && first->time_ns;
	c->totals.threads = c->processes.thread_count;
	c->totals.processes = c->processes.process_count;
	wall_start(c, thread, thread->is_newborn);
	DELIVER(c, thread_start, &thread->public, err);
	return 0;
}

static int on_thread_end(void *context, struct thread *task, struct cb_error *err)
{
	struct correlator *c = context;
	struct thread_track *thread = (struct thread_track *)task;
	uint64_t time_ns = max_u64(thread->public.end_ns, thread->clock.accounted_ns);

	if (c->info.is_sampled && thread->clock.cpu_state != CPU_OFF)
		TRY(sampled_start_stretch(c, thread, NULL, time_ns, err));
	if (thread->has_call)
		time_ns = max_u64(time_ns, thread->last_in_call_ns);
	TRY(gaps_check_end(c, thread, time_ns, err));
	TRY(wall_stay_until(c, thread, time_ns, err));
	TRY(calls_abandon(c, thread,
			  thread->public.has_exited ? CALL_THREAD_ENDED : CALL_STILL_OPEN, time_ns,
			  err));
	TRY(wall_flush(c, thread, err));
	thread->public.end_ns = time_ns;
	thread->has_ended = true;
	thread->clock.is_running = false;
	DELIVER(c, thread_end, &thread->public, err);
	return 0;
}

static int on_process_end(void *context, struct process *process, struct cb_error *err)
{
	DELIVER((struct correlator *)context, process_end, &process->public, err);
	return 0;
}

static void thread_deinit(struct thread *task)
{
	struct thread_track *thread = (struct thread_track *)task;

	vec_deinit(&thread->details);
	vec_deinit(&thread->held);
	vec_deinit(&thread->awaited.details);
	vec_deinit(&thread->waits.held);
}

/* ---- Events ---- */

static const struct sample_source *find_source(struct correlator *c, const char *name)
{
	bool is_new;
	struct sample_source *source = intern(&c->sources, name, strlen(name), &is_new);

	if (!source || !is_new)
		return source;
	source->name = intern_key(source);
	if (strstr(name, "cpu-clock") || strstr(name, "task-clock"))
		source->clock = CLOCK_TIMER;
	else if (strstr(name, "cycles") && !strstr(name, "stalled") && c->info.sample_hz)
		source->clock = CLOCK_CYCLES;
	if (c->sample_clock == CLOCK_NONE)
		c->sample_clock = source->clock;
	return source;
}

static uint64_t sample_cpu_ns(const struct correlator *c, const struct sample_source *source,
			      uint64_t period)
{
	if (source->clock == CLOCK_NONE || source->clock != c->sample_clock)
		return 0;
	if (source->clock == CLOCK_TIMER && period)
		return period;
	return c->info.sample_hz ? NS_PER_S / c->info.sample_hz : 0;
}

static int on_sample(struct correlator *c, struct thread_track *thread, const struct event *event,
		     struct cb_error *err)
{
	const struct sample_source *source = find_source(c, event->sample.source);
	enum place place;

	if (!source)
		return error_no_memory(err);

	struct occurrence seen = { .thread = &thread->public,
				   .stack = event->stack,
				   .reason = REASON_AUTO_SAMPLE,
				   .cpu = event->cpu,
				   .time_ns = event->time_ns,
				   .source = source->name,
				   .period = event->sample.period,
				   .cpu_ns = sample_cpu_ns(c, source, event->sample.period) };

	c->totals.samples++;
	TRY(calls_link(c, thread, &event->sample.call, &seen, &place, err));
	return wall_sample(c, thread, &seen, place, err);
}

static int on_switch_out(struct correlator *c, struct thread_track *thread,
			 const struct event *event, struct cb_error *err)
{
	struct occurrence seen = { .thread = &thread->public,
				   .stack = event->stack,
				   .reason = REASON_SWITCH,
				   .cpu = event->cpu,
				   .time_ns = less_or_zero(event->time_ns,
							   event->switch_out.waited_ns),
				   .source = "",
				   .preempted = event->switch_out.preempted,
				   .task_state = event->switch_out.task_state };
	enum place place;

	if (thread->has_ended)
		return 0;
	TRY(calls_link(c, thread, &event->switch_out.call, &seen, &place, err));
	return wall_switch_out(c, thread, &seen, place, err);
}

static int on_span_end(struct correlator *c, struct thread_track *thread, const struct event *event,
		       struct cb_error *err)
{
	struct function_span span = { .thread = &thread->public,
				      .stack = event->stack,
				      .start_ns = min_u64(event->span.begin_ns, event->time_ns),
				      .end_ns = event->time_ns,
				      .self_ns = event->span.self_ns,
				      .is_finished = event->span.is_finished };

	if (c->has_filter)
		return 0;

	struct charge charge = { span.thread, span.stack, STATE_USER, span.self_ns, span.end_ns };

	if (!c->info.has_switches && !c->info.sample_hz)
		DELIVER(c, charge, &charge, err);
	DELIVER(c, function, &span, err);
	return 0;
}

static int on_park(struct correlator *c, const struct event *event, struct cb_error *err)
{
	struct park park = { &event->thread->public, event->stack, event->park.goroutine,
			     event->time_ns };

	if (!c->has_filter)
		DELIVER(c, park, &park, err);
	return 0;
}

static int on_thread_event(struct correlator *c, const struct event *event, struct cb_error *err)
{
	struct thread_track *thread = (struct thread_track *)event->thread;

	note_time(c, event->time_ns, 0);
	if (event->kind == EVENT_SIGNAL)
		return signals_take(c, event, err);
	if (event->kind == EVENT_OPERATION)
		return operations_take(c, event, err);
	if (event->kind == EVENT_PARK)
		return on_park(c, event, err);
	if ((event->kind == EVENT_SWITCH_IN || event->kind == EVENT_SWITCH_OUT) &&
	    !waits_switch(c, thread, event))
		return error_no_memory(err);
	TRY(gaps_check_event(c, thread, event, err));
	if (event->kind == EVENT_SWITCH_IN)
		TRY(wall_switch_in(c, thread, event, err));
	thread->cpu = event->cpu;
	switch (event->kind) {
	case EVENT_ENTER:
		note_time(c, c->info.is_sampled ? 0 : event->enter.start_ns, 0);
		return calls_enter(c, thread, event, err);
	case EVENT_EXIT:
		return calls_exit(c, thread, event, err);
	case EVENT_SAMPLE:
		return on_sample(c, thread, event, err);
	case EVENT_SWITCH_OUT:
		return on_switch_out(c, thread, event, err);
	case EVENT_WAKE:
		waits_wake(c, thread, &event->wake, event->stack);
		return 0;
	case EVENT_WAIT_NOTE:
		return waits_note(c, thread, &event->note, err);
	case EVENT_SPAN_END:
		return on_span_end(c, thread, event, err);
	default:
		return 0;
	}
}

static int on_sampled_event(struct correlator *c, const struct event *event, struct cb_error *err)
{
	struct thread_track *thread = (struct thread_track *)event->thread;

	if (event->kind == EVENT_ENTER)
		TRY(sampled_start_stretch(c, thread, NULL, event->enter.start_ns, err));
	else if (event->kind == EVENT_SAMPLE)
		TRY(sampled_start_stretch(c, thread, &event->sample.call,
					  less_or_zero(event->time_ns, event->sample.period), err));
	else if (event->kind == EVENT_SWITCH_OUT)
		TRY(sampled_start_stretch(c, thread, &event->switch_out.call,
					  less_or_zero(event->time_ns, event->switch_out.waited_ns),
					  err));
	else if (event->kind == EVENT_SWITCH_IN && thread->clock.cpu_state != CPU_OFF)
		return 0;
	TRY(on_thread_event(c, event, err));
	if (event->kind != EVENT_SAMPLE && event->kind != EVENT_SWITCH_IN)
		return 0;
	return sampled_end_stretch(c, thread, err);
}

static int on_sum(struct correlator *c, const struct event *event, struct cb_error *err)
{
	struct call_sum sum = { &event->thread->public, event->stack, event->time_ns, event->sum };

	note_time(c, event->time_ns, 0);
	c->totals.calls += event->sum.calls;
	if (!calls_keep_by_name(c, event->sum.syscall))
		return 0;

	struct charge charge = { sum.thread,	 sum.stack, STATE_IN_CALL,     event->sum.total_ns,
				 event->time_ns, true,	    event->sum.syscall };

	DELIVER(c, charge, &charge, err);
	DELIVER(c, sum, &sum, err);
	return 0;
}

static int on_event(void *context, const struct event *event, struct cb_error *err)
{
	struct correlator *c = context;

	switch (event->kind) {
	case EVENT_SUM:
		return on_sum(c, event, err);
	case EVENT_MMAP:
		return 0;
	case EVENT_LOST:
		c->totals.lost[event->lost.kind < LOSS_KINDS ? event->lost.kind : LOST_RECORDS] +=
			event->lost.count;
		DELIVER(c, lost, &event->lost, err);
		return 0;
	case EVENT_TICK:
		/* A triggered file covers its whole window, even if that began with nothing alive.
		 */
		note_time(c, c->info.trigger && *c->info.trigger ? event->time_ns : 0,
			  event->time_ns);
		DELIVER(c, tick, event->time_ns, err);
		return 0;
	default:
		if (is_thread_event(event))
			return c->info.is_sampled ? on_sampled_event(c, event, err)
						  : on_thread_event(c, event, err);
		note_time(c, c->info.format_version ? event->time_ns : 0, event->time_ns);
		c->totals.processes = c->processes.process_count;
		if (event->kind == EVENT_FORK)
			waits_fork(c, event);
		return 0;
	}
}

int correlator_create(const struct stream_info *info, const struct correlator_options *options,
		      struct correlator **out, struct cb_error *err)
{
	scoped(correlator) struct correlator *c = calloc(1, sizeof(*c));

	if (!c || !vec_append(&c->consumers, options->consumers, options->consumer_count))
		return error_no_memory(err);
	c->info = *info;
	c->info.scope = c->info.filter = "";
	c->totals.start_ns = c->totals.end_ns = options->start_ns;
	c->has_fixed_start = options->start_ns;
	c->processes.keeps_tasks = options->keeps_tasks;
	c->processes.observer = (struct task_observer){ c,
							sizeof(struct thread_track),
							on_thread_start,
							on_thread_end,
							on_process_end,
							thread_deinit };
	c->stacks.shows_native = options->shows_native;
	c->sources.value_size = sizeof(struct sample_source);
	if (options->filter)
		c->filter = *options->filter;
	c->filters_results = syscall_filter_needs_calls(&c->filter);
	c->has_filter = c->filters_results || c->filter.by_name;
	if (c->filters_results && info->is_summary)
		return error_set(
			err, -EINVAL,
			"--failed, --slower-than and -P need single calls, and this recording "
			"holds sums: record without --summary");
	if (c->filter.failed_only && info->is_sampled)
		return error_set(err, -EINVAL,
				 "--failed needs results, and this recording has samples: record "
				 "without --sampled");
	vec_for_each(consumer, &c->consumers) {
		c->wants_spans |= consumer->span != NULL;
		c->wants_occurrences |= consumer->occurrence != NULL;
	}
	TRY(stacks_init(&c->stacks, err));
	*out = move(c);
	return 0;
}

void correlator_destroy(struct correlator *c)
{
	if (!c)
		return;
	processes_deinit(&c->processes);
	stacks_deinit(&c->stacks);
	intern_deinit(&c->sources);
	vec_deinit(&c->consumers);
	vec_deinit(&c->cpu_threads);
	vec_deinit(&c->cpu_left_ns);
	vec_deinit(&c->merged_details);
	free(c);
}

void correlator_lend_tables(struct correlator *c, struct processes **processes,
			    struct stacks **stacks)
{
	*processes = &c->processes;
	*stacks = &c->stacks;
}

struct sink correlator_sink(struct correlator *c)
{
	return (struct sink){ on_event, c };
}

int correlator_finish(struct correlator *c, struct cb_error *err)
{
	return processes_end_all(&c->processes, c->totals.end_ns, err);
}

const struct stream_totals *correlator_totals(const struct correlator *c)
{
	return &c->totals;
}

const struct stacks *correlator_stacks(const struct correlator *c)
{
	return &c->stacks;
}

const struct traced_thread *correlator_thread(const struct correlator *c, uint32_t index)
{
	return &c->processes.kept_threads.items[index]->public;
}

const struct traced_process *correlator_process(const struct correlator *c, uint32_t index)
{
	return &c->processes.kept_processes.items[index]->public;
}

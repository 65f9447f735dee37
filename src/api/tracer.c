#include "api/tracer.h"

#include <stdio.h>

#include "record/path_filter.h"
#include "record/recorder.h"

struct cb_tracer {
	struct record_options options;
	struct recorder *recorder;
	const struct resolver *resolver;
	struct sink next;
	struct stream_counts counts;
	void (*attached)(void *context);
	void *attached_context;
	bool has_run;
};

int tracer_open(const struct record_options *options, struct cb_tracer **out,
		bool *is_commands_fault, struct cb_error *err)
{
	scoped(tracer) struct cb_tracer *tracer = calloc(1, sizeof(*tracer));

	*is_commands_fault = false;
	if (!tracer)
		return error_no_memory(err);
	tracer->options = *options;
	TRY(recorder_create(&tracer->options, &tracer->recorder, is_commands_fault, err));
	*out = move(tracer);
	return 0;
}

void cb_tracer_close(struct cb_tracer *tracer)
{
	if (tracer)
		recorder_destroy(tracer->recorder);
	free(tracer);
}

const struct stream_info *tracer_info(const struct cb_tracer *tracer)
{
	return recorder_info(tracer->recorder);
}

const struct stream_counts *tracer_counts(const struct cb_tracer *tracer)
{
	return &tracer->counts;
}

void cb_tracer_on_attached(struct cb_tracer *tracer, void (*attached)(void *context), void *context)
{
	tracer->attached = attached;
	tracer->attached_context = context;
}

static void count_death(struct stream_counts *counts, const struct process *ended)
{
	if (!ended || !process_was_killed(&ended->public))
		return;

	const struct traced_process *process = &ended->public;
	bool is_grave = process_has_crashed(process) || process->death.is_out_of_memory;
	size_t place = counts->death_count++;

	for (size_t i = MAX_DEATHS; is_grave && place >= MAX_DEATHS && i--;)
		if (!counts->deaths[i].is_grave)
			place = i;
	if (place >= MAX_DEATHS)
		return;

	struct killed_process *death = &counts->deaths[place];

	*death = (struct killed_process){ process->pid, is_grave, "", death_cause(process) };
	snprintf(death->comm, sizeof(death->comm), "%s", process->comm);
}

static int count_event(void *context, const struct event *event, struct cb_error *err)
{
	struct cb_tracer *tracer = context;
	struct stream_counts *counts = &tracer->counts;
	uint64_t calls = event->kind == EVENT_SUM ? event->sum.calls
						  : event->kind == EVENT_ENTER &&
							    !(event->enter.flags & ENTER_SAMPLED);
	uint64_t samples = event->kind == EVENT_SAMPLE;
	uint64_t waits = event->kind == EVENT_SWITCH_OUT && tracer->options.sampled;

	TRY(sink_write(&tracer->next, event, err));
	counts->calls += calls;
	counts->samples += samples;
	counts->waits += waits;
	counts->stacks[event->chain.state] += calls + samples + waits;
	if (event->kind == EVENT_STATUS)
		count_death(counts,
			    processes_find(resolver_processes(tracer->resolver), event->pid));
	if (event->kind == EVENT_LOST)
		counts->lost[event->lost.kind] += event->lost.count;
	if (!counts->first_ns)
		counts->first_ns = event->time_ns;
	counts->last_ns = event->time_ns;
	if (event->kind == EVENT_TICK && tracer->attached &&
	    recorder_is_attached(tracer->recorder, event->time_ns))
		move(tracer->attached)(tracer->attached_context);
	return 0;
}

int tracer_resolve(const struct cb_tracer *tracer, struct resolver_options options,
		   struct resolver **out, struct cb_error *err)
{
	options.is_live = true;
	return resolver_create(tracer_info(tracer), &options, out, err);
}

int tracer_stream(struct cb_tracer *tracer, struct resolver *resolver, struct sink sink,
		  struct cb_error *err)
{
	struct cb_error start_err;

	if (tracer->has_run)
		return error_set(err, -EINVAL, "a tracer runs only once");
	tracer->has_run = true;
	tracer->next = sink;
	resolver_send_to(resolver, (struct sink){ count_event, tracer });
	tracer->resolver = resolver;

	scoped(path_filter) struct path_filter paths = { &tracer->options.filter.paths,
							 resolver_sink(resolver) };

	sink = paths.paths->bytes ? path_filter_sink(&paths) : paths.next;

	/* An exec that fails is still traced. */
	int start_rc = recorder_start(tracer->recorder, &start_err);
	int rc = recorder_run(tracer->recorder, &sink, err);

	if (start_rc == 0)
		return rc;
	tracer->counts.command_failed = start_rc == -ENOENT || start_rc == -ENOEXEC;
	*err = start_err;
	return start_rc;
}

int tracer_consume(struct cb_tracer *tracer, const struct consumer *consumers, size_t count,
		   struct cb_error *err)
{
	scoped(correlator) struct correlator *correlator = NULL;
	scoped(resolver) struct resolver *resolver = NULL;
	struct syscall_filter filter = { .hidden_signals = tracer->options.filter.hidden_signals };
	struct correlator_options options = { .filter = &filter,
					      .consumers = consumers,
					      .consumer_count = count,
					      .shows_native = tracer->options.shows_native };

	TRY(correlator_create(tracer_info(tracer), &options, &correlator, err));
	TRY(tracer_resolve(tracer, (struct resolver_options){ correlator }, &resolver, err));
	error_format(err, "a callback ended the run");
	TRY(tracer_stream(tracer, resolver, correlator_sink(correlator), err));
	return correlator_finish(correlator, err);
}

void cb_tracer_stop(struct cb_tracer *tracer, uint64_t delay_ns)
{
	recorder_stop(tracer->recorder, delay_ns);
}

int cb_tracer_pid(const struct cb_tracer *tracer)
{
	const struct command *command = recorder_command(tracer->recorder);

	return command ? command->pid : 0;
}

int cb_tracer_wait(struct cb_tracer *tracer, bool blocks)
{
	struct command *command = recorder_command(tracer->recorder);

	return command && command->is_released ? command_wait(command, blocks) : -ECHILD;
}

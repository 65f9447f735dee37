/* Collects what an Optick capture holds: every call, every stack and every context switch. */
#include "base/numbers.h"
#include "export/export.h"
#include "export/gzip.h"
#include "formats/optick/writer.h"

#define TASK_UNINTERRUPTIBLE 2

struct cpu_state {
	bool is_known;
	bool is_on_cpu;
	uint32_t cpu;
};

struct optick {
	struct optick_contents contents;
	VEC(struct cpu_state) threads; /* by index */
	struct optick_size size;
	const struct source *source; /* while only the size is checked */
};

static int add_cpu_change(struct optick *optick, const struct traced_thread *thread,
			  uint64_t time_ns, uint32_t cpu, uint8_t reason, struct cb_error *err)
{
	struct optick_cpu_change change = { time_ns, thread->index, min_u64(cpu, UINT8_MAX),
					    reason };

	return vec_push(&optick->contents.cpu_changes, change) ? 0 : error_no_memory(err);
}

static int on_span(void *context, const struct span *span, struct cb_error *err)
{
	struct optick *optick = context;
	bool is_on = span->state == STATE_USER || span->state == STATE_KERNEL;
	uint8_t reason = span->state == STATE_RUNNABLE ? OPTICK_PREEMPTED : OPTICK_INTERRUPTIBLE;
	uint32_t index = span->thread->index;

	/* Neither says whether the thread ran, and no switch may be made up. */
	if (span->state == STATE_IN_CALL || span->state == STATE_UNKNOWN)
		return 0;
	if (!vec_cover(&optick->threads, index))
		return error_no_memory(err);

	struct cpu_state *last = &optick->threads.items[index];

	if (last->is_known && !last->is_on_cpu && span->state == STATE_RUNNABLE &&
	    !vec_push(&optick->contents.wake_ups,
		      (struct optick_cpu_change){ span->start_ns, index }))
		return error_no_memory(err);
	if (last->is_known && last->is_on_cpu == is_on)
		return 0;
	*last = (struct cpu_state){ true, is_on, is_on || !last->is_known ? span->cpu : last->cpu };
	return add_cpu_change(optick, span->thread, span->start_ns, last->cpu, is_on ? 0 : reason,
			      err);
}

static int stop_if_small(const struct optick *optick)
{
	double read = optick->source ? source_progress(optick->source) : 0;

	return read > 0.02 && (double)optick->size.largest_bytes <
				       read * OPTICK_MAX_PART_BYTES * 0.75
		       ? -ECANCELED
		       : 0;
}

static int count_call(void *context, const struct call *call, struct cb_error *err)
{
	struct optick *optick = context;

	return optick_size_add_call(&optick->size, call, err) ?: stop_if_small(optick);
}

static int count_stack(void *context, const struct occurrence *seen, struct cb_error *err)
{
	struct optick *optick = context;

	return optick_size_add_stack(&optick->size, seen, err) ?: stop_if_small(optick);
}

static struct consumer check_size(void *state, const struct export_job *job)
{
	((struct optick *)state)->source = job->source;
	return (struct consumer){ state, .call_end = count_call, .occurrence = count_stack };
}

static void start(void *state, const struct export_job *job, struct consumer *consumers)
{
	struct optick *optick = state;

	consumers[0] = syscall_board_consumer(&optick->contents.board);
	consumers[1] = callstack_pack_consumer(&optick->contents.pack);
	consumers[2] = (struct consumer){ optick, .call_end = count_call, .occurrence = count_stack,
					  .span = on_span, .function = export_refuse_spans };
}

static int compare_with_occurrence(const void *key, const void *item)
{
	return compare_u64(*(const uint64_t *)key, ((const struct occurrence *)item)->time_ns);
}

/* Spans tell neither the two kinds of sleep apart nor of one that took no time. The switch does. */
static bool refine_reason(struct optick_contents *contents, struct optick_cpu_change *change)
{
	size_t count;
	const struct occurrence *all =
		callstack_pack_occurrences(&contents->pack, change->thread_index, &count);
	const struct occurrence *seen =
		count ? bsearch(&change->time_ns, all, count, sizeof(*all), compare_with_occurrence)
		      : NULL;

	if (!seen || seen->reason != REASON_SWITCH || seen->preempted)
		return true;
	if (change->reason == OPTICK_PREEMPTED && !vec_push(&contents->wake_ups, *change))
		return false;
	change->reason = seen->task_state & TASK_UNINTERRUPTIBLE ? OPTICK_UNINTERRUPTIBLE
								 : OPTICK_INTERRUPTIBLE;
	return true;
}

static int compare_cpu_changes(const void *left, const void *right)
{
	const struct optick_cpu_change *a = left, *b = right;

	return compare_u64(a->time_ns, b->time_ns) ?: compare_u64(a->thread_index, b->thread_index);
}

static int finish(void *state, const struct export_job *job, struct cb_error *err)
{
	struct optick *optick = state;
	struct optick_contents *contents = &optick->contents;
	const uint32_t header[] = { OPTICK_MAGIC, OPTICK_GZIP << 16 };
	scoped(gzip) gzFile out = NULL;

	vec_for_each(change, &contents->cpu_changes)
		if (change->reason && !refine_reason(contents, change))
			return error_no_memory(err);
	for (uint32_t i = 0; i < correlator_totals(job->correlator)->threads; i++) {
		const struct traced_thread *thread = correlator_thread(job->correlator, i);
		uint32_t cpu = i < optick->threads.count ? optick->threads.items[i].cpu : 0;

		if (thread->has_exited)
			TRY(add_cpu_change(optick, thread, thread->end_ns, cpu, OPTICK_DEAD, err));
	}
	vec_sort(&contents->cpu_changes, compare_cpu_changes);
	contents->info = job->info;
	contents->correlator = job->correlator;
	fwrite(header, sizeof(header), 1, job->out);
	TRY(gzip_open(job->out, &out, err));
	TRY(optick_write(out, contents, err));
	return gzip_close(move(out), err);
}

static void deinit(void *state)
{
	struct optick *optick = state;

	syscall_board_deinit(&optick->contents.board);
	callstack_pack_deinit(&optick->contents.pack);
	vec_deinit(&optick->contents.cpu_changes);
	vec_deinit(&optick->contents.wake_ups);
	vec_deinit(&optick->size.tag_bytes);
	vec_deinit(&optick->threads);
}

const struct export_format export_optick = {
	.name = "optick",
	.summary = "a capture for the Optick profiler (.opt)",
	.is_binary = true,
	.needs_single_calls = true,
	.state_size = sizeof(struct optick),
	.start = start,
	.check_size = check_size,
	.finish = finish,
	.deinit = deinit,
};

#include "analysis/path_parts.h"

#include "base/numbers.h"

struct part_key {
	uint32_t thread_index;
	uint32_t stack_index;
	uint32_t state;
	uint32_t waker;
	const struct traced_thread *polls_for;
};

struct summing {
	const struct correlator *correlator;
	struct path_parts *path;
	uint32_t *places; /* by thread index: one more than its place in `threads` */
	uint32_t last_thread_index;
	uint64_t stretch_until_ns; /* when the path left that thread */
};

static struct path_part *add_to_part(struct summing *summing, const struct path_step *step)
{
	const struct stacks *stacks = correlator_stacks(summing->correlator);
	bool is_blocked = step->state == PATH_BLOCKED;
	const struct stack *stack =
		is_blocked ? stacks_at(stacks, step->stack_index)->user : stacks->empty;
	struct part_key key = { step->thread_index, stack->index, step->state, step->waker,
				step->polls_for };
	struct path_part *part = intern(&summing->path->parts, &key, sizeof(key), NULL);

	if (part)
		*part = (struct path_part){ correlator_thread(summing->correlator,
							      key.thread_index),
					    step->state,
					    step->waker,
					    stack,
					    step->polls_for,
					    step->from_ns,
					    part->ns + step->until_ns - step->from_ns,
					    part->count + 1 };
	return part;
}

static bool add_step(void *context, const struct path_step *step)
{
	struct summing *summing = context;
	struct path_parts *path = summing->path;
	const struct path_part *part = add_to_part(summing, step);
	uint32_t *place = &summing->places[step->thread_index];

	if (!part || (!*place && !vec_push(&path->threads, (struct path_thread){ part->thread })))
		return false;
	*place = *place ?: path->threads.count;

	struct path_thread *thread = &path->threads.items[*place - 1];

	thread->ns += step->until_ns - step->from_ns;
	thread->polls_for = thread->polls_for ?: step->polls_for;
	thread->state_ns[step->state] += step->until_ns - step->from_ns;
	if (step->state == PATH_BLOCKED &&
	    (!thread->longest_wait || part->ns > thread->longest_wait->ns))
		thread->longest_wait = part;
	if (step->thread_index != summing->last_thread_index)
		summing->stretch_until_ns = step->until_ns;
	summing->last_thread_index = step->thread_index;
	if (summing->stretch_until_ns - step->from_ns > thread->longest_ns) {
		thread->longest_ns = summing->stretch_until_ns - step->from_ns;
		thread->longest_from_ns = step->from_ns;
	}
	return true;
}

static int compare_threads(const void *left, const void *right)
{
	const struct path_thread *a = left, *b = right;

	return compare_u64(a->longest_from_ns, b->longest_from_ns);
}

bool path_parts_find(const struct wait_analysis *analysis, struct path_parts *out)
{
	const struct traced_thread *last = path_last_thread(analysis);

	if (!last)
		return true;

	scoped(free) uint32_t *places =
		calloc(correlator_totals(analysis->correlator)->threads, sizeof(*places));
	struct summing summing = { analysis->correlator, out, places, UINT32_MAX };

	out->process = correlator_process(analysis->correlator, 0);
	out->from_ns = out->process->start_ns;
	out->until_ns = out->process->end_ns;
	out->parts.value_size = sizeof(struct path_part);
	if (!places || !path_walk_to_exit(analysis, add_step, &summing))
		return false;
	vec_sort(&out->threads, compare_threads);
	return true;
}

void cleanup_path_parts(struct path_parts *path)
{
	intern_deinit(&path->parts);
	vec_deinit(&path->threads);
}

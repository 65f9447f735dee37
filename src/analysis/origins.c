#include "analysis/origins.h"

#include "analysis/frames.h"

/* How much a stack says about the application's code. */
enum rank {
	RANK_NO_LINE,
	RANK_NATIVE_LINE, /* which may also be a runtime's, if that has debug information */
	RANK_MANAGED_LINE,
};

static enum rank find_rank(const struct stack *stack)
{
	const struct source_location *leaf = stack_application_leaf(stack);

	if (leaf && stack_has_managed_code(stack))
		return RANK_MANAGED_LINE;
	return leaf && leaf->line ? RANK_NATIVE_LINE : RANK_NO_LINE;
}

static enum rank rank_of(struct origins *origins, const struct stack *stack)
{
	if (!vec_cover(&origins->ranks, stack->index))
		return find_rank(stack);

	uint8_t *known = &origins->ranks.items[stack->index];

	if (!*known)
		*known = find_rank(stack) + 1;
	return *known - 1;
}

static const struct origin *keep(struct origins *origins, const char *comm,
				 const struct stack *stack, enum origin_kind kind)
{
	uintptr_t key[] = { (uintptr_t)comm, (uintptr_t)stack, kind };
	bool is_new;

	origins->all.value_size = sizeof(struct origin);

	struct origin *origin = intern(&origins->all, key, sizeof(key), &is_new);

	if (origin && is_new)
		*origin = (struct origin){ comm, stack, stack_application_leaf(stack), kind };
	return origin;
}

const struct origin *origin_of_work(struct origins *origins, const struct thread_work *thread,
				    const struct stack *stack)
{
	const struct origin *origin = thread->origin ?: thread->process->origin;

	return origin && rank_of(origins, origin->stack) > rank_of(origins, stack) ? origin : NULL;
}

/* Work may pass through several threads and processes, as from a handler to `sh -c` to a tool. */
static const struct origin *from_waker(struct origins *origins, const struct thread_work *thread,
				       const struct thread_work *waker, enum origin_kind kind)
{
	const struct stack *stack = thread->waker.stack;

	if (!waker || thread->waker.kind != WAKER_THREAD)
		return NULL;

	const struct origin *earlier = origin_of_work(origins, waker, stack);

	if (earlier)
		return kind == ORIGIN_STARTED ? keep(origins, earlier->comm, earlier->stack, kind)
					      : earlier;
	return rank_of(origins, stack) ? keep(origins, thread->by.name, stack, kind) : NULL;
}

void origins_start_thread(struct origins *origins, struct thread_work *thread,
			  const struct thread_work *parent)
{
	if (parent && parent->process != thread->process)
		thread->process->origin = from_waker(origins, thread, parent, ORIGIN_STARTED);
	else
		origins_wake_thread(origins, thread, parent);
}

void origins_wake_thread(struct origins *origins, struct thread_work *thread,
			 const struct thread_work *waker)
{
	/* These run many tasks in turn, without a wakeup for each. */
	thread->origin = thread->is_event_loop || thread->process->has_goroutines
				 ? NULL
				 : from_waker(origins, thread, waker, ORIGIN_WOKE);
}

const struct origin *origin_of_park(struct origins *origins, const char *comm,
				    const struct stack *parked, const struct stack *own)
{
	return rank_of(origins, parked) > rank_of(origins, own)
		       ? keep(origins, comm, parked, ORIGIN_PARKED)
		       : NULL;
}

const char *origin_words(const struct origin *origin)
{
	static const char *const words[] = { [ORIGIN_WOKE] = "asked by",
					     [ORIGIN_STARTED] = "started by",
					     [ORIGIN_PARKED] = "awaited by" };

	return words[origin->kind];
}

void origins_deinit(struct origins *origins)
{
	intern_deinit(&origins->all);
	vec_deinit(&origins->ranks);
}

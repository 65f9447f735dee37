#include "analysis/critical_path.h"

#include "base/numbers.h"
#include "base/scoped.h"

struct wait_node {
	uint64_t start_ns;
	uint64_t woken_ns;
	uint64_t end_ns;
	uint32_t stack_index;
	uint32_t waker : 31; /* a thread's index if `is_followed`, or else an enum waker_kind */
	uint32_t is_followed : 1;
};

bool wait_graph_add(struct wait_graph *graph, const struct wait *wait,
		    const struct traced_thread *waker)
{
	/* A thread that was woken before it could block did not wait for its waker. */
	bool is_followed = waker && waker != wait->thread &&
			   (wait->woken_ns > wait->start_ns || wait->is_first);
	struct wait_node node = { wait->start_ns,
				  wait->woken_ns,
				  wait->end_ns,
				  wait->stack->index,
				  is_followed ? waker->index : wait->waker.kind,
				  is_followed };

	return vec_cover(&graph->by_thread, wait->thread->index) &&
	       vec_push(&graph->by_thread.items[wait->thread->index].nodes, node);
}

void wait_graph_deinit(struct wait_graph *graph)
{
	vec_for_each(list, &graph->by_thread)
		vec_deinit(&list->nodes);
	vec_deinit(&graph->by_thread);
	polling_deinit(&graph->polling);
}

struct walk {
	const struct wait_graph *graph;
	size_t *passed; /* by thread index: how many of its waits lie behind the walk */
	uint32_t thread_index;
	uint64_t from_ns;
	uint64_t time_ns;
	const struct finish *polled; /* the walk leaves the thread for it, at its time; or NULL */
	path_visitor *visit;
	void *context;
};

/* The thread's last wait that had begun by now. Time only goes back, so each is passed once. */
static const struct wait_node *take_wait(struct walk *walk)
{
	if (walk->thread_index >= walk->graph->by_thread.count)
		return NULL;

	const struct wait_list *list = &walk->graph->by_thread.items[walk->thread_index];
	size_t *passed = &walk->passed[walk->thread_index];

	while (*passed < list->nodes.count) {
		const struct wait_node *node = &list->nodes.items[list->nodes.count - ++*passed];

		if (node->start_ns <= walk->time_ns)
			return node;
	}
	return NULL;
}

static bool step_back(struct walk *walk, uint64_t to_ns, struct path_step step)
{
	step.thread_index = walk->thread_index;
	step.from_ns = max_u64(to_ns, walk->from_ns);
	if (walk->polled) {
		step.from_ns = max_u64(step.from_ns, walk->polled->time_ns);
		step.polls_for = walk->polled->thread;
	}
	step.until_ns = walk->time_ns;
	if (step.from_ns >= step.until_ns)
		return true;
	walk->time_ns = step.from_ns;
	return walk->visit(walk->context, &step);
}

static bool cross_wait(struct walk *walk, const struct wait_node *node)
{
	/* The path may enter a thread in mid-wait: one that is being joined, or after lost events.
	 */
	bool is_followed = node->is_followed && node->woken_ns <= walk->time_ns;
	struct path_step blocked = { .state = PATH_BLOCKED,
				     .waker = node->is_followed ? WAKER_UNKNOWN : node->waker,
				     .stack_index = node->stack_index };

	if (!walk->polled && blocked.waker == WAKER_TIMER && node->end_ns <= walk->time_ns)
		walk->polled =
			polling_find(&walk->graph->polling, walk->thread_index, node->start_ns);
	if (!step_back(walk, node->end_ns, (struct path_step){ .state = PATH_RUNNING }) ||
	    !step_back(walk, node->woken_ns, (struct path_step){ .state = PATH_RUNNABLE }) ||
	    (!is_followed && !step_back(walk, node->start_ns, blocked)))
		return false;
	if (walk->polled && walk->time_ns <= walk->polled->time_ns)
		walk->thread_index = walk->polled->thread->index;
	else if (is_followed)
		walk->thread_index = node->waker;
	else
		return true;
	walk->polled = NULL;
	return true;
}

bool path_walk(const struct wait_graph *graph, uint32_t thread_index, uint64_t from_ns,
	       uint64_t until_ns, path_visitor *visit, void *context)
{
	scoped(free) size_t *passed = calloc(graph->by_thread.count + 1, sizeof(*passed));
	struct walk walk = { graph, passed, thread_index, from_ns, until_ns, NULL, visit, context };

	if (!passed)
		return false;
	while (walk.time_ns > from_ns) {
		const struct wait_node *node = take_wait(&walk);

		if (!node)
			return step_back(&walk, from_ns,
					 (struct path_step){ .state = PATH_RUNNING });
		if (!cross_wait(&walk, node))
			return false;
	}
	return true;
}

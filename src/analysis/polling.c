#include "analysis/polling.h"

#include "analysis/frames.h"
#include "base/numbers.h"
#include "base/sorted.h"

/*
 * A loop with a fixed schedule may end together with other work by chance. So that work must have
 * lasted through this many sleeps for each one that the loop still began or finished after it.
 */
#define SLEEPS_PER_LATE_SLEEP 4
/* A loop may notice the end, and sleep once more before it tests its condition. */
#define LATE_SLEEPS 2
#define SLEEPS_KEPT (SLEEPS_PER_LATE_SLEEP * LATE_SLEEPS)
/* A thread that waits for work more often than this is never done. */
#define LEAST_WORK_NS (20 * NS_PER_MS)

struct sleep {
	uint64_t start_ns;
	uint64_t end_ns;
};

struct poller {
	const struct stack *site;	  /* of its last sleep, or NULL */
	struct sleep sleeps[SLEEPS_KEPT]; /* the latest of those in a row, the last first */
	uint32_t count;
	uint64_t finished_ns; /* when it last began to wait for another thread, or 0 */
	bool has_given_work;  /* it has started or woken a thread since its last sleep */
	bool has_checked_child;
	bool sleeps_for_child;
};

struct loop_key {
	uint64_t thread_index;
	uint64_t last_start_ns;
};

struct sleep_loop {
	const struct traced_thread *thread;
	const struct stack *site;
	uint64_t end_ns;
	/* Work that ended after `late_ns` counts if it had begun by `early_ns`; 0 for none. */
	struct {
		uint64_t early_ns;
		uint64_t late_ns;
	} bounds[LATE_SLEEPS];
};

static struct poller *find_poller(const struct polling *polling, const struct traced_thread *thread)
{
	return thread->index < polling->threads.count ? polling->threads.items[thread->index]
						      : NULL;
}

/* NULL when out of memory. */
static struct poller *poller_of(struct polling *polling, const struct traced_thread *thread)
{
	if (!vec_cover(&polling->threads, thread->index))
		return NULL;

	struct poller **poller = &polling->threads.items[thread->index];

	return *poller ?: (*poller = calloc(1, sizeof(**poller)));
}

/* An interpreter or a JIT may reach one line of the program by several native stacks. */
static bool is_same_site(const struct stack *a, const struct stack *b)
{
	if (!a || a == b)
		return a;

	const struct source_location *left = stack_application_leaf(a);
	const struct source_location *right = left ? stack_application_leaf(b) : NULL;

	return right && left->line == right->line && !strcmp(left->function, right->function);
}

/* Whether the thread did little else during its last sleeps. */
static bool mostly_slept(const struct poller *poller, uint32_t count)
{
	uint64_t ns = 0;

	if (poller->count < count)
		return false;
	for (uint32_t i = 0; i < count; i++)
		ns += poller->sleeps[i].end_ns - poller->sleeps[i].start_ns;
	return ns > less_or_zero(poller->sleeps[0].end_ns, poller->sleeps[count - 1].start_ns) / 2;
}

static bool end_loop(struct polling *polling, struct poller *poller,
		     const struct traced_thread *thread)
{
	struct sleep_loop found = { thread, poller->site, poller->sleeps[0].end_ns };
	struct loop_key key = { thread->index, poller->sleeps[0].start_ns };

	for (uint32_t i = 0; i < LATE_SLEEPS; i++) {
		uint32_t count = (i + 1) * SLEEPS_PER_LATE_SLEEP;

		if (!mostly_slept(poller, count))
			break;
		found.bounds[i].early_ns = poller->sleeps[count - 1].end_ns;
		found.bounds[i].late_ns = poller->sleeps[i + 1].end_ns;
	}
	poller->count = 0;
	if (!found.bounds[0].early_ns)
		return true;
	polling->loops.value_size = sizeof(found);

	struct sleep_loop *loop = intern(&polling->loops, &key, sizeof(key), NULL);

	if (loop)
		*loop = found;
	return loop;
}

/* One that starts or wakes a thread between its sleeps sets the pace, and does not poll. */
static bool add_sleep(struct polling *polling, struct poller *poller, const struct wait *wait)
{
	if ((poller->has_given_work || !is_same_site(poller->site, wait->stack->user)) &&
	    !end_loop(polling, poller, wait->thread))
		return false;
	memmove(poller->sleeps + 1, poller->sleeps, sizeof(poller->sleeps) - sizeof(struct sleep));
	poller->sleeps[0] = (struct sleep){ wait->start_ns, wait->end_ns };
	poller->count += poller->count < SLEEPS_KEPT;
	poller->site = wait->stack->user;
	poller->has_given_work = false;
	return true;
}

static bool add_finish(struct polling *polling, uint32_t process_index, struct finish finish)
{
	return vec_cover(&polling->processes, process_index) &&
	       vec_push(&polling->processes.items[process_index].list, finish);
}

/* A periodic thread's last wait is ended by the order to stop, and is no wait for work. */
static bool add_wait_for_work(struct polling *polling, struct poller *poller,
			      const struct wait *wait)
{
	struct finish finish = { wait->thread, poller->site,
				 poller->finished_ns ?: wait->thread->start_ns, wait->start_ns,
				 wait->is_finished ? wait->woken_ns : UINT64_MAX };

	poller->finished_ns = wait->start_ns;
	if (!wait->waker.has_ended && wait->waker.thread &&
	    wait->waker.thread->process == wait->thread->process &&
	    !end_loop(polling, poller, wait->thread))
		return false;
	return finish.time_ns < finish.since_ns + LEAST_WORK_NS ||
	       is_same_site(poller->site, wait->stack->user) || stack_is_background(wait->stack) ||
	       add_finish(polling, wait->thread->process->index, finish);
}

bool polling_add_wait(struct polling *polling, const struct wait *wait,
		      const struct traced_thread *waker, bool is_futex)
{
	struct poller *giver = waker ? find_poller(polling, waker) : NULL;

	if (giver && (wait->is_first || waker->process == wait->thread->process))
		giver->has_given_work = true;
	if (wait->is_first)
		return true;

	struct poller *poller = poller_of(polling, wait->thread);
	bool is_sleep = wait->waker.kind == WAKER_TIMER;

	if (!poller)
		return false;
	poller->sleeps_for_child = is_sleep && poller->has_checked_child;
	poller->has_checked_child = false;
	if (is_sleep)
		return add_sleep(polling, poller, wait);
	return (!waker && (wait->is_finished || !is_futex)) ||
	       add_wait_for_work(polling, poller, wait);
}

bool polling_add_child_check(struct polling *polling, const struct traced_thread *thread)
{
	struct poller *poller = poller_of(polling, thread);

	if (poller)
		poller->has_checked_child = true;
	return poller;
}

bool polling_sleeps_for_child(const struct polling *polling, const struct traced_thread *thread)
{
	const struct poller *poller = find_poller(polling, thread);

	return poller && poller->sleeps_for_child;
}

bool polling_end_thread(struct polling *polling, const struct traced_thread *thread)
{
	struct poller *poller = find_poller(polling, thread);
	struct finish finish = { thread, poller ? poller->site : NULL, thread->start_ns,
				 thread->end_ns, UINT64_MAX };

	if (poller) {
		if (!end_loop(polling, poller, thread))
			return false;
		free(poller);
		polling->threads.items[thread->index] = NULL;
	}
	return !thread->has_exited || add_finish(polling, thread->process->index, finish);
}

bool polling_end_process(struct polling *polling, const struct traced_thread *ender)
{
	const struct traced_process *process = ender->process;

	return !process->has_exited || process->parent_index == NO_PARENT ||
	       add_finish(polling, process->parent_index,
			  (struct finish){ ender, NULL, process->start_ns, process->end_ns,
					   UINT64_MAX });
}

static int compare_finishes(const void *left, const void *right)
{
	const struct finish *a = left, *b = right;

	return compare_u64(a->time_ns, b->time_ns)
		       ?: compare_u64(a->thread->index, b->thread->index);
}

void polling_finish(struct polling *polling)
{
	vec_for_each(process, &polling->processes)
		vec_sort(&process->list, compare_finishes);
}

const struct finish *polling_find(const struct polling *polling, uint32_t thread_index,
				  uint64_t start_ns)
{
	struct loop_key key = { thread_index, start_ns };
	const struct sleep_loop *loop = intern_find(&polling->loops, &key, sizeof(key));

	if (!loop || loop->thread->process->index >= polling->processes.count)
		return NULL;

	const struct finishes *finishes = &polling->processes.items[loop->thread->process->index];
	size_t count = count_up_to(&finishes->list, time_ns, loop->end_ns);

	for (size_t i = 0; i < LATE_SLEEPS && loop->bounds[i].early_ns; i++)
		for (; count && finishes->list.items[count - 1].time_ns > loop->bounds[i].late_ns;
		     count--) {
			const struct finish *finish = &finishes->list.items[count - 1];

			/* Workers that sleep in one place do the same job, side by side. */
			if (finish->thread != loop->thread &&
			    !is_same_site(finish->sleep_site, loop->site) &&
			    finish->until_ns >= loop->end_ns &&
			    finish->since_ns <= loop->bounds[i].early_ns)
				return finish;
		}
	return NULL;
}

void polling_deinit(struct polling *polling)
{
	vec_for_each(poller, &polling->threads)
		free(*poller);
	vec_for_each(process, &polling->processes)
		vec_deinit(&process->list);
	vec_deinit(&polling->threads);
	vec_deinit(&polling->processes);
	intern_deinit(&polling->loops);
}

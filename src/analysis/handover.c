#include "analysis/handover.h"

struct handover {
	const struct correlator *old_correlator;
	const struct purposes *old;
	struct purposes *new;
	struct processes *processes; /* the new tables */
	struct stacks *stacks;
	struct map copies; /* of works, rows and connections, by the original's address */
	uint64_t time_ns;
};

static void cleanup_handover(struct handover *handover)
{
	map_deinit(&handover->copies, NULL);
}

static void *copy_of(const struct handover *handover, const void *original)
{
	return map_get(&handover->copies, (uintptr_t)original);
}

static bool note_copy(struct handover *handover, const void *original, void *copy)
{
	return copy && map_put(&handover->copies, (uintptr_t)original, copy);
}

/* These two give the task in the new table, or NULL if it has ended. */

static struct thread *same_thread(const struct handover *handover, const struct traced_thread *old)
{
	return old->has_exited ? NULL : processes_find_thread(handover->processes, old->tid);
}

static struct process *same_process(const struct handover *handover,
				    const struct traced_process *old)
{
	return old->has_exited ? NULL : processes_find(handover->processes, old->pid);
}

/* ---- Connections ---- */

/* Makes a key point into the new tables. */
static bool move_key(struct handover *handover, struct process *process, struct profile_key *key)
{
	struct connections *table = &handover->new->connections;

	key->comm = intern_string(&handover->processes->names, key->comm);
	key->container = process->public.container;
	key->stack = stacks_copy(handover->stacks, handover->processes, process, key->stack);
	key->reason.origin = NULL;
	if (key->reason.on)
		key->reason.on = conversation_address(table, key->reason.on);
	key->target = conversation_address(table, key->target);
	return key->comm && key->stack;
}

static struct profile_row *copy_exchange_row(struct handover *handover, struct process *process,
					     const struct profile_row *old)
{
	struct connections *table = &handover->new->connections;
	struct profile_row *row = copy_of(handover, old);
	struct profile_key key = old->key;

	if (row)
		return row;
	row = move_key(handover, process, &key) ? rows_find(&table->exchanges, &key) : NULL;
	return note_copy(handover, old, row) ? row : NULL;
}

static bool copy_connection(struct handover *handover, struct process *process,
			    struct process_work *work, uint64_t fd, const struct connection *old)
{
	struct connection *new = map_add_zeroed(&work->connections, fd, sizeof(*new));

	if (!note_copy(handover, old, new))
		return false;

	const struct thread_work *thread =
		copy_of(handover, work_of_thread(&handover->old->work, old->thread_index));

	*new = *old;
	new->name = old->name ? strdup(old->name) : NULL;
	new->address = conversation_address(&handover->new->connections, old->address);
	new->row = old->row ? copy_exchange_row(handover, process, old->row) : NULL;
	new->comm = intern_string(&handover->processes->names, old->comm ?: "");
	new->thread_index = thread ? thread->index : UINT32_MAX;
	new->polled_ns = new->own_ns = 0;
	new->is_listed = false;
	if (old->is_listed && old->side == SIDE_SERVER)
		conversation_list(&handover->new->connections, work, new, true, handover->time_ns);
	return new->comm && !new->name == !old->name && !new->row == !old->row;
}

static bool copy_connections(struct handover *handover, struct process *process,
			     const struct process_work *old, struct process_work *new)
{
	const struct connection *exchange;

	map_for_each(slot, &old->connections)
		if (!copy_connection(handover, process, new, slot->key, slot->value))
			return false;
	TAILQ_FOREACH(exchange, &old->exchanges, link)
	conversation_list(&handover->new->connections, new, copy_of(handover, exchange), true,
			  handover->time_ns);
	return true;
}

static bool copy_parks(struct handover *handover, struct process *process,
		       const struct process_work *old, struct process_work *new)
{
	vec_for_each(parked, &old->parked) {
		struct parked_goroutine copy = { parked->id, handover->time_ns,
						 .key = parked->key };

		if (!move_key(handover, process, &copy.key) || !vec_push(&new->parked, copy))
			return false;
	}
	return true;
}

/* ---- Threads and processes ---- */

static bool copy_threads(struct handover *handover)
{
	vec_for_each(at, &handover->old->work.threads) {
		const struct thread_work *old = *at;
		const struct thread *thread =
			old ? same_thread(handover,
					  correlator_thread(handover->old_correlator, old->index))
			    : NULL;

		if (!thread)
			continue;

		struct thread_work *new = purposes_thread(handover->new, &thread->public);

		if (!note_copy(handover, old, new) ||
		    !note_copy(handover, old->process, new->process))
			return false;
		new->has_served = old->has_served;
		new->is_event_loop = old->is_event_loop;
		new->last_fd = old->last_fd;
	}
	return true;
}

static bool copy_processes(struct handover *handover)
{
	for (uint32_t i = 0; i < handover->old->work.processes.count; i++) {
		const struct process_work *old = handover->old->work.processes.items[i];
		struct process_work *new = copy_of(handover, old);
		struct process *process =
			same_process(handover, correlator_process(handover->old_correlator, i));

		if (!new || !process)
			continue;
		new->is_server = old->is_server;
		new->has_requests = old->has_requests;
		new->waits_for_input = old->waits_for_input;
		new->has_goroutines = old->has_goroutines;
		new->has_parked_requests = old->has_parked_requests;
		if (!copy_connections(handover, process, old, new) ||
		    !copy_parks(handover, process, old, new))
			return false;
	}
	return true;
}

/* After the requests that they help with. */
static void copy_helpers(struct handover *handover)
{
	vec_for_each(old, &handover->old->work.threads) {
		struct thread_work *new = copy_of(handover, *old);

		if (new &&thread_is_helping(*old)) {
			thread_help(new, copy_of(handover, (*old)->helps), handover->time_ns);
			thread_count_as_helper(new, (*old)->is_counted, handover->time_ns);
		}
		if (new)
			new->engaged_ns = (*old)->engaged_ns;
	}
}

/* ---- Locks ---- */

static bool copy_takers(struct handover *handover, const struct lock *old,
			struct lock_finder *finder)
{
	size_t count = 0;

	for (const struct lock_user *taker = old->takers;
	     taker < old->takers + ARRAY_SIZE(old->takers); taker++) {
		const struct thread *thread =
			taker->thread ? same_thread(handover, taker->thread) : NULL;

		if (!thread)
			continue;

		struct lock *new = lock_finder_add_file(finder, old->name);
		const struct stack *stack = stacks_copy(handover->stacks, handover->processes,
							thread->process, taker->stack);

		if (!new || !stack)
			return false;
		new->takers[count++] = (struct lock_user){ &thread->public, stack };
	}
	return true;
}

static bool copy_locks(struct handover *handover, const struct lock_finder *old,
		       struct lock_finder *new)
{
	map_for_each(slot, &old->evidence) {
		struct process *process = same_process(handover, slot->value);

		if (process && !map_put(&new->evidence, slot->key, &process->public))
			return false;
	}
	intern_for_each(struct lock, lock, &old->locks)
		if (!copy_takers(handover, lock, new))
			return false;
	return true;
}

bool report_hand_over(struct open_report from, struct open_report to, uint64_t time_ns)
{
	scoped(handover) struct handover handover = { from.correlator,
						      &from.report->profile.purposes,
						      &to.report->profile.purposes,
						      .time_ns = time_ns };

	correlator_lend_tables(to.correlator, &handover.processes, &handover.stacks);
	handover.new->connections.start_ns = time_ns;
	if (!copy_threads(&handover) || !copy_processes(&handover))
		return false;
	copy_helpers(&handover);
	return copy_locks(&handover, &from.report->waits.locks.finder,
			  &to.report->waits.locks.finder);
}

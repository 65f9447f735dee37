#include "analysis/requests.h"

/* After so many messages without a word in return, nobody is waiting for one. */
#define ONE_WAY_MESSAGES 8
#define MAX_STEPS 32768
#define STEP_READS 4 /* how often, on average, a step may be read */

static bool steps_are_alike(const struct request_step *a, const struct request_step *b)
{
	const struct profile_key *left = &a->row->key, *right = &b->row->key;
	enum cause_kind kind = row_cause_kind(a->row, a->state);

	if (kind != row_cause_kind(b->row, b->state))
		return false;
	if (kind == CAUSE_FILE || kind == CAUSE_CALL)
		return left->syscall.number == right->syscall.number &&
		       left->target == right->target;
	return kind == CAUSE_NO_CPU || left->reason.on == right->reason.on;
}

static void add_part(struct request_step *parts, size_t *count, size_t most,
		     struct request_step step)
{
	size_t i = 0;

	while (i < *count && !steps_are_alike(&parts[i], &step))
		i++;
	if (i == most)
		return;
	if (i == *count)
		parts[(*count)++] = step;
	else
		parts[i].ns += step.ns;
}

static int compare_steps(const void *left, const void *right)
{
	return compare_u64(((const struct request_step *)right)->ns,
			   ((const struct request_step *)left)->ns);
}

/* By what its thread did meanwhile, and the threads that were woken to help. */
static void explain_request(struct connections *table, const struct process_work *process,
			    const struct connection *connection, struct slow_request *request)
{
	struct request_step parts[64] = {};
	size_t count = 0;

	for (size_t i = process->steps.count; i--;) {
		struct request_step step = process->steps.items[i];

		if (step.end_ns <= request->start_ns)
			break;
		if (!table->step_budget)
			return;
		table->step_budget--;
		step.ns = min_u64(step.ns, step.end_ns - request->start_ns);
		if (step.goroutine
			    ? step.goroutine == connection->goroutine
			    : step.thread_index == connection->thread_index || step.is_helper)
			add_part(parts, &count, ARRAY_SIZE(parts), step);
	}
	qsort(parts, count, sizeof(*parts), compare_steps);
	for (size_t i = 0; i < REQUEST_PARTS; i++) {
		request->parts[i] = parts[i];
		request->parts[i].ns = min_u64(parts[i].ns, request->ns);
	}
}

static void keep_if_slow(struct connections *table, const struct process_work *process,
			 const struct connection *connection, uint64_t ns, bool is_answered)
{
	size_t at = table->slowest.count;

	if (at == SLOWEST_REQUESTS && ns <= table->slowest.items[--at].ns)
		return;
	if (!vec_cover(&table->slowest, at)) {
		table->is_out_of_memory = true;
		return;
	}
	for (; at && table->slowest.items[at - 1].ns < ns; at--)
		table->slowest.items[at] = table->slowest.items[at - 1];
	table->slowest.items[at] = (struct slow_request){
		connection->address,  conversation_address(table, socket_remote(connection->name)),
		connection->comm,     "",
		connection->pid,      connection->tid,
		connection->start_ns, ns,
		is_answered,
	};
	memcpy(table->slowest.items[at].first_line, connection->first_line, FIRST_LINE_BYTES);
	explain_request(table, process, connection, &table->slowest.items[at]);
}

void end_request(struct connections *table, struct process_work *process,
		 struct connection *connection, bool is_answered, uint64_t time_ns)
{
	uint64_t ns = less_or_zero(time_ns, connection->start_ns);

	/* A goodbye gets no reply, and neither does a request that has only just come. */
	if (is_answered || (connection->is_listed && ns >= 100 * NS_PER_MS)) {
		struct profile_row *row = rows_find(
			&table->requests, &(struct profile_key){ .target = connection->address });

		table->is_out_of_memory |= !row || !latency_add(&row->tally.latency, ns);
		if (row) {
			row->tally.calls++;
			row->tally.unfinished += !is_answered;
		}
		keep_if_slow(table, process, connection, ns, is_answered);
	}
	conversation_list(table, process, connection, false, time_ns);
	connection->is_open = false;
}

void receive_request(struct connections *table, struct thread_work *thread,
		     struct connection *connection, const struct call *call)
{
	struct process_work *process = thread->process;

	/* While more of it keeps the server waiting, the request has not begun. */
	if (connection->is_open && !call->blocked_ns &&
	    (connection->thread_index != thread->index ||
	     thread->polled_ns == connection->polled_ns))
		return;
	if (connection->is_open && !connection->has_replied &&
	    ++connection->messages >= ONE_WAY_MESSAGES)
		connection->is_one_way = true;
	conversation_begin(table, thread, connection, call, call->end_ns);
	if (!connection->is_listed)
		return;
	process->has_requests = true;
	if (process->has_goroutines)
		thread_help(thread, process, call->end_ns);
	else
		thread->has_served = true;
}

void add_request_step(struct connections *table, struct process_work *process,
		      struct request_step step)
{
	if (process->steps.count == MAX_STEPS) {
		process->steps.count = MAX_STEPS / 2;
		memcpy(process->steps.items, process->steps.items + MAX_STEPS / 2,
		       MAX_STEPS / 2 * sizeof(step));
	}
	table->is_out_of_memory |= !vec_push(&process->steps, step);
	table->step_budget +=
		STEP_READS * (table->slowest.count < SLOWEST_REQUESTS ? SLOWEST_REQUESTS : 1);
}

void connections_note_step(struct connections *table, struct thread_work *thread,
			   const struct profile_row *row, const struct charge *charge)
{
	bool is_helper = thread_is_helping(thread);
	struct process_work *process = is_helper ? thread->helps : thread->process;
	struct request_step step = { row,	    charge->time_ns, charge->ns, 0,
				     thread->index, charge->state,   is_helper };

	if (row->purpose == PURPOSE_IDLE && charge->state == STATE_BLOCKED_IN_CALL)
		return;
	if (!process->requests.count ||
	    (!is_helper && !thread->held_requests && !row->key.reason.exchange))
		return;
	step.is_helper |= process->has_goroutines;
	add_request_step(table, process, step);
}

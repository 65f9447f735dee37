#include "analysis/conversation.h"

const char *conversation_address(struct connections *table, const char *address)
{
	const char *kept = intern_string(&table->addresses, plain_address(address).text);

	table->is_out_of_memory |= !kept;
	return kept ? kept : "";
}

void conversation_list(struct connections *table, struct process_work *process,
		       struct connection *connection, bool is_listed, uint64_t time_ns)
{
	struct thread_work *thread = work_of_thread(table->work, connection->thread_index);
	uint32_t step = is_listed ? 1 : -1;

	if (connection->is_listed == is_listed)
		return;
	connection->is_listed = is_listed;
	if (connection->side == SIDE_CLIENT) {
		if (is_listed)
			TAILQ_INSERT_TAIL(&process->exchanges, connection, link);
		else
			TAILQ_REMOVE(&process->exchanges, connection, link);
		level_set(&process->awaited, process->awaited.count + step, time_ns);
		if (thread)
			thread->open_exchanges += step;
		return;
	}
	if (connection->goroutine && is_listed)
		table->is_out_of_memory |=
			!map_put(&process->serving, connection->goroutine, connection);
	else if (connection->goroutine)
		map_remove(&process->serving, connection->goroutine);
	if (thread && !client_of(thread))
		thread->engaged_ns = time_ns;
	if (thread)
		thread->held_requests += step;
	level_set(&process->requests, process->requests.count + step, time_ns);
	if (!process->requests.count) {
		level_set(&process->helpers, 0, time_ns);
		process->epoch++;
		process->steps.count = 0;
	}
}

void conversation_begin(struct connections *table, struct thread_work *thread,
			struct connection *connection, const struct call *call, uint64_t time_ns)
{
	struct call_text parts = call_parts(call);

	/* The body of a request may come after its first line. */
	if (table->has_contents && !(connection->is_open && connection->side == SIDE_SERVER) &&
	    !call_first_line(&parts, connection->first_line, FIRST_LINE_BYTES))
		*connection->first_line = '\0';
	conversation_list(table, thread->process, connection, false, time_ns);
	connection->is_open = true;
	connection->goroutine = call->goroutine;
	connection->thread_index = thread->index;
	connection->pid = call->thread->process->pid;
	connection->tid = call->thread->tid;
	connection->comm = call->thread->comm;
	connection->start_ns = time_ns;
	connection->polled_ns = thread->polled_ns;
	connection->own_ns = 0;
	conversation_list(table, thread->process, connection, !connection->is_one_way, time_ns);
}

#include "analysis/exchanges.h"

#include "analysis/parks.h"

void begin_exchange(struct connections *table, struct thread_work *thread,
		    struct connection *connection, const struct call *call, enum cause_kind kind)
{
	struct profile_key key = {
		.comm = call->thread->comm,
		.container = call->thread->process->container,
		.stack = call->stack,
		.target = connection->address,
		.syscall = call->syscall,
		.is_in_call = true,
		.reason = { .on = connection->address,
			    .origin = origin_of_work(&table->origins, thread, call->stack),
			    .kind = kind,
			    .is_for_requests =
				    thread_is_helping(thread) ||
				    (thread->has_served && thread->process->requests.count) },
	};

	connection->row = rows_find(&table->exchanges, &key);
	table->is_out_of_memory |= !connection->row;
	if (connection->row)
		conversation_begin(table, thread, connection, call, call->start_ns);
}

/*
 * An event loop may be busy long after a reply has come, and that is not the peer's doing. So only
 * the time for which the sender was blocked counts. Where another thread or a goroutine takes the
 * reply, whoever sent is free to wait, and all of the time does.
 */
static uint64_t waited_ns(const struct connections *table, const struct process_work *process,
			  const struct connection *connection, const struct thread_work *receiver,
			  uint64_t time_ns)
{
	const struct thread_work *sender = work_of_thread(table->work, connection->thread_index);
	uint64_t ns = less_or_zero(time_ns, max_u64(connection->start_ns, table->start_ns));

	if (process->has_goroutines || (receiver && receiver != sender))
		return ns;
	return min_u64(ns, connection->own_ns +
				   (sender ? sender->polled_ns - connection->polled_ns : 0));
}

static void keep_first_line(struct connections *table, const struct connection *connection)
{
	size_t index = intern_index(connection->row);
	char *line = map_get_or_add(&table->first_lines, index, FIRST_LINE_BYTES);

	table->is_out_of_memory |= !line;
	if (line)
		memcpy(line, connection->first_line, FIRST_LINE_BYTES);
}

const char *connections_first_line(const struct connections *table, const struct profile_row *row)
{
	bool is_exchange = intern_find(&table->exchanges, &row->key, sizeof(row->key)) == row;

	return (is_exchange ? map_get(&table->first_lines, intern_index(row)) : NULL) ?: "";
}

/* Go's and Java's HTTP clients send from a goroutine or thread of their own, while the caller
 * parks. */
static void find_asker(struct connections *table, struct process_work *process,
		       struct connection *connection, uint64_t time_ns)
{
	struct profile_key key = connection->row->key;
	const struct origin *origin = parks_awaiting(table, process, connection, time_ns);

	if (!origin)
		return;
	key.reason.origin = origin;
	process->has_askers = true;

	struct profile_row *row = rows_find(&table->exchanges, &key);

	table->is_out_of_memory |= !row;
	connection->row = row ?: connection->row;
}

void end_exchange(struct connections *table, struct process_work *process,
		  struct connection *connection, const struct thread_work *receiver,
		  uint64_t time_ns)
{
	uint64_t ns = waited_ns(table, process, connection, receiver, time_ns);
	bool was_awaited = connection->is_listed && ns >= NS_PER_MS;

	conversation_list(table, process, connection, false, time_ns);
	connection->is_open = false;
	/* A last word before closing, such as TLS's alert, expects no reply. */
	if (!connection->row || (!receiver && !was_awaited))
		return;
	if (process->parked.count && !connection->row->key.error)
		find_asker(table, process, connection, time_ns);

	struct tally *tally = &connection->row->tally;

	if (*connection->first_line &&
	    less_or_zero(time_ns, connection->start_ns) > tally->latency.max_ns)
		keep_first_line(table, connection);
	tally->calls++;
	tally->unfinished += !receiver;
	tally->ns[STATE_BLOCKED_IN_CALL] += ns;
	table->is_out_of_memory |=
		!latency_add(&tally->latency, less_or_zero(time_ns, connection->start_ns));
}

bool is_connecting(const struct connection *connection)
{
	return connection->is_open && connection->row->key.reason.kind == CAUSE_CONNECT;
}

void end_connect(struct connections *table, struct thread_work *thread,
		 struct connection *connection, uint32_t error, uint64_t time_ns)
{
	struct profile_key key = connection->row->key;

	key.error = error;

	struct profile_row *row = rows_find(&table->exchanges, &key);

	table->is_out_of_memory |= !row;
	if (row && error) {
		row->tally.errors++;
		row->last_failure_ns = time_ns;
		connection->row = row;
	}
	end_exchange(table, thread->process, connection, thread, time_ns);
}

void send_to_peer(struct connections *table, struct thread_work *thread,
		  struct connection *connection, const struct call *call)
{
	bool is_dns = address_is_dns(connection->address);
	bool has_sent = call->ret > 0;

	if (connection->is_open && has_sent && !is_dns && !connection->is_stalled &&
	    (connection->thread_index != thread->index ||
	     thread->polled_ns != connection->polled_ns ||
	     call->start_ns - connection->start_ns > connection->own_ns + 10 * NS_PER_MS)) {
		/* The program went on without a reply, so it was not waiting for one. */
		connection->is_one_way |= !connection->has_replied;
		connection->messages += !connection->has_replied;
		connection->is_open = false;
	}
	if (!connection->is_open && (has_sent || call->blocked_ns))
		begin_exchange(table, thread, connection, call, is_dns ? CAUSE_DNS : CAUSE_PEER);
	connection->is_stalled = call_error(call) == EAGAIN || call_sent_less(call);
	connection->own_ns += call_duration_ns(call);
	if (has_sent && address_is_local(connection->address))
		thread->sent_ns = call->end_ns;
}

bool receive_from_peer(struct connections *table, struct thread_work *thread,
		       struct connection *connection, const struct call *call)
{
	struct process_work *process = thread->process;
	bool is_sender = connection->row && connection->thread_index == thread->index;
	bool was_open = connection->is_open;
	bool expects_more = is_sender && (!process->is_server || process->requests.count);

	connection->own_ns += less_or_zero(call_duration_ns(call), call->runnable_ns);
	if (was_open && call->blocked_ns)
		conversation_list(table, process, connection, true, call->end_ns);
	if (call->ret <= 0 || call->ending != CALL_RETURNED)
		return was_open;
	if (was_open)
		end_exchange(table, process, connection, thread, call->end_ns);
	else if (expects_more)
		connection->row->tally.ns[STATE_BLOCKED_IN_CALL] +=
			waited_ns(table, process, connection, thread, call->end_ns);
	connection->has_replied = true;
	connection->is_one_way = false;
	connection->messages = 0;
	connection->start_ns = call->end_ns;
	connection->polled_ns = thread->polled_ns;
	connection->own_ns = 0;
	connection->thread_index = thread->index;
	return was_open || expects_more;
}

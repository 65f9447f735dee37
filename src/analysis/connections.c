#include "analysis/connections.h"

#include "analysis/exchanges.h"
#include "analysis/parks.h"
#include "analysis/requests.h"

/* A thread that leaves its CPU this soon after a send gave way to the thread that it woke. */
#define YIELD_NS (50 * NS_PER_US)
#define MAX_POLLED 16

static void finish_request(struct connections *table, struct process_work *process,
			   struct connection *connection, bool is_answered, uint64_t time_ns)
{
	parks_end(table, process, connection->goroutine, time_ns);
	end_request(table, process, connection, is_answered, time_ns);
}

static void end_connection(struct connections *table, struct process_work *process,
			   struct connection *connection, uint64_t time_ns)
{
	if (!connection)
		return;
	if (connection->is_open && connection->side == SIDE_CLIENT)
		end_exchange(table, process, connection, NULL, time_ns);
	else if (connection->is_open)
		finish_request(table, process, connection, false, time_ns);
	free(connection->name);
	free(connection);
}

static struct connection *add_connection(struct connections *table, struct process_work *process,
					 int32_t fd, enum connection_side side, const char *address,
					 uint64_t time_ns)
{
	end_connection(table, process, map_remove(&process->connections, (uint32_t)fd), time_ns);

	struct connection *connection =
		map_add_zeroed(&process->connections, (uint32_t)fd, sizeof(*connection));

	table->is_out_of_memory |= !connection;
	if (!connection)
		return NULL;
	connection->side = side;
	connection->found_ns = time_ns;
	connection->address = conversation_address(table, address);
	process->is_server |= side == SIDE_SERVER;
	return connection;
}

/* For a socket that was opened before the recording began, or by another process. */
static enum connection_side find_side(const struct connections *table, const struct call *call,
				      const char *name, enum call_class class)
{
	enum connection_side side = call ? call_socket_side(call) : SIDE_UNKNOWN;
	struct address_text local = socket_local(name);

	/* Whoever sends first on a datagram socket is a client. It has no address before that. */
	if (call ? call_socket_is_datagram(call) : socket_is_datagram(name))
		return side == SIDE_CLIENT || strstr(name, "->") ||
				       (class == CALL_SEND && call && *call_address(call).text)
			       ? SIDE_CLIENT
			       : SIDE_UNKNOWN;
	if (!*local.text)
		return SIDE_UNKNOWN;
	if (side)
		return side;
	if (intern_find(&table->listeners, local.text, strlen(local.text)))
		return SIDE_SERVER;
	return socket_side_by_ports(name) ?: class == CALL_SEND ? SIDE_CLIENT : SIDE_SERVER;
}

static struct connection *find_connection(struct connections *table, struct process_work *process,
					  const struct call *call, enum call_class class,
					  const char *name)
{
	int32_t fd = (int32_t)call->args[0];
	struct connection *connection = map_get(&process->connections, (uint32_t)fd);

	if (connection && connection->name && !strcmp(connection->name, name))
		return connection;
	if (!connection || connection->name) {
		enum connection_side side = find_side(table, call, name, class);

		connection = add_connection(table, process, fd, side,
					    side == SIDE_SERVER ? socket_local(name).text
								: socket_remote(name),
					    call->start_ns);
		if (!connection)
			return NULL;
		connection->is_datagram = call_socket_is_datagram(call);
		/* It may be a log, such as an inherited standard output. */
		connection->is_one_way = side == SIDE_CLIENT;
	}
	if (*socket_local(name).text) {
		connection->name = strdup(name);
		table->is_out_of_memory |= !connection->name;
	}
	return connection;
}

static void follow_accept(struct connections *table, struct process_work *process,
			  const struct call *call)
{
	const char *name = call_result_name(call);
	struct address_text local = socket_local(name);

	process->is_server = true;
	if (call->ending != CALL_RETURNED || call->ret < 0 || !*local.text)
		return;
	add_connection(table, process, (int32_t)call->ret, SIDE_SERVER, local.text, call->end_ns);
	table->is_out_of_memory |= !intern_string(&table->listeners, local.text);
}

static struct connection *follow_connect(struct connections *table, struct thread_work *thread,
					 const struct call *call)
{
	struct connection *connection =
		map_get(&thread->process->connections, (uint32_t)call->args[0]);
	struct address_text address = call_address(call);
	uint32_t error = call_error(call);

	/* Calling connect again is one way to learn how the first call went. */
	if (connection && is_connecting(connection)) {
		if (error != EALREADY)
			end_connect(table, thread, connection, 0, call->end_ns);
		return connection;
	}
	if (!*address.text || error == EISCONN)
		return NULL;
	connection = add_connection(table, thread->process, (int32_t)call->args[0], SIDE_CLIENT,
				    address.text, call->start_ns);
	if (!connection)
		return NULL;
	connection->is_datagram = connection->is_one_way = call_socket_is_datagram(call);
	if (connection->is_datagram || (error && error != EINPROGRESS && !call->blocked_ns))
		return NULL;
	begin_exchange(table, thread, connection, call, CAUSE_CONNECT);
	connection->own_ns = less_or_zero(call_duration_ns(call), call->runnable_ns);
	if (connection->is_open && call->ending == CALL_RETURNED && error != EINPROGRESS)
		end_connect(table, thread, connection, 0, call->end_ns);
	return connection;
}

static void blame_peer(const struct connection *connection, bool is_due, struct row_reason *reason)
{
	reason->kind = is_due && connection->row	     ? connection->row->key.reason.kind
		       : address_is_dns(connection->address) ? CAUSE_DNS
							     : CAUSE_PEER;
	reason->on = connection->address;
	reason->exchange = is_due ? connection->row : NULL;
	reason->purpose = is_due ? PURPOSE_CAUSE : PURPOSE_UNKNOWN;
}

static void follow_client(struct connections *table, struct thread_work *thread,
			  struct connection *connection, const struct call *call,
			  enum call_class class, struct row_reason *reason)
{
	struct address_text address = class == CALL_SEND && connection->is_datagram
					      ? call_address(call)
					      : (struct address_text){};
	bool is_due = true;

	if (is_connecting(connection) && call_error(call) != EAGAIN)
		end_connect(table, thread, connection, 0, call->start_ns);
	if (*address.text && strcmp(address.text, connection->address) != 0)
		connection->address = conversation_address(table, address.text);
	connection->is_one_way &= !address_is_dns(connection->address);
	if (class == CALL_SEND)
		send_to_peer(table, thread, connection, call);
	else
		is_due = receive_from_peer(table, thread, connection, call);
	blame_peer(connection, is_due, reason);
}

static void follow_server(struct connections *table, struct thread_work *thread,
			  struct connection *connection, const struct call *call,
			  enum call_class class, struct row_reason *reason)
{
	bool is_between_requests = class == CALL_RECEIVE && !connection->is_listed;

	reason->kind = is_between_requests ? CAUSE_INPUT : CAUSE_CLIENT;
	reason->purpose = is_between_requests ? PURPOSE_IDLE : PURPOSE_CAUSE;
	reason->on = is_between_requests ? NULL : connection->address;
	if (call->ret <= 0 || call->ending != CALL_RETURNED)
		return;
	if (class == CALL_RECEIVE) {
		receive_request(table, thread, connection, call);
	} else if (connection->is_open) {
		finish_request(table, thread->process, connection, true, call->start_ns);
		connection->has_replied = true;
		connection->is_one_way = false;
	}
}

bool connections_follow(struct connections *table, struct thread_work *thread,
			const struct call *call, enum call_class class, struct row_reason *reason)
{
	struct process_work *process = thread->process;
	uint32_t fd = call->args[0];
	struct connection *connection;
	uint32_t error;

	process->is_server |= class == CALL_LISTEN;
	if (class == CALL_ACCEPT)
		follow_accept(table, process, call);
	/* Another thread may have been given the number before the close returned. */
	if (class == CALL_CLOSE && (connection = map_get(&process->connections, fd)) &&
	    connection->found_ns <= call->start_ns)
		end_connection(table, process, map_remove(&process->connections, fd),
			       call->start_ns);
	if (class == CALL_SOCKET_QUERY && (connection = map_get(&process->connections, fd)) &&
	    is_connecting(connection) && call_checks_connect(call, &error))
		end_connect(table, thread, connection, error, call->start_ns);
	if (class != CALL_SEND && class != CALL_RECEIVE && class != CALL_CONNECT)
		return false;

	const char *name = call_fd_name(call);

	if (!is_socket_name(name))
		return false;
	process->has_goroutines |= stack_is_goroutine(call->stack);
	connection = class == CALL_CONNECT ? follow_connect(table, thread, call)
					   : find_connection(table, process, call, class, name);
	if (!connection || !connection->side)
		return false;
	thread->last_fd = (int32_t)fd;
	if (class == CALL_CONNECT)
		blame_peer(connection, true, reason);
	else if (connection->side == SIDE_CLIENT)
		follow_client(table, thread, connection, call, class, reason);
	else
		follow_server(table, thread, connection, call, class, reason);
	return true;
}

bool connections_guess(struct connections *table, const struct call *call, const char *name,
		       enum call_class class, struct row_reason *reason)
{
	if (class == CALL_CONNECT && *name && !is_socket_name(name)) {
		*reason = (struct row_reason){ conversation_address(table, name),
					       .kind = CAUSE_CONNECT };
		return true;
	}
	if ((class != CALL_SEND && class != CALL_RECEIVE) || !is_socket_name(name))
		return false;

	enum connection_side side = find_side(table, call, name, class);

	if (side == SIDE_CLIENT)
		blame_peer(&(struct connection){ .address = conversation_address(
							 table, socket_remote(name)) },
			   true, reason);
	else if (side == SIDE_SERVER && class == CALL_SEND)
		*reason = (struct row_reason){ conversation_address(table, socket_local(name).text),
					       .kind = CAUSE_CLIENT };
	else if (side == SIDE_SERVER)
		*reason = (struct row_reason){ .kind = CAUSE_INPUT, .purpose = PURPOSE_IDLE };
	return side;
}

static struct connection *last_connection(const struct thread_work *thread)
{
	struct connection *last = map_get(&thread->process->connections, (uint32_t)thread->last_fd);

	return last && last->side == SIDE_CLIENT && last->thread_index == thread->index ? last
											: NULL;
}

const struct profile_row *connections_awaited(const struct thread_work *thread, bool is_event_loop,
					      bool was_woken_from_outside)
{
	const struct connection *oldest = TAILQ_FIRST(&thread->process->exchanges);
	const struct connection *last = last_connection(thread);

	if (last && last->is_listed && !is_event_loop)
		return last->row;
	if (oldest &&
	    (thread->open_exchanges ||
	     (is_event_loop && (thread->process->has_goroutines || was_woken_from_outside))))
		return oldest->row;
	return NULL;
}

bool connections_polled(struct connections *table, struct thread_work *thread,
			const struct call *call, struct row_reason *reason)
{
	struct call_text parts = call_parts(call);
	struct polled_fd polled[MAX_POLLED];
	size_t count = call_polled(&parts, polled, ARRAY_SIZE(polled));
	const struct polled_fd *only = NULL;
	size_t sockets = 0;

	for (const struct polled_fd *fd = polled; fd < polled + count; fd++) {
		struct connection *connection =
			map_get(&thread->process->connections, (uint32_t)fd->fd);

		if (connection && connection->side == SIDE_CLIENT && connection->is_open &&
		    !connection->is_datagram && fd->wants_read && !connection->messages)
			conversation_list(table, thread->process, connection, true, call->end_ns);
		if (connection && connection->side == SIDE_CLIENT && connection->is_listed &&
		    (fd->is_ready || !reason->exchange))
			blame_peer(connection, true, reason);
		if (fd->is_socket && fd->socket.role != SOCKET_ROLE_UNKNOWN) {
			only = fd;
			sockets++;
		}
	}
	if (reason->exchange || sockets != 1)
		return reason->exchange;
	if (only->socket.role == SOCKET_ROLE_ACCEPTED && !only->wants_read)
		*reason = (struct row_reason){ conversation_address(table, only->socket.local),
					       .kind = CAUSE_CLIENT };
	else if (only->socket.role == SOCKET_ROLE_CONNECTED && (count == 1 || table->lacks_calls) &&
		 !connections_last(thread))
		blame_peer(&(struct connection){ .address = conversation_address(
							 table, only->socket.remote) },
			   table->lacks_calls, reason);
	else
		return false;
	return true;
}

const struct profile_row *connections_last(const struct thread_work *thread)
{
	const struct connection *last = last_connection(thread);

	return last && last->has_replied ? last->row : NULL;
}

const struct profile_row *connections_yield(struct thread_work *thread, uint64_t start_ns,
					    uint64_t ns)
{
	struct connection *last = last_connection(thread);

	if (!thread->sent_ns || start_ns > thread->sent_ns + YIELD_NS || !last || !last->is_listed)
		return NULL;
	thread->sent_ns = 0;
	last->own_ns += ns;
	return last->row;
}

void connections_end_process(struct connections *table, struct process_work *process,
			     uint64_t time_ns)
{
	map_for_each(slot, &process->connections)
		end_connection(table, process, slot->value, time_ns);
	while (process->parked.count)
		parks_end(table, process, process->parked.items->id, time_ns);
	vec_deinit(&process->parked);
	map_deinit(&process->serving, NULL);
	map_deinit(&process->connections, NULL);
	vec_deinit(&process->steps);
}

void connections_deinit(struct connections *table)
{
	rows_deinit(&table->exchanges);
	rows_deinit(&table->requests);
	rows_deinit(&table->parks);
	vec_deinit(&table->slowest);
	map_deinit(&table->first_lines, free);
	origins_deinit(&table->origins);
	intern_deinit(&table->addresses);
	intern_deinit(&table->listeners);
}

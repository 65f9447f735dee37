#include "analysis/connections.h"

/* After so many messages without a word in return, nobody is waiting for one. */
#define ONE_WAY_MESSAGES 8
/* A thread that leaves its CPU this soon after a send gave way to the thread that it woke. */
#define YIELD_NS (50 * NS_PER_US)
#define MAX_POLLED 16
#define MAX_STEPS 32768
#define STEP_READS 4 /* how often, on average, a step may be read */

struct connection {
	char *name; /* NULL until the socket has its addresses */
	enum connection_side side;
	const char *address; /* the peer's; for an accepted connection, the server's */
	uint64_t found_ns;
	bool is_datagram;
	bool has_replied;
	bool is_one_way;   /* what is sent on it is not waited for, as far as is known */
	uint32_t messages; /* in a row, without a reply */

	/* The exchange or request that is open, or else the last one. */
	bool is_open;
	bool is_listed;	 /* in the process's exchanges, or counted in its requests */
	bool is_stalled; /* the last send found the buffer full */
	struct profile_row *row;
	uint32_t thread_index;
	uint32_t pid;
	uint32_t tid;
	const char *comm;
	uint64_t start_ns;
	uint64_t polled_ns; /* the thread's, at the start or at the last bytes received */
	uint64_t own_ns;    /* in calls on this socket since then */
	char first_line[FIRST_LINE_BYTES];
	TAILQ_ENTRY(connection) link;
};

static const char *keep_address(struct connections *table, const char *address)
{
	const char *kept = intern_string(&table->addresses, plain_address(address).text);

	table->is_out_of_memory |= !kept;
	return kept ? kept : "";
}

static void set_listed(struct connections *table, struct process_work *process,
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
		if (thread)
			thread->open_exchanges += step;
		return;
	}
	if (thread)
		thread->held_requests += step;
	level_set(&process->requests, process->requests.count + step, time_ns);
	if (!process->requests.count) {
		level_set(&process->helpers, 0, time_ns);
		process->epoch++;
		process->steps.count = 0;
	}
}

static void begin(struct connections *table, struct thread_work *thread,
		  struct connection *connection, const struct call *call, uint64_t time_ns)
{
	struct call_text parts = call_parts(call);

	/* The body of a request may come after its first line. */
	if (table->has_contents && !(connection->is_open && connection->side == SIDE_SERVER) &&
	    !call_first_line(&parts, connection->first_line, FIRST_LINE_BYTES))
		*connection->first_line = '\0';
	set_listed(table, thread->process, connection, false, time_ns);
	connection->is_open = true;
	connection->thread_index = thread->index;
	connection->pid = call->thread->process->pid;
	connection->tid = call->thread->tid;
	connection->comm = call->thread->comm;
	connection->start_ns = time_ns;
	connection->polled_ns = thread->polled_ns;
	connection->own_ns = 0;
	set_listed(table, thread->process, connection, !connection->is_one_way, time_ns);
}

/* Exchanges */

static void begin_exchange(struct connections *table, struct thread_work *thread,
			   struct connection *connection, const struct call *call,
			   enum cause_kind kind)
{
	struct profile_key key = {
		.comm = call->thread->comm,
		.container = call->thread->process->container,
		.stack = call->stack,
		.target = connection->address,
		.syscall = call->syscall,
		.is_in_call = true,
		.reason = { .on = connection->address,
			    .kind = kind,
			    .is_for_requests =
				    thread_is_helping(thread) ||
				    (thread->has_served && thread->process->requests.count) },
	};

	connection->row = rows_find(&table->exchanges, &key);
	table->is_out_of_memory |= !connection->row;
	if (connection->row)
		begin(table, thread, connection, call, call->start_ns);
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
	uint64_t ns = less_or_zero(time_ns, connection->start_ns);

	if (process->has_goroutines || (receiver && receiver != sender))
		return ns;
	return min_u64(ns, connection->own_ns +
				   (sender ? sender->polled_ns - connection->polled_ns : 0));
}

static void keep_first_line(struct connections *table, const struct connection *connection)
{
	size_t index = intern_index(connection->row);
	char *line = map_get(&table->first_lines, index)
			     ?: map_add_zeroed(&table->first_lines, index, FIRST_LINE_BYTES);

	table->is_out_of_memory |= !line;
	if (line)
		memcpy(line, connection->first_line, FIRST_LINE_BYTES);
}

const char *connections_first_line(const struct connections *table, const struct profile_row *row)
{
	bool is_exchange = intern_find(&table->exchanges, &row->key, sizeof(row->key)) == row;

	return (is_exchange ? map_get(&table->first_lines, intern_index(row)) : NULL) ?: "";
}

/* `receiver` is NULL if no reply came. */
static void end_exchange(struct connections *table, struct process_work *process,
			 struct connection *connection, const struct thread_work *receiver,
			 uint64_t time_ns)
{
	uint64_t ns = waited_ns(table, process, connection, receiver, time_ns);
	bool was_awaited = connection->is_listed && ns >= NS_PER_MS;
	struct tally *tally = &connection->row->tally;

	set_listed(table, process, connection, false, time_ns);
	connection->is_open = false;
	/* A last word before closing, such as TLS's alert, expects no reply. */
	if (!receiver && !was_awaited)
		return;
	if (*connection->first_line &&
	    less_or_zero(time_ns, connection->start_ns) > tally->latency.max_ns)
		keep_first_line(table, connection);
	tally->calls++;
	tally->unfinished += !receiver;
	tally->ns[STATE_BLOCKED_IN_CALL] += ns;
	table->is_out_of_memory |=
		!latency_add(&tally->latency, less_or_zero(time_ns, connection->start_ns));
}

static bool is_connecting(const struct connection *connection)
{
	return connection->is_open && connection->row->key.reason.kind == CAUSE_CONNECT;
}

/* A connect that did not block fails in a later call. It gets a row as if it had failed itself. */
static void end_connect(struct connections *table, struct thread_work *thread,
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

static void send_to_peer(struct connections *table, struct thread_work *thread,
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

/* Returns whether a reply, or more of one, was due. */
static bool receive_from_peer(struct connections *table, struct thread_work *thread,
			      struct connection *connection, const struct call *call)
{
	struct process_work *process = thread->process;
	bool is_sender = connection->row && connection->thread_index == thread->index;
	bool was_open = connection->is_open;
	bool expects_more = is_sender && (!process->is_server || process->requests.count);

	connection->own_ns += less_or_zero(call_duration_ns(call), call->runnable_ns);
	if (was_open && call->blocked_ns)
		set_listed(table, process, connection, true, call->end_ns);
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

/* Requests */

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
			    uint32_t thread_index, struct slow_request *request)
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
		if (step.thread_index == thread_index || step.is_helper)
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
		connection->address,  keep_address(table, socket_remote(connection->name)),
		connection->comm,     "",
		connection->pid,      connection->tid,
		connection->start_ns, ns,
		is_answered,
	};
	memcpy(table->slowest.items[at].first_line, connection->first_line, FIRST_LINE_BYTES);
	explain_request(table, process, connection->thread_index, &table->slowest.items[at]);
}

static void end_request(struct connections *table, struct process_work *process,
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
	set_listed(table, process, connection, false, time_ns);
	connection->is_open = false;
}

static void receive_request(struct connections *table, struct thread_work *thread,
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
	begin(table, thread, connection, call, call->end_ns);
	if (!connection->is_listed)
		return;
	process->has_requests = true;
	if (process->has_goroutines)
		thread_help(thread, process, call->end_ns);
	else
		thread->has_served = true;
}

void connections_note_step(struct connections *table, struct thread_work *thread,
			   const struct profile_row *row, const struct charge *charge)
{
	bool is_helper = thread_is_helping(thread);
	struct process_work *process = is_helper ? thread->helps : thread->process;
	struct request_step step = { row,	    charge->time_ns, charge->ns,
				     thread->index, charge->state,   is_helper };

	if (row->purpose == PURPOSE_IDLE && charge->state == STATE_BLOCKED_IN_CALL)
		return;
	if (!process->requests.count ||
	    (!is_helper && !thread->held_requests && !row->key.reason.exchange))
		return;
	if (process->steps.count == MAX_STEPS) {
		process->steps.count = MAX_STEPS / 2;
		memcpy(process->steps.items, process->steps.items + MAX_STEPS / 2,
		       MAX_STEPS / 2 * sizeof(step));
	}
	step.is_helper |= process->has_goroutines;
	table->is_out_of_memory |= !vec_push(&process->steps, step);
	table->step_budget +=
		STEP_READS * (table->slowest.count < SLOWEST_REQUESTS ? SLOWEST_REQUESTS : 1);
}

/* Sockets */

static void end_connection(struct connections *table, struct process_work *process,
			   struct connection *connection, uint64_t time_ns)
{
	if (!connection)
		return;
	if (connection->is_open && connection->side == SIDE_CLIENT)
		end_exchange(table, process, connection, NULL, time_ns);
	else if (connection->is_open)
		end_request(table, process, connection, false, time_ns);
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
	connection->address = keep_address(table, address);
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
		connection->address = keep_address(table, address.text);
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
		end_request(table, thread->process, connection, true, call->start_ns);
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
		*reason = (struct row_reason){ keep_address(table, name), .kind = CAUSE_CONNECT };
		return true;
	}
	if ((class != CALL_SEND && class != CALL_RECEIVE) || !is_socket_name(name))
		return false;

	enum connection_side side = find_side(table, call, name, class);

	if (side == SIDE_CLIENT)
		blame_peer(
			&(struct connection){ .address = keep_address(table, socket_remote(name)) },
			true, reason);
	else if (side == SIDE_SERVER && class == CALL_SEND)
		*reason = (struct row_reason){ keep_address(table, socket_local(name).text),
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
			set_listed(table, thread->process, connection, true, call->end_ns);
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
		*reason = (struct row_reason){ keep_address(table, only->socket.local),
					       .kind = CAUSE_CLIENT };
	else if (only->socket.role == SOCKET_ROLE_CONNECTED && (count == 1 || table->lacks_calls) &&
		 !connections_last(thread))
		blame_peer(
			&(struct connection){ .address = keep_address(table, only->socket.remote) },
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
	map_deinit(&process->connections, NULL);
	vec_deinit(&process->steps);
}

void connections_deinit(struct connections *table)
{
	rows_deinit(&table->exchanges);
	rows_deinit(&table->requests);
	vec_deinit(&table->slowest);
	map_deinit(&table->first_lines, free);
	intern_deinit(&table->addresses);
	intern_deinit(&table->listeners);
}

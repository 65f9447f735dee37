#include "agent/clients.h"

#include <event2/bufferevent.h>
#include <event2/event.h>
#include <poll.h>
#include <string.h>

#include "base/numbers.h"

#define MAX_HEADER_BYTES (8 * KIB)
#define SILENCE_SECONDS 10

static void remove_client(struct clients *clients, size_t index)
{
	struct bufferevent **place = &clients->connections[index];

	bufferevent_decref(*place);
	memmove(place, place + 1, (--clients->count - index) * sizeof(void *));
}

/* evhttp takes its callbacks away when it closes a connection. */
static bool is_closed(struct bufferevent *connection)
{
	bufferevent_event_cb on_event;

	bufferevent_getcb(connection, NULL, NULL, &on_event, NULL);
	return !on_event;
}

static void make_room(struct clients *clients)
{
	size_t oldest = 0;

	for (size_t i = clients->count; i--;)
		if (is_closed(clients->connections[i]))
			remove_client(clients, i);
	if (clients->count < MAX_CLIENTS)
		return;
	while (clients->is_waiting(clients->context, clients->connections[oldest]))
		oldest++;
	bufferevent_trigger_event(clients->connections[oldest], BEV_EVENT_TIMEOUT, 0);
	remove_client(clients, oldest);
}

static struct bufferevent *admit(struct event_base *base, void *context)
{
	struct clients *clients = context;

	make_room(clients);

	struct bufferevent *connection = bufferevent_socket_new(base, -1, 0);

	if (connection) {
		/* Requests that follow the one being answered wait in the kernel. */
		bufferevent_setwatermark(connection, EV_READ, 0, 2 * MAX_HEADER_BYTES);
		bufferevent_incref(connection);
		clients->connections[clients->count++] = connection;
	}
	return connection;
}

void clients_limit(struct clients *clients, struct evhttp *http)
{
	evhttp_set_bevcb(http, admit, clients);
	evhttp_set_max_headers_size(http, MAX_HEADER_BYTES);
	evhttp_set_max_body_size(http, 0);
	evhttp_set_timeout(http, SILENCE_SECONDS);
}

struct bufferevent *client_of(struct evhttp_request *request)
{
	struct evhttp_connection *connection = evhttp_request_get_connection(request);

	return connection ? evhttp_connection_get_bufferevent(connection) : NULL;
}

bool client_has_left(struct evhttp_request *request)
{
	struct bufferevent *connection = client_of(request);

	return !connection ||
	       poll(&(struct pollfd){ bufferevent_getfd(connection), POLLRDHUP }, 1, 0) > 0;
}

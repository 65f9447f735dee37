#include "agent/clients.h"

#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <poll.h>
#include <string.h>

#include "base/numbers.h"

#define MAX_HEADER_BYTES (8 * KIB)
#define SOCKET_BUFFER_BYTES (64 * KIB) /* the kernel would let it grow to megabytes */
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

static void resume(int fd, short events, void *listener)
{
	evconnlistener_enable(listener);
}

static struct bufferevent *admit(struct event_base *base, void *context)
{
	struct clients *clients = context;

	/* One for each turn of the loop, so that a burst is answered and does not displace itself.
	 */
	if (event_base_once(base, -1, EV_TIMEOUT, resume, clients->listener, NULL) == 0)
		evconnlistener_disable(clients->listener);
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

bool clients_accept(struct clients *clients, struct evhttp *http, int listener)
{
	struct evhttp_bound_socket *bound = evhttp_accept_socket_with_handle(http, listener);

	if (!bound)
		return false;
	clients->listener = evhttp_bound_socket_get_listener(bound);
	setsockopt(listener, SOL_SOCKET, SO_SNDBUF, &(int){ SOCKET_BUFFER_BYTES }, sizeof(int));
	setsockopt(listener, SOL_SOCKET, SO_RCVBUF, &(int){ SOCKET_BUFFER_BYTES }, sizeof(int));
	evhttp_set_bevcb(http, admit, clients);
	evhttp_set_max_headers_size(http, MAX_HEADER_BYTES);
	evhttp_set_max_body_size(http, 0);
	evhttp_set_timeout(http, SILENCE_SECONDS);
	return true;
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

/*
 * Bounds what an evhttp's clients can hold. Past the limit a new connection displaces the oldest,
 * so clients that are slow on purpose cannot keep a scraper out.
 */
#pragma once

#include <event2/http.h>
#include <stdbool.h>

#define MAX_CLIENTS 256

struct clients {
	struct evconnlistener *listener;
	size_t count;
	struct bufferevent *connections[MAX_CLIENTS]; /* the oldest first; some may have closed */
	/* Says that a connection awaits its answer, and must stay. It is true of few. */
	bool (*is_waiting)(void *context, const struct bufferevent *connection);
	void *context;
};

/* Has `http` take its clients from a listening socket. False when out of memory. */
bool clients_accept(struct clients *clients, struct evhttp *http, int listener);

struct bufferevent *client_of(struct evhttp_request *request);

/* evhttp itself notices only when it writes the answer. */
bool client_has_left(struct evhttp_request *request);

#include "agent/server.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/keyvalq_struct.h>
#include <string.h>

#include "agent/clients.h"
#include "base/clock.h"
#include "base/scoped.h"
#include "base/units.h"
#include "binary/worker.h"

#define MAX_MEMORY_BYTES (256 * MIB)
#define DEFAULT_PROFILE_SECONDS 30
/* Metrics come every second. Without any for this long, the recorder is stuck. */
#define STALE_NS (30 * NS_PER_S)
/* When the recording has ended, the last answers have this long to leave. */
#define LAST_ANSWERS_US 250000

DEFINE_SCOPED(evbuffer, struct evbuffer *, evbuffer_free)

struct server {
	int recorder;
	struct event_base *base;
	struct event *documents;
	struct clients clients;
	struct evbuffer *metrics; /* NULL until the first */
	uint64_t metrics_ns;
	uint32_t last_serial;
	struct waiter {
		struct evhttp_request *request; /* NULL for a free slot */
		uint32_t serial;
	} waiters[MAX_PROFILES];
};

static void answer(struct evhttp_request *request, int status, const char *type)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

	evhttp_add_header(headers, "Content-Type", type);
	evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
	evhttp_send_reply(request, status, NULL, NULL);
}

/* evhttp would send a body even in answer to HEAD. */
static bool wants_body(struct evhttp_request *request)
{
	return evhttp_request_get_command(request) != EVHTTP_REQ_HEAD;
}

static void say(struct evhttp_request *request, int status, const char *text)
{
	/* With this, `go tool pprof` shows the text of an error. */
	evhttp_add_header(evhttp_request_get_output_headers(request), "X-Go-Pprof", "1");
	if (wants_body(request))
		evbuffer_add_printf(evhttp_request_get_output_buffer(request), "%s\n", text);
	answer(request, status, "text/plain; charset=utf-8");
}

/* The answer shares the document's memory. */
static void send_document(struct evhttp_request *request, struct evbuffer *document,
			  const char *type)
{
	if (!document || (wants_body(request) &&
			  evbuffer_add_buffer_reference(evhttp_request_get_output_buffer(request),
							document) < 0))
		say(request, HTTP_SERVUNAVAIL, "out of memory");
	else
		answer(request, HTTP_OK, type);
}

/* NULL if all is well. */
static const char *trouble(const struct server *server)
{
	if (!server->metrics)
		return "the recorder is starting";
	return monotonic_ns() - server->metrics_ns > STALE_NS ? "the recorder is stuck" : NULL;
}

/* ---- Profiles ---- */

static bool send_order(struct server *server, const struct waiter *waiter, uint32_t seconds)
{
	struct profile_order order = { waiter - server->waiters, waiter->serial, seconds };

	return message_send(server->recorder, &order, sizeof(order), NULL);
}

static void dismiss_waiters(struct server *server)
{
	for (struct waiter *waiter = server->waiters; waiter < server->waiters + MAX_PROFILES;
	     waiter++) {
		if (!waiter->request || !client_has_left(waiter->request))
			continue;
		send_order(server, waiter, 0);
		say(move(waiter->request), HTTP_BADREQUEST, "the client closed its side");
	}
}

static bool is_waiting(void *context, const struct bufferevent *connection)
{
	const struct server *server = context;

	for (size_t i = 0; i < MAX_PROFILES; i++)
		if (server->waiters[i].request &&
		    client_of(server->waiters[i].request) == connection)
			return true;
	return false;
}

static int parse_seconds(struct evhttp_request *request, uint64_t *seconds, struct cb_error *err)
{
	const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
	struct evkeyvalq pairs;

	if (evhttp_parse_query_str(query ?: "", &pairs) < 0)
		return error_set(err, -EINVAL, "the query is not of the form seconds=N");

	const char *text = evhttp_find_header(&pairs, "seconds");
	int rc = text ? parse_count(text, 1, MAX_PROFILE_SECONDS, seconds, err) : 0;

	evhttp_clear_headers(&pairs);
	return rc < 0 ? error_set(err, rc, "seconds must be from 1 to %d", MAX_PROFILE_SECONDS) : 0;
}

static void on_profile(struct evhttp_request *request, void *context)
{
	struct server *server = context;
	struct waiter *waiter = server->waiters;
	uint64_t seconds = DEFAULT_PROFILE_SECONDS;
	struct cb_error err;

	if (parse_seconds(request, &seconds, &err) < 0)
		return say(request, HTTP_BADREQUEST, err.message);
	if (server->metrics && trouble(server))
		return say(request, HTTP_SERVUNAVAIL, trouble(server));
	dismiss_waiters(server);
	while (waiter->request)
		if (++waiter == server->waiters + MAX_PROFILES)
			return say(request, HTTP_SERVUNAVAIL,
				   "too many profiles are being taken; try again later");
	waiter->serial = ++server->last_serial ?: ++server->last_serial;
	if (!send_order(server, waiter, seconds))
		return say(request, HTTP_SERVUNAVAIL,
			   "too many profiles were asked for; try again later");
	waiter->request = request;
}

/* ---- The other paths ---- */

static void on_metrics(struct evhttp_request *request, void *context)
{
	const struct server *server = context;

	if (trouble(server))
		return say(request, HTTP_SERVUNAVAIL, trouble(server));
	send_document(request, server->metrics, "text/plain; version=0.0.4; charset=utf-8");
}

static void on_health(struct evhttp_request *request, void *context)
{
	const char *text = trouble(context);

	say(request, text ? HTTP_SERVUNAVAIL : HTTP_OK, text ?: "ok");
}

static void on_other(struct evhttp_request *request, void *context)
{
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));

	say(request, path && !strcmp(path, "/") ? HTTP_OK : HTTP_NOTFOUND,
	    "callboard agent serves /metrics, /debug/pprof/profile?seconds=N and /healthz");
}

/* ---- The recorder's side ---- */

/* NULL when out of memory. */
static struct evbuffer *read_document(int fd)
{
	scoped(evbuffer) struct evbuffer *document = evbuffer_new();
	off_t size = lseek(fd, 0, SEEK_END);
	struct evbuffer_iovec space;

	if (!document || size <= 0 || evbuffer_reserve_space(document, size, &space, 1) != 1 ||
	    pread(fd, space.iov_base, size, 0) != size)
		return NULL;
	space.iov_len = size;
	evbuffer_commit_space(document, &space, 1);
	return move(document);
}

static void on_document(int socket, short events, void *context)
{
	struct server *server = context;
	scoped(message_fds) struct message_fds fds = {};
	struct document_note note;

	if (message_receive(socket, &note, sizeof(note), &fds) != sizeof(note)) {
		event_del(server->documents);
		event_base_loopexit(server->base, &(struct timeval){ 0, LAST_ANSWERS_US });
		return;
	}

	scoped(evbuffer) struct evbuffer *document = fds.count ? read_document(fds.items[0]) : NULL;

	for (size_t i = 0; i < MAX_PROFILES; i++)
		if (server->waiters[i].request && server->waiters[i].serial == note.serial)
			send_document(move(server->waiters[i].request), document,
				      "application/octet-stream");
	if (!note.serial && document) {
		cleanup_evbuffer(&server->metrics);
		server->metrics = move(document);
		server->metrics_ns = monotonic_ns();
	}
	dismiss_waiters(server);
}

/* A worker has no standard error, and that number may be a client's. */
static void drop_log(int severity, const char *text)
{
}

static bool start(struct server *server, int listener)
{
	struct evhttp *http = server->base ? evhttp_new(server->base) : NULL;

	if (!http)
		return false;
	evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
	evhttp_set_gencb(http, on_other, server);
	server->documents = event_new(server->base, server->recorder, EV_READ | EV_PERSIST,
				      on_document, server);
	return server->documents && event_add(server->documents, NULL) == 0 &&
	       evutil_make_socket_nonblocking(server->recorder) == 0 &&
	       evhttp_set_cb(http, "/metrics", on_metrics, server) == 0 &&
	       evhttp_set_cb(http, "/debug/pprof/profile", on_profile, server) == 0 &&
	       evhttp_set_cb(http, "/healthz", on_health, server) == 0 &&
	       clients_accept(&server->clients, http, listener);
}

/* The process ends with this function, so nothing is freed. */
void server_run(int socket, const void *unused)
{
	struct server server = { socket,
				 .clients = { .is_waiting = is_waiting, .context = &server } };
	struct message_fds fds = {};
	char byte;

	if (!worker_confine(MAX_MEMORY_BYTES) || !message_receive(socket, &byte, 1, &fds) ||
	    !fds.count)
		return;
	event_set_log_callback(drop_log);
	server.base = event_base_new();
	if (start(&server, fds.items[0]) && message_send(socket, &byte, 1, NULL))
		event_base_dispatch(server.base);
}

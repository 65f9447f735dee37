#include "agent/agent.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>

#include "agent/metrics.h"
#include "agent/server.h"
#include "base/clock.h"
#include "base/memory_file.h"
#include "binary/worker.h"
#include "export/pprof.h"

#define SERVER_START_NS (30 * NS_PER_S)
#define SERVER_END_NS (2 * NS_PER_S)
/* Room for some twenty notes. Each holds on to its file until the server reads it. */
#define NOTES_BYTES 8192
#define MAX_ORDERS 1024 /* that are read for one interval; more than the socket holds */

/* All zeroes is a free slot. */
struct profile_slot {
	struct profile_order order;
	FILE *file;
	struct pprof *pprof; /* NULL before its first interval, and once the file is complete */
	uint64_t start_ns;
};

struct agent {
	struct worker server;
	struct metrics metrics;
	struct profile_slot profiles[MAX_PROFILES];
};

/* False if the server is behind. */
static bool send_document(struct agent *agent, uint32_t serial, FILE *file)
{
	return message_send(agent->server.socket, &(struct document_note){ serial },
			    sizeof(struct document_note),
			    &(struct message_fds){ { fileno(file) }, 1 });
}

static void clear_slot(struct profile_slot *slot)
{
	cleanup_pprof(&slot->pprof);
	cleanup_file(&slot->file);
	*slot = (struct profile_slot){};
}

/* The server faces the network, so nothing that it says is trusted. */
static int read_orders(struct agent *agent, struct cb_error *err)
{
	for (int i = 0; i < MAX_ORDERS; i++) {
		struct profile_order order;
		ssize_t size = recv(agent->server.socket, &order, sizeof(order), 0);

		if (size < 0 && errno == EAGAIN)
			break;
		if (size != sizeof(order) || order.slot >= MAX_PROFILES ||
		    order.seconds > MAX_PROFILE_SECONDS)
			return error_set(err, -ECHILD, "the process that answers HTTP has died");
		clear_slot(&agent->profiles[order.slot]);
		agent->profiles[order.slot].order = order;
	}
	return 0;
}

static int extend_profile(struct profile_slot *slot, struct interval *interval,
			  const struct causes *causes, struct cb_error *err)
{
	if (!slot->file) {
		slot->start_ns = interval->start_ns;
		TRY(memory_file_open("callboard-document", &slot->file, err));
		TRY(pprof_create(slot->file, WEIGHT_CAUSES, true, &slot->pprof, err));
	}
	if (!slot->pprof)
		return 0;
	TRY(pprof_add(slot->pprof, &interval->report, causes, err));
	if (!interval->is_last && interval->end_ns - slot->start_ns + AGENT_INTERVAL_NS / 2 <
					  slot->order.seconds * NS_PER_S)
		return 0;

	scoped(pprof) struct pprof *pprof = move(slot->pprof);
	/* The clock may have been set since the agent started. */
	struct stream_info info = interval->info;

	info.wall_offset_ns = wall_offset_ns();
	return pprof_finish(pprof, &info, slot->start_ns, interval->end_ns, err);
}

static int publish_metrics(struct agent *agent, struct cb_error *err)
{
	scoped(file) FILE *file = NULL;

	TRY(memory_file_open("callboard-document", &file, err));
	metrics_print(&agent->metrics, file);
	if (fflush(file) != 0 || ferror(file))
		return error_errno(err, "write the metrics");
	send_document(agent, 0, file);
	return 0;
}

int agent_take(void *context, struct interval *interval, struct cb_error *err)
{
	scoped(interval) struct interval *owned = interval;
	/* One container's requests must not decide how another's time is ranked. */
	scoped(causes) struct causes causes = rank_causes_by(&owned->report, BASIS_THREADS);
	struct agent *agent = context;

	TRY(read_orders(agent, err));
	TRY(metrics_add(&agent->metrics, &owned->report, &causes, owned->end_ns - owned->start_ns,
			err));
	TRY(publish_metrics(agent, err));
	for (struct profile_slot *slot = agent->profiles; slot < agent->profiles + MAX_PROFILES;
	     slot++) {
		if (!slot->order.seconds)
			continue;
		TRY(extend_profile(slot, owned, &causes, err));
		if (!slot->pprof && send_document(agent, slot->order.serial, slot->file))
			clear_slot(slot);
	}
	return 0;
}

static int start_server(struct worker *server, int listener, struct cb_error *err)
{
	char byte = 0;

	if (!worker_start(server, server_run, NULL))
		return error_errno(err, "start the process that answers HTTP");
	if (!message_send(server->socket, &byte, 1, &(struct message_fds){ { listener }, 1 }) ||
	    !worker_receive(server, &byte, 1, NULL, SERVER_START_NS))
		return error_set(
			err, -ECHILD,
			"the process that answers HTTP could not start without privileges");
	setsockopt(server->socket, SOL_SOCKET, SO_SNDBUF, &(int){ NOTES_BYTES }, sizeof(int));
	return fcntl(server->socket, F_SETFL, O_NONBLOCK) < 0 ? error_errno(err, "fcntl") : 0;
}

int agent_create(struct agent_options *options, struct agent **out, struct cb_error *err)
{
	scoped(fd) int listener = address_listen(&options->address, err);

	if (listener < 0)
		return listener;

	scoped(agent) struct agent *agent = calloc(1, sizeof(*agent));

	if (!agent)
		return error_no_memory(err);
	metrics_init(&agent->metrics, options->is_summary, options->max_series,
		     options->forget_after_ns);
	TRY(start_server(&agent->server, listener, err));
	*out = move(agent);
	return 0;
}

void agent_destroy(struct agent *agent)
{
	if (agent->server.is_running) {
		shutdown(agent->server.socket, SHUT_WR);
		poll(&(struct pollfd){ agent->server.pidfd, POLLIN }, 1, SERVER_END_NS / NS_PER_MS);
	}
	worker_stop(&agent->server);
	for (size_t i = 0; i < MAX_PROFILES; i++)
		clear_slot(&agent->profiles[i]);
	metrics_deinit(&agent->metrics);
	free(agent);
}

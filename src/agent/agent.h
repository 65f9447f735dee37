/*
 * The recorder's side of `callboard agent`. It adds each interval to the metrics and to the
 * profiles that are being taken, and hands the results to the server. It never waits for the
 * server.
 */
#pragma once

#include "agent/address.h"
#include "live/intervals.h"

#define AGENT_INTERVAL_NS NS_PER_S

struct agent_options {
	union address address; /* agent_create() fills in a port of 0 */
	bool is_summary;
	uint64_t max_series;
	uint64_t forget_after_ns;
};

struct agent;

/* Listens, and forks the server. Call it first, so that the server inherits no map of BPF's. */
int agent_create(struct agent_options *options, struct agent **out, struct cb_error *err);
/* Lets the server send its last answers. */
void agent_destroy(struct agent *agent);
DEFINE_SCOPED(agent, struct agent *, agent_destroy)

/* For struct interval_options, with an agent as the context. It fails if the server has died. */
int agent_take(void *context, struct interval *interval, struct cb_error *err);

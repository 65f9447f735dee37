#include "analysis/conversation_groups.h"

static bool exchange_row(const struct profile_row *row, uint64_t *weight)
{
	*weight = row_blocked_ns(row);
	return row->tally.calls;
}

static struct group_key by_peer(struct report *report, const struct part *part)
{
	return (struct group_key){ part->row->key.target, NULL, part->row->key.reason.kind };
}

struct groups group_peers(struct report *report)
{
	scoped(vec) struct parts parts = {};

	select_rows(report, &report->profile.purposes.connections.exchanges, exchange_row, NULL,
		    &parts);
	return group_parts(report, &parts, by_peer);
}

static bool parked_lock_row(const struct profile_row *row, uint64_t *weight)
{
	*weight = row_blocked_ns(row);
	return row->key.reason.kind == CAUSE_LOCK;
}

static struct group_key by_lock_name(struct report *report, const struct part *part)
{
	return (struct group_key){ part->row->key.reason.on };
}

struct groups group_goroutine_locks(struct report *report)
{
	scoped(vec) struct parts parts = {};

	select_rows(report, &report->profile.purposes.connections.parks, parked_lock_row, NULL,
		    &parts);
	return group_parts(report, &parts, by_lock_name);
}

static bool request_row(const struct profile_row *row, uint64_t *weight)
{
	*weight = row->tally.latency.total_ns;
	return row->tally.calls;
}

struct groups group_requests(struct report *report)
{
	scoped(vec) struct parts parts = {};

	select_rows(report, &report->profile.purposes.connections.requests, request_row, NULL,
		    &parts);
	return group_parts(report, &parts, by_target);
}

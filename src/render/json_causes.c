/* The keys `causes`, `peers` and `requests` of `report --json`. */
#include "render/json_causes.h"

#include "analysis/conversation_groups.h"
#include "analysis/exchanges.h"
#include "render/cause_text.h"

static json_t *with_site(json_t *object, const struct profile_key *key)
{
	object = json_with(object, "comm", json_text(key->comm));
	object = json_with(object, "syscall",
			   key->is_in_call ? json_text(syscall_name(key->syscall).text)
					   : json_null());
	return json_with_stack(object, key->stack->user);
}

static json_t *describe_culprit(struct report *report, const struct profile_row *row)
{
	if (!row)
		return json_null();
	return json_with_stack(
		json_pack("{sI sI so}", "pid", json_count(row->by_pid), "tid",
			  json_count(row->by_tid), "comm", json_text(row->key.reason.by_name)),
		row->key.reason.by_stack ?: correlator_stacks(report->correlator)->empty);
}

static json_t *describe_origin(const struct origin *origin)
{
	return origin ? json_with_stack(json_pack("{so ss}", "comm", json_text(origin->comm),
						  "relation", origin_words(origin)),
					origin->stack)
		      : json_null();
}

static json_t *describe_cause(struct report *report, const struct causes *causes,
			      const struct group *cause)
{
	uint64_t count = cause_count(cause);
	json_t *object = json_pack(
		"{ss so sI so so so}", "kind", cause_kind_name(cause->heaviest.kind), "on",
		json_text_or_null(cause_on(cause)), "time_ns", json_count(cause->weight), "count",
		count ? json_integer(json_count(count)) : json_null(), "title",
		json_text(cause_title(report, cause)), "details",
		json_text(cause_details(report, causes, cause)));

	object = with_site(object, &cause_site(report, cause)->key);
	object = json_with(object, "origin", describe_origin(cause_origin(report, cause)));
	return json_with(object, "by", describe_culprit(report, cause_culprit(report, cause)));
}

static json_t *with_latency(json_t *object, const struct tally *tally)
{
	object = json_with_count(object, "count", tally->calls);
	object = json_with_count(object, "unanswered", tally->unfinished);
	object = json_with_count(object, "time_ns", tally->latency.total_ns);
	object = json_with_count(object, "median_ns", latency_percentile(&tally->latency, 50));
	object = json_with_count(object, "p99_ns", latency_percentile(&tally->latency, 99));
	return json_with_count(object, "max_ns", tally->latency.max_ns);
}

static json_t *describe_peer(struct report *report, const struct group *peer)
{
	scoped(groups) struct groups sites = group_parts(report, &peer->parts, by_stack);
	json_t *object = json_pack("{ss so}", "kind", cause_kind_name(peer->key.number), "on",
				   json_text(peer->key.label));
	json_t *stacks = json_array();

	vec_for_each(site, &sites.sorted)
		stacks = json_with_item(
			stacks,
			with_site(json_with_count(with_latency(json_object(), &(*site)->tally),
						  "waited_ns", (*site)->weight),
				  &(*site)->heaviest.row->key));
	object = json_with_count(with_latency(object, &peer->tally), "waited_ns", peer->weight);
	object = json_with(object, "first_line",
			   json_text_or_null(connections_first_line(
				   &report->profile.purposes.connections, peer->heaviest.row)));
	object = json_with_count(object, "errors", peer->tally.errors);
	return json_with(with_site(object, &cause_site(report, peer)->key), "stacks", stacks);
}

static json_t *describe_slow_request(struct report *report, const struct slow_request *request)
{
	json_t *parts = json_array();

	for (const struct request_step *part = request->parts;
	     part < request->parts + REQUEST_PARTS && part->row; part++) {
		enum cause_kind kind = row_cause_kind(part->row, part->state);
		json_t *row = json_pack("{ss so sI}", "kind", cause_kind_name(kind), "on",
					json_text_or_null(cause_subject(part->row, kind)),
					"time_ns", json_count(part->ns));

		parts = json_with_item(
			parts, with_site(row, &(part->row->key.reason.exchange ?: part->row)->key));
	}
	return json_pack(
		"{so sI sI so sI sI so sb so}", "first_line",
		json_text_or_null(request->first_line), "start_ns", json_count(request->start_ns),
		"time_ns", json_count(request->ns), "client", json_text_or_null(request->client),
		"pid", json_count(request->pid), "tid", json_count(request->tid), "comm",
		json_text(request->comm), "is_answered", request->is_answered, "causes", parts);
}

static json_t *describe_server(struct report *report, const struct group *server)
{
	json_t *slowest = json_array();

	vec_for_each(request, &report->profile.purposes.connections.slowest)
		if (request->on == server->key.label)
			slowest = json_with_item(slowest, describe_slow_request(report, request));
	return json_with(
		with_latency(json_pack("{so}", "on", json_text(server->key.label)), &server->tally),
		"slowest", slowest);
}

void json_write_causes(struct report *report, struct json_writer *writer)
{
	static const char *const bases[] = {
		[BASIS_THREADS] = "threads",
		[BASIS_REQUESTS] = "requests",
		[BASIS_PATH] = "critical_path",
	};
	scoped(causes) struct causes causes = rank_causes(report);
	scoped(groups) struct groups peers = group_peers(report);
	scoped(groups) struct groups servers = group_requests(report);

	json_write_member(writer, "is_idle", json_boolean(causes.is_idle));
	json_write_member(writer, "ranked_by", json_string(bases[causes.basis]));
	for (enum cause_rank rank = 0; rank < RANKS; rank++) {
		static const char *const keys[RANKS] = { "causes", "other_causes",
							 "unknown_waits" };

		json_write_array(writer, keys[rank]);
		vec_for_each(cause, &causes.ranks[rank].sorted)
			json_write_item(writer, describe_cause(report, &causes, *cause));
	}
	json_write_array(writer, "peers");
	vec_for_each(peer, &peers.sorted)
		json_write_item(writer, describe_peer(report, *peer));
	json_write_array(writer, "requests");
	vec_for_each(server, &servers.sorted)
		json_write_item(writer, describe_server(report, *server));
}

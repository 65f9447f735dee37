/* `--by peer` and `--by request`. */
#include "analysis/conversation_groups.h"
#include "analysis/exchanges.h"
#include "base/text.h"
#include "render/cause_text.h"
#include "render/text/row_details.h"
#include "render/text/sections.h"

static const char *why_no_connections(const struct report *report)
{
	if (report->info->is_summary || !correlator_totals(report->correlator)->calls)
		return ": they are found from single calls, which this recording lacks";
	return report->profile.purposes.sees_every_call ? ""
							: ": they are found only without a filter";
}

static void print_quoted(FILE *out, const char *margin, const char *line)
{
	if (!*line)
		return;
	fprintf(out, "%*s  \"", DETAIL_INDENT, margin);
	text_print(out, line, "\"");
	fputs("\"\n", out);
}

void print_first_line(struct report *report, FILE *out, const struct profile_row *exchange)
{
	print_quoted(out, "slowest",
		     connections_first_line(&report->profile.purposes.connections, exchange));
}

const char *why_no_peers(struct report *report)
{
	return report_label(report, "No exchanges with peers to show%s.",
			    why_no_connections(report));
}

static void print_peer(struct report *report, FILE *out, const struct column *columns,
		       const struct group *peer)
{
	const struct latency *latency = &peer->tally.latency;

	PRINT_ROW(out, columns, format_duration(peer->weight).text,
		  format_count(peer->tally.calls).text, format_duration(latency->total_ns).text,
		  format_duration(latency_percentile(latency, 50)).text,
		  format_duration(latency_percentile(latency, 99)).text,
		  format_duration(latency->max_ns).text, some_count(peer->tally.unfinished).text,
		  peer->key.number == CAUSE_PEER ? "reply" : cause_kind_name(peer->key.number),
		  peer->key.label);
}

const struct group_table peer_table = {
	{ { "waited", 7 },
	  { "count", 9 },
	  { "total", 7, MINOR },
	  { "median", 7 },
	  { "p99", 7, MINOR },
	  { "longest", 7, MINOR },
	  { "no reply", 8 },
	  { "what", -8 },
	  { "peer" } },
	group_peers,
	print_peer,
};

void print_peers(struct report *report, FILE *out)
{
	scoped(groups) struct groups peers = group_peers(report);
	size_t most = rows_shown(report, peers.sorted.count, 20);

	if (!most) {
		fprintf(out, "\n%s\n", why_no_peers(report));
		return;
	}
	fputs("\nAn exchange lasts from a send to the next bytes received. Waited is the part of "
	      "it for which\n"
	      "the sender was blocked.\n",
	      out);
	print_titles(out, peer_table.columns);
	for (size_t i = 0; i < most; i++) {
		const struct group *peer = peers.sorted.items[i];

		print_peer(report, out, peer_table.columns, peer);
		print_paths(report, out, peer, rows_shown(report, SIZE_MAX, 3),
			    report->top ? 0 : peer->weight / 20, format_duration, NULL);
		print_first_line(report, out, peer->heaviest.row);
		print_origin(report, out, peer);
	}
	print_rows_left(out, peers.sorted.count, most);
}

static void print_request_part(struct report *report, FILE *out, const struct request_step *part)
{
	enum cause_kind kind = row_cause_kind(part->row, part->state);
	const struct profile_row *site = part->row->key.reason.exchange ?: part->row;

	fprintf(out, "%*s  ", DETAIL_INDENT, format_duration(part->ns).text);
	text_print(out, cause_title_of(report, part->row, kind, cause_subject(part->row, kind)),
		   NULL);
	fputc('\n', out);
	if (site->key.stack->count && kind != CAUSE_NO_CPU)
		print_stack_line(out, "", path_of(report, &site->key));
}

void print_request_parts(struct report *report, FILE *out, const struct slow_request *request)
{
	print_quoted(out, "", request->first_line);
	for (size_t i = 0; i < REQUEST_PARTS; i++)
		if (request->parts[i].row && request->parts[i].ns >= request->ns / 10)
			print_request_part(report, out, &request->parts[i]);
}

static void print_slowest(struct report *report, FILE *out)
{
	static const struct column columns[] = { { "took", 7 }, { "at", 8 }, { "thread", -22 },
						 { "from" },	{ "" },	     {} };
	const struct connections *connections = &report->profile.purposes.connections;
	uint64_t start_ns = correlator_totals(report->correlator)->start_ns;

	fputs("\nThe slowest requests, with what their threads did meanwhile\n", out);
	print_titles(out, columns);
	for (size_t i = 0; i < rows_shown(report, connections->slowest.count, 5); i++) {
		const struct slow_request *request = &connections->slowest.items[i];

		PRINT_ROW(
			out, columns, format_duration(request->ns).text,
			report_label(report, "%.3f s",
				     (double)less_or_zero(request->start_ns, start_ns) / NS_PER_S),
			report_label(report, "%u %s", request->tid, request->comm), request->client,
			request->is_answered ? "" : "(not answered)");
		print_request_parts(report, out, request);
	}
}

void print_requests(struct report *report, FILE *out)
{
	static const struct column columns[] = {
		{ "requests", 9 }, { "total", 7 },	 { "median", 7 }, { "p99", 7 },
		{ "longest", 7 },  { "unanswered", 10 }, { "on" },	  {},
	};
	scoped(groups) struct groups servers = group_requests(report);
	size_t most = rows_shown(report, servers.sorted.count, 20);

	if (!most) {
		fprintf(out, "\nNo requests to show%s.\n", why_no_connections(report));
		return;
	}
	fputs("\nA request lasts from its last bytes, on an accepted connection, to the first of "
	      "the reply.\n",
	      out);
	print_titles(out, columns);
	for (size_t i = 0; i < most; i++) {
		const struct tally *tally = &servers.sorted.items[i]->tally;

		PRINT_ROW(out, columns, format_count(tally->calls).text,
			  format_duration(tally->latency.total_ns).text,
			  format_duration(latency_percentile(&tally->latency, 50)).text,
			  format_duration(latency_percentile(&tally->latency, 99)).text,
			  format_duration(tally->latency.max_ns).text,
			  some_count(tally->unfinished).text, servers.sorted.items[i]->key.label);
	}
	print_rows_left(out, servers.sorted.count, most);

	scoped(causes) struct causes causes = rank_causes_by(report, BASIS_REQUESTS);

	print_leading_causes(report, out, &causes, FIRST_SCREEN_LINES);
	print_slowest(report, out);
}

/* The report's table of io_uring's and aio's operations. */
#include "analysis/operations.h"
#include "render/text/row_details.h"
#include "render/text/sections.h"

void print_operations(struct report *report, FILE *out)
{
	static const struct column columns[] = {
		{ "operation", -20 }, { "count", 9 }, { "errors", 6 },
		{ "median", 7 },      { "p99", 7 },   { "longest", 7 },
		{ "bytes", 8 },	      { "on" },	      {},
	};
	scoped(groups) struct groups operations = group_operations(report, false);
	size_t most = rows_shown(report, operations.sorted.count, 10);

	if (!most)
		return;
	fputs("\nOperations of io_uring and aio, which run beside the threads\n", out);
	print_titles(out, columns);
	for (size_t i = 0; i < most; i++) {
		const struct group *group = operations.sorted.items[i];
		const struct tally *tally = &group->tally;
		const struct profile_key *key = &group->heaviest.row->key;
		const char *on = group->key.label;

		if (tally->unfinished)
			on = report_label(report, "%s%s(%s unfinished)", on, *on ? " " : "",
					  format_count(tally->unfinished).text);
		PRINT_ROW(out, columns, group->heaviest.activity, format_count(tally->calls).text,
			  some_count(tally->errors).text,
			  some_duration(latency_percentile(&tally->latency, 50)).text,
			  some_duration(latency_percentile(&tally->latency, 99)).text,
			  some_duration(tally->latency.max_ns).text,
			  some_size(tally->bytes_read + tally->bytes_written).text, on);
		if (key->stack->count)
			print_stack_line(out, "", path_of(report, key));
	}
	print_rows_left(out, operations.sorted.count, most);
}

/* Failed calls, by errno, path and caller. */
#include "base/text.h"
#include "render/text/row_details.h"
#include "render/text/sections.h"
#include "syscalls/syscalls.h"

static struct group_key by_failure(struct report *report, const struct part *part)
{
	return (struct group_key){ by_activity(report, part).label, NULL, part->row->key.error };
}

/* A search tries many names in a few folders, and those say more than any one name. */
static struct group_key by_folder(struct report *report, const struct part *part)
{
	const char *target = part->row->key.target;
	const char *slash = strrchr(target, '/');

	if (!slash)
		return (struct group_key){ target };
	return (struct group_key){ report_label(report, "%.*s/*", (int)(slash - target), target) };
}

/* Folders with one name in them go by that name. */
static void print_failed_targets(struct report *report, FILE *out, const struct group *failure,
				 size_t most)
{
	scoped(groups) struct groups folders = group_parts(report, &failure->parts, by_folder);
	scoped(groups) struct groups all = group_parts(report, &failure->parts, by_target);
	const struct groups *shown = all.sorted.count <= most ? &all : &folders;

	for (size_t i = 0; i < shown->sorted.count && i < most; i++) {
		const struct group *group = shown->sorted.items[i];
		scoped(groups) struct groups names = group_parts(report, &group->parts, by_target);
		const char *target = group->heaviest.row->key.target;

		if (!*target)
			continue;
		if (names.sorted.count > 1)
			target = report_label(report, "%s and %s more there",
					      short_target(report, target),
					      format_count(names.sorted.count - 1).text);
		else
			target = short_target(report, target);
		fprintf(out, "%*s  on ", DETAIL_INDENT,
			group->weight == failure->weight ? "" : format_count(group->weight).text);
		text_print(out, target, NULL);
		fputc('\n', out);
	}
	if (shown->sorted.count > most)
		fprintf(out, "%*s  and in %s more place%s\n", DETAIL_INDENT, "",
			format_count(shown->sorted.count - most).text,
			plural(shown->sorted.count - most));
}

void print_failures(struct report *report, FILE *out)
{
	static const struct column columns[] = {
		{ "calls", 7 }, { "time", 7 }, { "errno", -12 }, { "syscall" }, {},
	};
	scoped(groups) struct groups failures = group_rows(report, failed_row, by_failure);
	bool is_asked_for = report->filter && report->filter->failed_only;
	size_t most = rows_shown(report, failures.sorted.count, is_asked_for ? 20 : 3);

	if (!most)
		return;
	fputs("\nFailed calls\n", out);
	print_titles(out, columns);
	for (size_t i = 0; i < most; i++) {
		const struct group *group = failures.sorted.items[i];
		size_t details = rows_shown(report, SIZE_MAX, is_asked_for ? 10 : i ? 1 : 3);
		int error = group->key.number;

		PRINT_ROW(out, columns, format_count(group->weight).text,
			  some_duration(error ? group->tally.latency.total_ns : 0).text,
			  error ? errno_name(error).text : "", group->key.label);
		print_failed_targets(report, out, group, details);
		print_paths(report, out, group, details, report->top ? 0 : group->weight / 10,
			    format_count, NULL);
	}
	print_rows_left(out, failures.sorted.count, most);
}

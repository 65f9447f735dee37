/* Failed calls, by errno, path and caller. */
#include "analysis/failures.h"
#include "base/text.h"
#include "render/text/row_details.h"
#include "render/text/sections.h"
#include "render/text/stack_text.h"
#include "syscalls/syscalls.h"

static struct group_key by_failure(struct report *report, const struct part *part)
{
	uint64_t is_real = failure_gravity(part->row) == FAILURE_REAL;

	return (struct group_key){ by_activity(report, part).label, NULL,
				   is_real << 32 | part->row->key.error };
}

/* Real failures first, and then by their number. */
static int compare_failures(const void *left, const void *right)
{
	const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;

	return compare_u64(b->key.number >> 32, a->key.number >> 32) ?: compare_u64(b->weight, a->weight) ?: compare_u64(intern_index(a), intern_index(b));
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
	scoped(vec) struct parts parts = {};

	select_failures(report, &parts);

	scoped(groups) struct groups failures = group_parts(report, &parts, by_failure);
	bool is_asked_for = report->filter && report->filter->failed_only;
	size_t most = rows_shown(report, failures.sorted.count, is_asked_for ? 20 : 3);

	if (!most)
		return;
	vec_sort(&failures.sorted, compare_failures);
	fputs("\nFailed calls\n", out);
	print_titles(out, columns);
	for (size_t i = 0; i < most; i++) {
		const struct group *group = failures.sorted.items[i];
		size_t details = rows_shown(report, SIZE_MAX, is_asked_for ? 10 : i ? 1 : 3);
		int error = (int)group->heaviest.row->key.error;

		PRINT_ROW(out, columns, format_count(group->weight).text,
			  some_duration(error ? group->tally.latency.total_ns : 0).text,
			  error ? errno_name(error).text : "", group->key.label);
		print_failed_targets(report, out, group, details);
		print_paths(report, out, group, details, report->top ? 0 : group->weight / 10,
			    format_count, NULL);
	}
	print_rows_left(out, failures.sorted.count, most);
}

static struct group_key by_failing_site(struct report *report, const struct part *part)
{
	return (struct group_key){ by_activity(report, part).label, part->row->key.stack,
				   part->row->key.error };
}

static uint64_t last_failure_ns(const struct group *group)
{
	uint64_t ns = 0;

	vec_for_each(part, &group->parts)
		ns = max_u64(ns, part->row->last_failure_ns);
	return ns;
}

/* The latest first: what fails early is mostly a runtime's start, and a program ends at its last.
 */
static int compare_sites(const void *left, const void *right)
{
	const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;

	return compare_u64(failure_gravity(b->heaviest.row), failure_gravity(a->heaviest.row))
		       ?: compare_u64(last_failure_ns(b), last_failure_ns(a));
}

static void print_failing_site(struct report *report, FILE *out, const struct group *site)
{
	static const struct column columns[] = { { "", 7 }, { "", 0 }, {} };
	scoped(groups) struct groups targets = group_parts(report, &site->parts, by_target);
	const struct profile_row *last = site->heaviest.row;

	vec_for_each(part, &site->parts)
		if (part->row->last_failure_ns > last->last_failure_ns)
			last = part->row;

	int error = (int)last->key.error;
	const char *what =
		report_label(report, "%s%s%s", site->key.label, *last->key.target ? " on " : "",
			     short_target(report, last->key.target));

	if (targets.sorted.count > 1)
		what = report_label(report, "%s and %s more", what,
				    format_count(targets.sorted.count - 1).text);

	const char *line =
		report_label(report, "%s: %s (%s)", what, errno_name(error).text, strerror(error));

	if (shown_width(line) + DETAIL_INDENT > screen_columns(report))
		line = report_label(report, "%s: %s", what, errno_name(error).text);
	PRINT_ROW(out, columns, report_label(report, "%s×", format_count(site->weight).text), line);
	if (last->key.stack->count)
		print_stack_line(out, "", path_of(report, &last->key));
}

void print_real_failures(struct report *report, FILE *out)
{
	scoped(vec) struct parts parts = {};
	size_t kept = 0;

	select_failures(report, &parts);
	vec_for_each(part, &parts)
		if (failure_may_matter(report, part->row))
			parts.items[kept++] = *part;
	parts.count = kept;

	scoped(groups) struct groups sites = group_parts(report, &parts, by_failing_site);
	size_t most = rows_shown(report, sites.sorted.count, 3);

	vec_sort(&sites.sorted, compare_sites);
	/* Probes are shown only for want of a real failure. */
	while (most > 1 && failure_gravity(sites.sorted.items[most - 1]->heaviest.row) <
				   failure_gravity(sites.sorted.items[0]->heaviest.row))
		most--;
	if (most)
		fputs("\nFailures that may matter, the latest first\n", out);
	for (size_t i = 0; i < most; i++)
		print_failing_site(report, out, sites.sorted.items[i]);
	print_rows_left(out, sites.sorted.count, most);
}

/* The head of the first screen, and `--by cause`. */
#include "analysis/frames.h"
#include "base/text.h"
#include "render/cause_text.h"
#include "render/text/printed.h"
#include "render/text/row_details.h"
#include "render/text/sections.h"
#include "render/text/stack_text.h"

#define TITLE_INDENT 18
#define MOST_CAUSES 6
#define CERTAIN_CAUSES 2 /* shown however long they are */

/* How much of one rank to print. */
struct extent {
	size_t causes;
	size_t stacks;	   /* for each */
	uint64_t least_ns; /* of any but the first cause */
	size_t lines;
};

/* Leaves out the last items of a list, until it fits. */
static const char *fitted(struct report *report, const char *list, size_t columns)
{
	for (const char *comma; shown_width(list) > columns && (comma = strrchr(list, ','));)
		list = report_label(report, "%.*s", (int)(comma - list), list);
	return list;
}

void print_cause_title(struct report *report, FILE *out, const struct causes *causes,
		       const struct group *cause, uint64_t whole_ns)
{
	static const struct column columns[] = { { "", 7 }, { "", 5 }, { "", 0 }, {} };
	const char *details = cause_details(report, causes, cause);
	size_t used = PRINT_CELLS(out, columns, format_duration(cause->weight).text,
				  whole_ns ? format_share(cause->weight, whole_ns).text : "",
				  short_target(report, cause_title(report, cause)));

	if (*details && used + 2 + shown_width(details) > screen_columns(report))
		fprintf(out, "\n%*s", TITLE_INDENT, "");
	else if (*details)
		fputs(": ", out);
	text_print(out, fitted(report, details, screen_columns(report) - TITLE_INDENT), NULL);
	fputc('\n', out);
}

/* Samples in one function differ in what it called, so each function shows its heaviest stack. */
static void print_functions_of(struct report *report, FILE *out, const struct group *cause,
			       size_t most)
{
	scoped(groups) struct groups functions =
		group_parts(report, &cause->parts, by_running_function);

	for (size_t i = 0; i < functions.sorted.count && i < most; i++) {
		const struct group *function = functions.sorted.items[i];
		const struct profile_key *key = &cause_site(report, function)->key;

		if (i && most <= CERTAIN_CAUSES && function->weight < cause->weight / 5)
			break;
		print_stack_line(
			out,
			function->weight == cause->weight ? ""
							  : format_duration(function->weight).text,
			key->stack->count ? path_of(report, key) : "(no sample covers this time)");
	}
}

static void print_culprit(struct report *report, FILE *out, const struct group *cause)
{
	const struct profile_row *row = cause_culprit(report, cause);

	if (!row)
		return;

	const struct row_reason *reason = &row->key.reason;
	struct path_style style = {
		.comm = report_label(report, "%s %u", reason->by_name, row->by_tid),
		.indent = DETAIL_INDENT + 2,
	};

	print_stack_line(
		out, reason->kind == CAUSE_LOCK ? "held by" : "ended by",
		stack_path(report, reason->by_stack ?: correlator_stacks(report->correlator)->empty,
			   &style));
}

void print_origin(struct report *report, FILE *out, const struct group *cause)
{
	const struct origin *origin = cause_origin(report, cause);

	if (origin)
		print_stack_line(out, origin_words(origin),
				 stack_path(report, origin->stack,
					    &(struct path_style){ .comm = origin->comm,
								  .indent = DETAIL_INDENT + 2 }));
}

void print_cause_stacks(struct report *report, FILE *out, const struct group *cause, size_t stacks)
{
	if (cause->heaviest.kind == CAUSE_CODE)
		print_functions_of(report, out, cause, stacks);
	else
		print_paths(report, out, cause, stacks,
			    stacks > CERTAIN_CAUSES ? 0 : cause->weight / 5, format_duration, NULL);
	print_first_line(report, out, cause->heaviest.row);
	print_culprit(report, out, cause);
	if (cause->heaviest.kind != CAUSE_NO_CPU)
		print_origin(report, out, cause);
}

/* Returns how many causes it printed, and takes their lines off the extent. */
static size_t print_rank(struct report *report, FILE *out, const struct causes *causes,
			 enum cause_rank rank, struct extent *extent)
{
	size_t shown = 0;

	vec_for_each(cause, &causes->ranks[rank].sorted) {
		bool is_major = (*cause)->weight >= causes->ns[rank] / 4;
		/* On a busy machine, what the program itself did is still worth knowing. */
		bool follows_no_cpu = shown == 1 && cause[-1]->heaviest.kind == CAUSE_NO_CPU;

		if (shown == extent->causes ||
		    (shown && !follows_no_cpu && (*cause)->weight < extent->least_ns))
			break;

		uint64_t whole_ns = rank == RANK_LEADING ? causes->ns[rank] : 0;
		size_t stacks = is_major || extent->lines == SIZE_MAX ? extent->stacks : 1;
		const char *text = PRINTED(
			report, draft, print_cause_title(report, draft, causes, *cause, whole_ns);
			print_cause_stacks(report, draft, *cause, stacks));

		if (shown >= (rank == RANK_LEADING ? CERTAIN_CAUSES : 1) &&
		    (size_t)count_lines(text) > extent->lines)
			break;
		fputs(text, out);
		if (extent->lines != SIZE_MAX)
			extent->lines = less_or_zero(extent->lines, count_lines(text));
		shown++;
	}
	return shown;
}

const char *rank_heading(const struct causes *causes, enum cause_rank rank)
{
	if (rank == RANK_UNKNOWN)
		return "Waits of unknown purpose; --idle or --busy with a function's name settles "
		       "them";
	return causes->basis == BASIS_REQUESTS ? "Meanwhile, not for any request"
					       : "Meanwhile, off the critical path";
}

static void print_heading_of(struct report *report, FILE *out, const struct causes *causes)
{
	fputc('\n', out);
	text_print(out, causes_heading(report, causes), NULL);
	fputc('\n', out);
}

size_t print_leading_causes(struct report *report, FILE *out, const struct causes *causes,
			    size_t lines)
{
	uint64_t whole_ns = causes->ns[RANK_LEADING];
	struct extent extent = { rows_shown(report, SIZE_MAX, MOST_CAUSES), 2,
				 report->top ? 0 : whole_ns / 40, report->top ? SIZE_MAX : lines };

	if (!whole_ns && !causes->is_quiet)
		return 0;
	print_heading_of(report, out, causes);
	return causes->is_quiet ? 0 : print_rank(report, out, causes, RANK_LEADING, &extent);
}

void print_lesser_causes(struct report *report, FILE *out, const struct causes *causes,
			 struct shown_causes *shown)
{
	uint64_t least_ns = causes->ns[RANK_LEADING] / 5;

	for (enum cause_rank rank = RANK_OTHER; rank < RANKS; rank++) {
		const struct groups *groups = &causes->ranks[rank];
		struct extent extent = { rows_shown(report, SIZE_MAX,
						    causes->is_quiet ? MOST_CAUSES : 2),
					 1, max_u64(least_ns, causes->ns[rank] / 20), SIZE_MAX };

		if (!groups->sorted.count || groups->sorted.items[0]->weight < least_ns ||
		    (causes->is_quiet && rank == RANK_OTHER &&
		     causes->ns[rank] < 2 * causes->work_ns))
			continue;
		fprintf(out, "\n%s\n", rank_heading(causes, rank));
		shown->counts[rank] = print_rank(report, out, causes, rank, &extent);
	}
}

void print_causes(struct report *report, FILE *out)
{
	scoped(causes) struct causes causes = rank_causes(report);

	for (enum cause_rank rank = 0; rank < RANKS; rank++) {
		struct extent extent = { rows_shown(report, SIZE_MAX, 20),
					 rows_shown(report, SIZE_MAX, 3), 0, SIZE_MAX };
		size_t count = causes.ranks[rank].sorted.count;

		if (rank == RANK_LEADING)
			print_heading_of(report, out, &causes);
		else if (count)
			fprintf(out, "\n%s\n", rank_heading(&causes, rank));
		print_rows_left(out, count, print_rank(report, out, &causes, rank, &extent));
	}
}

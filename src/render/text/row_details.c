#include "render/text/row_details.h"

#include <ctype.h>

#include "base/numbers.h"
#include "base/text.h"
#include "render/text/stack_text.h"

#define MAX_TARGET_BYTES 240
#define MAX_PATHS 2000 /* the heaviest stacks of a row, of which a few are shown */

static bool has_many_names(const struct report *report)
{
	return correlator_totals(report->correlator)->threads > 1;
}

static const char *path_in(struct report *report, const char *comm, const struct stack *stack,
			   bool merges_leaf)
{
	struct path_style style = { .comm = has_many_names(report) && *comm ? comm : NULL,
				    .indent = DETAIL_INDENT + 2,
				    .merges_leaf = merges_leaf };

	return stack_path(report, stack, &style);
}

const char *path_of(struct report *report, const struct profile_key *key)
{
	return path_in(report, key->comm, key->stack, false);
}

/* The threads of a pool differ in a number: "worker-12" becomes "worker-*". */
static const char *pool_of(struct report *report, const char *comm)
{
	int length = (int)strlen(comm);

	while (length && isdigit((unsigned char)comm[length - 1]))
		length--;
	return comm[length] ? report_label(report, "%.*s*", length, comm) : comm;
}

static const char *name_of_threads(struct report *report, const struct group *group)
{
	const char *comm = group->heaviest.row->key.comm;

	vec_for_each(part, &group->parts)
		if (part->row->key.comm != comm)
			return pool_of(report, comm);
	return comm;
}

/* Stacks that would read the same are one. */
static struct group_key by_path(struct report *report, const struct part *part)
{
	const struct profile_key *key = &part->row->key;

	if (!key->stack->count && key->stack->state != STACK_INCOMPLETE)
		return (struct group_key){ "" };
	return (struct group_key){ path_in(report, pool_of(report, key->comm), key->stack, true) };
}

static struct group_key by_stack_and_name(struct report *report, const struct part *part)
{
	return (struct group_key){ part->row->key.comm, part->row->key.stack };
}

/* Many rows share a stack, and a path is costly to make: so it is made once for each. */
static struct groups group_by_path(struct report *report, const struct parts *parts)
{
	scoped(vec) struct parts merged =
		heaviest_parts(report, parts, by_stack_and_name, max_u64(report->top, MAX_PATHS));

	return group_parts(report, &merged, by_path);
}

void print_stack_line(FILE *out, const char *margin, const char *path)
{
	fprintf(out, "%*s%s  %s\n", (int)(DETAIL_INDENT - shown_width(margin)), "", margin, path);
}

void print_paths(struct report *report, FILE *out, const struct group *group, size_t most,
		 uint64_t least_weight, weight_format *format, const char *without_stack)
{
	scoped(groups) struct groups paths = group_by_path(report, &group->parts);

	for (size_t i = 0; i < paths.sorted.count && i < most; i++) {
		const struct group *path = paths.sorted.items[i];
		const char *text = without_stack;
		struct quantity weight = {};

		if (i && path->weight < max_u64(least_weight, 1))
			break;
		if (*path->key.label)
			text = path_in(report, name_of_threads(report, path),
				       path->heaviest.row->key.stack, false);
		if (path->weight != group->weight && format)
			weight = format(path->weight);
		if (text)
			print_stack_line(out, weight.text, text);
	}
}

const char *short_target(struct report *report, const char *target)
{
	int bytes = whole_prefix(target, MAX_TARGET_BYTES);

	return target[bytes] ? report_label(report, "%.*s…", bytes, target) : target;
}

void end_row_with(struct report *report, FILE *out, size_t used, size_t start,
		  const struct groups *labels, uint64_t whole, const char *kind)
{
	const size_t room_for_rest = strlen(", 1,000 more");
	size_t left = 0;
	size_t shown = 0;

	vec_for_each(label, &labels->sorted)
		left += *(*label)->key.label != '\0';
	vec_for_each(label, &labels->sorted) {
		const char *text = short_target(report, (*label)->key.label);

		if (!*text)
			continue;
		if (!shown && !strcmp(text, OTHER_TARGETS)) {
			text = "very many files";
			left = 1;
		} else if (!shown && left > 2 && (*label)->weight < whole / 20) {
			text = report_label(report, "%s %s", format_count(left).text, kind);
			left = 1;
		} else if ((*label)->weight != whole)
			text = report_label(report, "%s (%s)", text,
					    format_share((*label)->weight, whole).text);

		size_t width = shown_width(text) + (left > 1 ? room_for_rest : 0);

		if (shown && used + 2 + width > screen_columns(report))
			break;
		if (shown) {
			used += fprintf(out, ", ");
		} else if (max_u64(start, used + 2) + width <= screen_columns(report)) {
			used += fprintf(out, "%*s", (int)(max_u64(start, used + 2) - used), "");
		} else {
			used = fprintf(out, "\n%*son ", DETAIL_INDENT + 2, "") - 1;
		}
		text_print(out, text, NULL);
		used += shown_width(text);
		shown++;
		if (!--left)
			break;
	}
	if (left)
		fprintf(out, ", %s more", format_count(left).text);
	fputc('\n', out);
}

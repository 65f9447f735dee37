#include "analysis/diff.h"
#include "base/numbers.h"
#include "render/cause_text.h"
#include "render/json_writer.h"
#include "render/text/sections.h"
#include "render/text/stack_text.h"

#define JSON_VERSION 1
#define PATH_INDENT 12

/* By the bits of enum change. */
static const struct {
	const char *word;
	const char *key;
} changes[] = {
	{ "new", "new" },   { "slower", "slower" }, { "more frequent", "more_frequent" },
	{ "gone", "gone" }, { "faster", "faster" }, { "less frequent", "less_frequent" },
};

static const char *describe_changes(struct report *report, const struct diff_row *row)
{
	const char *text = "";

	for (size_t i = 0; i < ARRAY_SIZE(changes); i++)
		if (row->changes & 1U << i)
			text = report_label(report, "%s%s%s", text, *text ? ", " : "",
					    changes[i].word);
	return text;
}

static const char *title_of(const struct diff *diff, const struct diff_row *row)
{
	enum side side = row->sides[SIDE_NEW].heaviest ? SIDE_NEW : SIDE_OLD;

	return cause_title_of(diff->reports[side], row->sides[side].heaviest, row->kind,
			      intern_key(row));
}

static void print_row(const struct diff *diff, FILE *out, const struct column *columns,
		      const struct diff_table *table, const struct diff_row *row)
{
	bool is_cause = table == &diff->causes;
	const struct amount *old = &row->sides[SIDE_OLD], *new = &row->sides[SIDE_NEW];
	enum side side = new->heaviest ? SIDE_NEW : SIDE_OLD;
	struct report *report = diff->reports[side];
	uint64_t moved_ns = max_u64(old->ns, new->ns) - min_u64(old->ns, new->ns);

	PRINT_ROW(out, columns,
		  report_label(report, "%c%s", new->ns < old->ns ? '-' : '+',
			       format_duration(moved_ns).text),
		  some_duration(old->ns).text, some_duration(new->ns).text,
		  some_count(old->calls).text, some_count(new->calls).text,
		  is_cause ? describe_changes(report, row) : intern_key(row),
		  is_cause ? title_of(diff, row) : describe_changes(report, row));
	if (table == &diff->activities)
		return;

	const char *path = stack_path(report, row->sides[side].heaviest->key.stack,
				      &(struct path_style){ .indent = PATH_INDENT });

	fprintf(out, "%*s%s\n", PATH_INDENT, "", *path ? path : "(no stack)");
}

static void print_table(const struct diff *diff, FILE *out, const struct diff_table *table)
{
	static const struct column call_columns[] = {
		{ "time", 8 },	     { "old", 7 },	 { "new", 7 }, { "old calls", 10 },
		{ "new calls", 10 }, { "syscall", -18 }, { "change" }, {},
	};
	static const struct column cause_columns[] = {
		{ "time", 8 },	     { "old", 7 },     { "new", 7 }, { "old count", 10 },
		{ "new count", 10 }, { "change", -6 }, { "cause" },  {},
	};
	const struct column *columns = table == &diff->causes ? cause_columns : call_columns;
	bool has_stacks = table != &diff->activities;
	size_t changed = 0;
	size_t shown = 0;

	vec_for_each(row, &table->sorted)
		changed += (*row)->changes != 0;

	size_t most = rows_shown(diff->reports[SIDE_NEW], changed, has_stacks ? 12 : 25);

	if (table == &diff->causes && !changed)
		return;
	fprintf(out, "\nBy %s%s\n",
		table == &diff->causes ? "cause"
		: has_stacks	       ? "stack"
				       : "syscall",
		changed ? "" : ": no change");
	if (changed)
		print_titles(out, columns);
	vec_for_each(row, &table->sorted)
		if ((*row)->changes && shown++ < most)
			print_row(diff, out, columns, table, *row);
	print_rows_left(out, changed, most);
}

int diff_print_text(const struct diff *diff, FILE *out, struct cb_error *err)
{
	for (enum side side = 0; side < SIDES; side++) {
		fputs(side == SIDE_OLD ? "Old: " : "\nNew: ", out);
		print_heading(diff->reports[side], out);
	}
	print_table(diff, out, &diff->causes);
	print_table(diff, out, &diff->activities);
	print_table(diff, out, &diff->stacks);
	for (enum side side = 0; side < SIDES; side++)
		if (diff->reports[side]->ran_out_of_memory)
			return error_no_memory(err);
	return 0;
}

static json_t *describe_amount(const struct amount *amount)
{
	return json_pack("{sI sI sI}", "calls", json_count(amount->calls), "errors",
			 json_count(amount->errors), "time_ns", json_count(amount->ns));
}

static json_t *describe_side(const struct diff *diff, enum side side)
{
	const struct report *report = diff->reports[side];
	const struct stream_totals *totals = correlator_totals(report->correlator);
	json_t *object = describe_amount(&diff->totals[side]);

	object = json_with(object, "scope", json_text(report->info->scope));
	object = json_with_count(object, "duration_ns", totals->end_ns - totals->start_ns);
	return json_with(object, "lost", json_loss(totals));
}

static json_t *with_changes(json_t *object, const struct diff_row *row)
{
	json_t *words = json_array();

	for (size_t i = 0; i < ARRAY_SIZE(changes); i++)
		if (row->changes & 1U << i)
			words = json_with_item(words, json_string(changes[i].key));
	object = json_with(json_with(object, "changes", words), "old",
			   describe_amount(&row->sides[SIDE_OLD]));
	return json_with(object, "new", describe_amount(&row->sides[SIDE_NEW]));
}

static json_t *describe_cause(const struct diff *diff, const struct diff_row *row)
{
	const char *on = intern_key(row);

	return with_changes(json_pack("{ss so so}", "kind", cause_kind_name(row->kind), "on",
				      json_text_or_null(on), "title",
				      json_text(title_of(diff, row))),
			    row);
}

static json_t *describe_row(const struct diff_row *row, bool has_stack)
{
	const char *activity = intern_key(row);
	const char *end = activity + intern_key_size(row);
	json_t *object = with_changes(
		json_pack("{so sb}", "name", json_text(activity), "is_syscall", row->is_syscall),
		row);

	if (!has_stack)
		return object;

	json_t *frames = json_array();

	for (const char *at = strchr(activity, '\0') + 1; at < end; at = strchr(at, '\0') + 1)
		frames = json_with_item(frames, json_text(at));
	return json_with(object, "frames", frames);
}

int diff_print_json(const struct diff *diff, FILE *out, struct cb_error *err)
{
	struct json_writer writer = { out };

	json_write_member(&writer, "version", json_integer(JSON_VERSION));
	json_write_member(&writer, "old", describe_side(diff, SIDE_OLD));
	json_write_member(&writer, "new", describe_side(diff, SIDE_NEW));
	json_write_array(&writer, "causes");
	vec_for_each(row, &diff->causes.sorted)
		json_write_item(&writer, describe_cause(diff, *row));
	json_write_array(&writer, "syscalls");
	vec_for_each(row, &diff->activities.sorted)
		json_write_item(&writer, describe_row(*row, false));
	json_write_array(&writer, "stacks");
	vec_for_each(row, &diff->stacks.sorted)
		json_write_item(&writer, describe_row(*row, true));
	return json_write_end(&writer, err);
}

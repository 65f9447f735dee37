/*
 * Stacks are matched by the names of their functions, inlined ones included, so that neither
 * addresses nor a compiler's choices matter.
 */
#include "analysis/diff.h"

#include "analysis/activities.h"
#include "base/numbers.h"

/* A change counts if it is this much of the row's old value and of the whole recording's. */
#define LEAST_ROW_SHARE 0.2
#define LEAST_TOTAL_SHARE 0.01

struct key_builder {
	VEC(char) bytes;
	size_t last_name; /* where it begins */
	struct intern build_ids[SIDES];
	bool has_failed;
};

static void add_name(struct key_builder *key, const char *name, size_t length)
{
	key->last_name = key->bytes.count;
	key->has_failed |= !vec_append(&key->bytes, name, length) || !vec_push(&key->bytes, '\0');
}

/* Without what a compiler adds to a function that it copies or splits. */
static size_t plain_name_length(const char *name)
{
	static const char *const suffixes[] = {
		" [clone ", ".isra.",	  ".constprop.", ".part.",
		".cold",    ".lto_priv.", ".llvm.",	 ".__uniq."
	};
	size_t length = strlen(name);

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		const char *suffix = strstr(name, suffixes[i]);

		if (suffix && suffix > name)
			length = min_u64(length, suffix - name);
	}
	return length;
}

static bool is_in_both(const struct key_builder *key, const struct module *module)
{
	const struct build_id *id = module ? &module->id.build_id : NULL;

	return id && id->size && intern_find(&key->build_ids[SIDE_OLD], id->bytes, id->size) &&
	       intern_find(&key->build_ids[SIDE_NEW], id->bytes, id->size);
}

/* Offsets match only within one build. Otherwise a run of frames without names is its file. */
static void add_frame(struct report *report, struct key_builder *key, const struct frame *frame)
{
	for (uint32_t i = 0; i < frame->location_count; i++)
		add_name(key, frame->locations[i].function,
			 plain_name_length(frame->locations[i].function));
	if (frame->location_count || key->has_failed)
		return;

	bool keeps_offset = !frame->is_exact && is_in_both(key, frame->module);
	const char *name = keeps_offset ? frame->name : function_or_module(report, frame);

	if (keeps_offset || strcmp(key->bytes.items + key->last_name, name) != 0)
		add_name(key, name, strlen(name));
}

static void add_amount(struct amount *amount, const struct part *part)
{
	if (!part->activity) {
		amount->calls += part->row->tally.calls;
		amount->errors += part->row->tally.errors;
	}
	amount->ns += part->weight;
	if (!amount->heaviest || part->weight > amount->heaviest_ns) {
		amount->heaviest = part->row;
		amount->heaviest_ns = part->weight;
	}
}

/* NULL when out of memory. */
static struct diff_row *find_row(struct diff_table *table, const struct key_builder *key)
{
	bool is_new;

	table->rows.value_size = sizeof(struct diff_row);

	struct diff_row *row =
		key->has_failed ? NULL
				: intern(&table->rows, key->bytes.items, key->bytes.count, &is_new);

	return row && (!is_new || vec_push(&table->sorted, row)) ? row : NULL;
}

static bool add_group(struct diff_table *table, const struct key_builder *key, enum side side,
		      const struct group *group)
{
	struct diff_row *row = find_row(table, key);

	if (!row)
		return false;
	row->is_syscall = !group->heaviest.activity;
	vec_for_each(part, &group->parts)
		add_amount(&row->sides[side], part);
	return true;
}

static bool add_side(struct diff *diff, struct key_builder *key, enum side side)
{
	struct report *report = diff->reports[side];
	scoped(vec) struct parts parts = {};

	/* A busier machine is not a slower call. */
	select_activities(report, CPU_WAITS_APART, &parts);
	vec_for_each(part, &parts)
		add_amount(&diff->totals[side], part);

	scoped(groups) struct groups stacks = group_parts(report, &parts, by_stack);

	vec_for_each(group, &stacks.sorted) {
		const struct stack *stack = (*group)->key.object;

		key->bytes.count = 0;
		add_name(key, (*group)->key.label, strlen((*group)->key.label));
		if (!add_group(&diff->activities, key, side, *group))
			return false;
		if (stack->user->count)
			stack = stack->user;
		for (uint32_t i = 0; i < stack->count; i++)
			add_frame(report, key, stack->frames[i]);
		if (!add_group(&diff->stacks, key, side, *group))
			return false;
	}
	return !report->ran_out_of_memory;
}

static bool add_causes(struct diff *diff, struct key_builder *key, enum side side)
{
	scoped(causes) struct causes causes = rank_causes(diff->reports[side]);

	vec_for_each(group, &causes.ranks[RANK_LEADING].sorted) {
		const struct group *cause = *group;
		const char *names[] = { cause_on(cause), cause_kind_name(cause->heaviest.kind),
					cause->key.object };
		struct amount amount = { .calls = cause_count(cause), .ns = cause->weight };

		key->bytes.count = 0;
		for (size_t i = 0; i < ARRAY_SIZE(names); i++)
			add_name(key, names[i], strlen(names[i]));

		struct diff_row *row = find_row(&diff->causes, key);

		if (!row)
			return false;
		/* A cause's smaller parts, each on a file of its own, may have the same key as its
		 * rest. */
		if (!row->sides[side].heaviest)
			row->sides[side].heaviest = cause_site(diff->reports[side], cause);
		row->kind = cause->heaviest.kind;
		row->sides[side].calls += amount.calls;
		row->sides[side].ns += amount.ns;
		diff->cause_totals[side].calls += amount.calls;
		diff->cause_totals[side].ns += amount.ns;
	}
	return !diff->reports[side]->ran_out_of_memory;
}

/* 1 for a rise, -1 for a fall, and 0 within the noise. */
static int direction(double old, double new, double whole)
{
	double size = new > old ? new - old : old - new;

	if (size <= 0 || size < LEAST_ROW_SHARE * (old < new ? old : new) ||
	    size < LEAST_TOTAL_SHARE * whole)
		return 0;
	return new > old ? 1 : -1;
}

static unsigned find_changes(const struct amount *totals, const struct diff_row *row)
{
	const struct amount *old = &row->sides[SIDE_OLD], *new = &row->sides[SIDE_NEW];
	double whole_ns = (double)max_u64(totals[SIDE_OLD].ns, totals[SIDE_NEW].ns);
	double whole_calls = (double)max_u64(totals[SIDE_OLD].calls, totals[SIDE_NEW].calls);
	int frequency = direction((double)old->calls, (double)new->calls, whole_calls);
	int speed = direction((double)old->ns, (double)new->ns, whole_ns);

	if (!old->calls != !new->calls)
		return new->calls ? CHANGE_NEW : CHANGE_GONE;
	if (!old->heaviest || !new->heaviest)
		return speed > 0 ? CHANGE_NEW : speed < 0 ? CHANGE_GONE : 0;
	if (old->calls) {
		double common_calls = (double)min_u64(old->calls, new->calls);

		/* A few costly calls more matter too. */
		if (speed)
			frequency = direction((double)old->calls, (double)new->calls, 0);
		speed = direction((double)old->ns / (double)old->calls * common_calls,
				  (double)new->ns / (double)new->calls *common_calls, whole_ns);
	}
	return (speed > 0 ? CHANGE_SLOWER : 0) | (speed < 0 ? CHANGE_FASTER : 0) |
	       (frequency > 0 ? CHANGE_MORE_FREQUENT : 0) |
	       (frequency < 0 ? CHANGE_LESS_FREQUENT : 0);
}

static uint64_t moved_ns(const struct diff_row *row)
{
	uint64_t old_ns = row->sides[SIDE_OLD].ns, new_ns = row->sides[SIDE_NEW].ns;

	return max_u64(old_ns, new_ns) - min_u64(old_ns, new_ns);
}

static int compare_rows(const void *left, const void *right)
{
	const struct diff_row *a = *(struct diff_row *const *)left;
	const struct diff_row *b = *(struct diff_row *const *)right;
	int order = compare_u64(moved_ns(b), moved_ns(a));

	return order ? order : compare_u64(intern_index(a), intern_index(b));
}

static void judge(const struct amount *totals, struct diff_table *table)
{
	vec_for_each(row, &table->sorted)
		(*row)->changes = find_changes(totals, *row);
	vec_sort(&table->sorted, compare_rows);
}

static bool list_build_ids(const struct report *report, struct intern *build_ids)
{
	const struct stacks *stacks = correlator_stacks(report->correlator);

	for (size_t i = 0; i < frames_count(stacks); i++) {
		const struct module *module = frames_at(stacks, i)->module;

		if (module &&
		    !intern(build_ids, module->id.build_id.bytes, module->id.build_id.size, NULL))
			return false;
	}
	return true;
}

int diff_compare(struct diff *diff, struct cb_error *err)
{
	struct key_builder key = {};
	bool ok = true;

	for (enum side side = 0; side < SIDES; side++)
		ok = ok && list_build_ids(diff->reports[side], &key.build_ids[side]);
	for (enum side side = 0; side < SIDES; side++)
		ok = ok && add_side(diff, &key, side) && add_causes(diff, &key, side);
	for (enum side side = 0; side < SIDES; side++)
		intern_deinit(&key.build_ids[side]);
	vec_deinit(&key.bytes);
	judge(diff->cause_totals, &diff->causes);
	judge(diff->totals, &diff->activities);
	judge(diff->totals, &diff->stacks);
	/* Small causes come and go, and the other tables have them. */
	vec_for_each(row, &diff->causes.sorted)
		if (moved_ns(*row) <
		    max_u64(diff->cause_totals[SIDE_OLD].ns, diff->cause_totals[SIDE_NEW].ns) / 20)
			(*row)->changes = 0;
	return ok ? 0 : error_no_memory(err);
}

void cleanup_diff(struct diff *diff)
{
	intern_deinit(&diff->causes.rows);
	vec_deinit(&diff->causes.sorted);
	intern_deinit(&diff->activities.rows);
	intern_deinit(&diff->stacks.rows);
	vec_deinit(&diff->activities.sorted);
	vec_deinit(&diff->stacks.sorted);
}

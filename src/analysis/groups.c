#include "analysis/groups.h"

#include "base/numbers.h"
#include "syscalls/syscalls.h"

void select_parts(struct report *report, const struct profile *profile, row_selector *select,
		  const char *activity, struct parts *parts)
{
	select_rows(report, &profile->rows, select, activity, parts);
}

void select_rows(struct report *report, const struct intern *rows, row_selector *select,
		 const char *activity, struct parts *parts)
{
	intern_for_each(struct profile_row, row, rows) {
		struct part part = { .row = row, .activity = activity };

		if (select(row, &part.weight) && !vec_push(parts, part))
			report->ran_out_of_memory = true;
	}
}

static int compare_groups(const void *left, const void *right)
{
	const struct group *a = *(struct group *const *)left, *b = *(struct group *const *)right;

	if (a->weight != b->weight)
		return compare_u64(b->weight, a->weight);
	if (a->tally.calls != b->tally.calls)
		return compare_u64(b->tally.calls, a->tally.calls);
	return compare_u64(intern_index(a), intern_index(b));
}

/* It only counts the part, in the capacity of the group's list. NULL when out of memory. */
static struct group *add_part(struct groups *groups, struct group_key key, const struct part *part)
{
	bool is_new;
	struct group *group = intern(&groups->by_key, &key, sizeof(key), &is_new);

	if (!group || (is_new && !vec_push(&groups->sorted, group)) ||
	    !tally_merge(&group->tally, &part->row->tally))
		return NULL;
	if (is_new || part->weight > group->heaviest.weight)
		group->heaviest = *part;
	group->key = key;
	group->weight += part->weight;
	group->waiting_ns += row_weight(part->row, WEIGHT_IDLE);
	group->parts.capacity++;
	return group;
}

struct groups group_parts(struct report *report, const struct parts *parts,
			  part_classifier *classify)
{
	struct groups groups = { .by_key.value_size = sizeof(struct group),
				 .parts = calloc(parts->count + 1, sizeof(struct part)) };
	scoped(free) struct group **homes = calloc(parts->count + 1, sizeof(struct group *));
	struct part *next = groups.parts;
	bool ok = groups.parts && homes;

	for (size_t i = 0; ok && i < parts->count; i++)
		ok = (homes[i] = add_part(&groups, classify(report, &parts->items[i]),
					  &parts->items[i]));
	if (!ok) {
		report->ran_out_of_memory = true;
		groups.sorted.count = 0;
		return groups;
	}
	vec_for_each(group, &groups.sorted) {
		(*group)->parts.items = next;
		next += (*group)->parts.capacity;
	}
	for (size_t i = 0; i < parts->count; i++)
		homes[i]->parts.items[homes[i]->parts.count++] = parts->items[i];
	vec_sort(&groups.sorted, compare_groups);
	return groups;
}

struct light_group {
	uint64_t weight;
	const struct part *heaviest;
};

static int compare_light_groups(const void *left, const void *right)
{
	const struct light_group *a = *(void *const *)left, *b = *(void *const *)right;

	return compare_u64(b->weight, a->weight) ?: compare_u64(intern_index(a), intern_index(b));
}

struct parts heaviest_parts(struct report *report, const struct parts *parts,
			    part_classifier *classify, size_t most)
{
	scoped(intern) struct intern groups = { .value_size = sizeof(struct light_group) };
	struct parts heaviest = {};

	vec_for_each(part, parts) {
		struct group_key key = classify(report, part);
		struct light_group *group = intern(&groups, &key, sizeof(key), NULL);

		report->ran_out_of_memory |= !group;
		if (!group)
			return heaviest;
		group->weight += part->weight;
		if (!group->heaviest || part->weight > group->heaviest->weight)
			group->heaviest = part;
	}
	vec_sort(&groups.values, compare_light_groups);
	intern_for_each(struct light_group, group, &groups) {
		struct part part = *group->heaviest;

		part.weight = group->weight;
		report->ran_out_of_memory |= heaviest.count < most && !vec_push(&heaviest, part);
	}
	return heaviest;
}

struct groups group_rows(struct report *report, row_selector *select, part_classifier *classify)
{
	scoped(vec) struct parts parts = {};

	select_parts(report, &report->profile, select, NULL, &parts);
	return group_parts(report, &parts, classify);
}

void cleanup_groups(struct groups *groups)
{
	intern_for_each(struct group, group, &groups->by_key)
		latency_deinit(&group->tally.latency);
	free(groups->parts);
	intern_deinit(&groups->by_key);
	vec_deinit(&groups->sorted);
}

bool any_row(const struct profile_row *row, uint64_t *weight)
{
	*weight = tally_weight(&row->tally, WEIGHT_WALL);
	return true;
}

bool busy_row(const struct profile_row *row, uint64_t *weight)
{
	*weight = row_weight(row, WEIGHT_BUSY);
	return true;
}

bool call_row(const struct profile_row *row, uint64_t *weight)
{
	*weight = row->tally.latency.total_ns;
	return row->key.is_in_call;
}

bool file_row(const struct profile_row *row, uint64_t *weight)
{
	return call_row(row, weight) && *row->key.target;
}

bool failed_row(const struct profile_row *row, uint64_t *weight)
{
	return (*weight = row->tally.errors);
}

bool sampled_row(const struct profile_row *row, uint64_t *weight)
{
	return (*weight = row->tally.sample_periods);
}

bool function_row(const struct profile_row *row, uint64_t *weight)
{
	return !call_row(row, weight) && row->tally.calls;
}

struct group_key as_one(struct report *report, const struct part *part)
{
	return (struct group_key){ "" };
}

struct group_key by_activity(struct report *report, const struct part *part)
{
	const struct profile_key *key = &part->row->key;

	if (part->activity || !key->is_in_call)
		return (struct group_key){ report_intern(report,
							 part->activity ? part->activity : "") };
	return (struct group_key){ report_syscall_label(report, key->syscall) };
}

struct group_key by_stack(struct report *report, const struct part *part)
{
	return (struct group_key){ by_activity(report, part).label, part->row->key.stack };
}

struct group_key by_target(struct report *report, const struct part *part)
{
	return (struct group_key){ part->row->key.target };
}

struct group_key by_container(struct report *report, const struct part *part)
{
	return (struct group_key){ part->row->key.container };
}

struct group_key by_thread(struct report *report, const struct part *part)
{
	return (struct group_key){ "", part->row->key.thread };
}

struct group_key by_process(struct report *report, const struct part *part)
{
	return (struct group_key){ "", part->row->key.thread->process };
}

const char *function_or_module(struct report *report, const struct frame *frame)
{
	if (frame->location_count)
		return frame->name;
	if (!frame->module || frame->module->is_anonymous)
		return frame->kind == CODE_KERNEL ? "[kernel]" : "[unknown]";

	const char *file = basename(frame->module->id.path);

	return *file == '[' ? file : report_label(report, "[%s]", file);
}

struct group_key by_function(struct report *report, const struct part *part)
{
	const struct stack *stack = part->row->key.stack;

	if (!stack->count)
		return (struct group_key){ "" };
	return (struct group_key){ report_intern(report,
						 function_or_module(report, stack->frames[0])),
				   stack->frames[0]->module };
}

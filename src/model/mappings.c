#include "model/mappings.h"

#include <search.h>

#include "base/scoped.h"

/* Ranges that overlap compare as equal, so a search finds one that is in the way. */
static int compare_ranges(const void *left, const void *right)
{
	const struct mapping *a = left, *b = right;

	return a->end <= b->start ? -1 : a->start >= b->end;
}

static struct mapping *find_overlap(const struct mappings *set, const struct mapping *range)
{
	struct mapping **found = set ? tfind(range, &set->tree, compare_ranges) : NULL;

	return found ? *found : NULL;
}

const struct mapping *mappings_overlap(const struct mappings *set, uint64_t start, uint64_t end)
{
	return start < end ? find_overlap(set, &(struct mapping){ start, end }) : NULL;
}

const struct mapping *mappings_find(const struct mappings *set, uint64_t address)
{
	return mappings_overlap(set, address, address + 1);
}

struct mappings *mappings_share(struct mappings *set)
{
	if (set)
		set->references++;
	return set;
}

void mappings_release(struct mappings *set)
{
	if (!set || --set->references)
		return;
	tdestroy(set->tree, free);
	free(set);
}

/* Nothing may be in its way. */
static bool insert(struct mappings *set, const struct mapping *mapping)
{
	struct mapping *copy = malloc(sizeof(*copy));

	if (copy)
		*copy = *mapping;
	if (!copy || !tsearch(copy, &set->tree, compare_ranges)) {
		free(copy);
		return false;
	}
	TAILQ_INSERT_TAIL(&set->all, copy, by_age);
	return true;
}

static struct mappings *copy_of(const struct mappings *shared)
{
	scoped(mappings) struct mappings *set = calloc(1, sizeof(*set));

	if (!set)
		return NULL;
	set->references = 1;
	TAILQ_INIT(&set->all);
	mappings_for_each(mapping, shared)
		if (!insert(set, mapping))
			return NULL;
	return move(set);
}

/* Takes `range` out of `old`, and keeps what sticks out at either end. */
static bool cut_out(struct mappings *set, struct mapping *old, const struct mapping *range)
{
	struct mapping above = { range->end, old->end, old->file_offset + range->end - old->start,
				 old->module };

	if (old->start < range->start) {
		old->end = range->start;
	} else {
		tdelete(old, &set->tree, compare_ranges);
		TAILQ_REMOVE(&set->all, old, by_age);
		free(old);
	}
	return above.start >= above.end || insert(set, &above);
}

bool mappings_add(struct mappings **set, struct mapping mapping)
{
	if (!*set || (*set)->references > 1) {
		struct mappings *own = copy_of(*set);

		if (!own)
			return false;
		mappings_release(*set);
		*set = own;
	}
	for (struct mapping *old; (old = find_overlap(*set, &mapping));)
		if (!cut_out(*set, old, &mapping))
			return false;
	return insert(*set, &mapping);
}

/* Merges cells to make the page smaller. No merge changes a total. */
#include <float.h>

#include "analysis/frames.h"
#include "base/numbers.h"
#include "render/html/summary.h"

#define MAX_LANES 100
#define GOOD_SLOTS 512
#define FEWEST_SLOTS 64
#define FIRST_LEAST_SHARE 1e-5

/* New numbers by old ones; a list that is empty changes nothing. */
struct merging {
	unsigned slot_steps;
	uint64_t first_slot;
	uint64_t last_slot;
	struct numbering {
		VEC(uint32_t) to;
	} lanes, nodes, rows, rows_of_nodes;
};

/* What a lane, a stack or a file can have a large part of. */
enum whole {
	OF_WORK,
	OF_IDLE_TIME,
	OF_CALLS,
	OF_FAILURES,
	OF_SAMPLES,
	OF_CAUSES,
	WHOLES
};

struct share {
	double of[WHOLES];
};

struct shares {
	VEC(struct share) all;
};

static void cleanup_merging(struct merging *merging)
{
	vec_deinit(&merging->lanes.to);
	vec_deinit(&merging->nodes.to);
	vec_deinit(&merging->rows.to);
	vec_deinit(&merging->rows_of_nodes.to);
}

static void cleanup_shares(struct shares *shares)
{
	vec_deinit(&shares->all);
}

bool page_add(struct intern *table, const struct cell_key *key, const struct cell *amount)
{
	table->value_size = sizeof(struct cell);

	struct cell *cell = intern(table, key, sizeof(*key), NULL);

	if (!cell)
		return false;
	cell->ns += amount->ns;
	cell->calls += amount->calls;
	cell->errors += amount->errors;
	cell->max_ns = max_u64(cell->max_ns, amount->max_ns);
	return true;
}

size_t page_cell_count(const struct page *page)
{
	size_t count = 0;

	for (int table = 0; table < TABLES; table++)
		count += page->tables[table].values.count;
	return count;
}

static uint32_t renumber(const struct numbering *numbering, uint32_t old)
{
	return old < numbering->to.count ? numbering->to.items[old] : old;
}

static bool merge(struct page *page, const struct merging *merging)
{
	for (int table = 0; table < TABLES; table++) {
		scoped(intern) struct intern old = page->tables[table];

		page->tables[table] = (struct intern){};
		intern_for_each(struct cell, cell, &old) {
			struct cell_key key = *(const struct cell_key *)intern_key(cell);

			key.slot = min_u64(max_u64(key.slot, merging->first_slot),
					   merging->last_slot) >>
				   merging->slot_steps;
			key.lane = renumber(&merging->lanes, key.lane);
			key.row = merging->rows_of_nodes.to.count
					  ? renumber(&merging->rows_of_nodes, key.node)
					  : renumber(&merging->rows, key.row);
			key.node = renumber(&merging->nodes, key.node);
			if (!page_add(&page->tables[table], &key, cell))
				return false;
		}
	}
	page->slot_shift += merging->slot_steps;
	return true;
}

bool page_widen_slots(struct page *page, unsigned steps)
{
	return merge(page, &(struct merging){ steps, .last_slot = UINT64_MAX });
}

static void add_to_share(struct share *share, enum table table, const struct cell *cell)
{
	const struct cell_key *key = intern_key(cell);

	if (table == TABLE_TIME)
		share->of[key->kind == STATE_IDLE ? OF_IDLE_TIME : OF_WORK] += (double)cell->ns;
	else if (table == TABLE_CAUSES)
		share->of[OF_CAUSES] += (double)cell->ns;
	else
		share->of[table == TABLE_CALLS ? OF_CALLS : OF_SAMPLES] += (double)cell->calls;
	share->of[OF_FAILURES] += (double)cell->errors;
}

/* Sums the cells by the number at `field` in their keys, which is below `count`. */
static bool measure(const struct page *page, size_t field, size_t count, struct shares *shares)
{
	struct share total = {};

	if (!vec_cover(&shares->all, count))
		return false;
	for (int table = TABLE_TIME; table < TABLES; table++) {
		intern_for_each(struct cell, cell, &page->tables[table]) {
			const struct cell_key *key = intern_key(cell);
			uint32_t number = *(const uint32_t *)((const char *)key + field);

			add_to_share(&shares->all.items[number], table, cell);
			add_to_share(&total, table, cell);
		}
	}
	vec_for_each(share, &shares->all)
		for (size_t part = 0; part < ARRAY_SIZE(total.of); part++)
			share->of[part] /= total.of[part] > 0 ? total.of[part] : 1;
	return true;
}

static bool is_small(const struct share *share, double least)
{
	for (int whole = 0; whole < WHOLES; whole++)
		if (share->of[whole] >= least)
			return false;
	return true;
}

static bool is_empty(const struct share *share)
{
	return is_small(share, DBL_MIN);
}

struct ranked_lane {
	double activity;
	uint32_t lane;
};

static int compare_lanes(const void *left, const void *right)
{
	const struct ranked_lane *a = left, *b = right;

	return (a->activity < b->activity) - (a->activity > b->activity)
		       ?: compare_u64(a->lane, b->lane);
}

static bool limit_lanes(struct page *page, uint32_t threads, struct numbering *lanes)
{
	scoped(shares) struct shares shares = {};
	scoped(vec) VEC(struct ranked_lane) ranking = {};

	if (threads <= MAX_LANES)
		return true;
	if (!measure(page, offsetof(struct cell_key, lane), threads, &shares) ||
	    !vec_reserve(&ranking, threads))
		return false;
	/* perf lists threads that it never sampled. */
	for (uint32_t lane = 0; lane < threads; lane++) {
		const double *of = shares.all.items[lane].of;

		if (!is_empty(&shares.all.items[lane]))
			ranking.items[ranking.count++] =
				(struct ranked_lane){ of[OF_WORK] + of[OF_CALLS] + of[OF_SAMPLES],
						      lane };
	}
	if (ranking.count <= MAX_LANES)
		return true;
	if (!vec_cover(&lanes->to, threads - 1))
		return false;
	vec_sort(&ranking, compare_lanes);
	vec_for_each(lane, &lanes->to)
		*lane = OTHER_LANE;
	for (uint32_t rank = 0; rank < MAX_LANES - 1; rank++)
		lanes->to.items[ranking.items[rank].lane] = ranking.items[rank].lane;
	page->merged_threads = ranking.count - (MAX_LANES - 1);
	return true;
}

static uint32_t node_number(const struct tree_node *node)
{
	return node ? node->index + 1 : 0;
}

/* The row's index plus 1, or 0. */
static uint32_t page_row(struct page *page, struct row_key key, enum gravity gravity)
{
	enum gravity *row = intern(&page->rows, &key, sizeof(key), NULL);

	if (!row)
		return 0;
	*row = max_u64(*row, gravity);
	return intern_index(row) + 1;
}

/* `node` is the stack's leaf. */
static void mark_code(struct tree_node *node, const struct stack *stack)
{
	bool is_managed = stack_has_managed_code(stack);

	for (uint32_t i = 0; i < stack->count; i++) {
		const struct frame *frame = stack->frames[i];

		for (uint32_t k = 0; k < max_u64(frame->location_count, 1); k++) {
			if (is_managed && frame->kind == CODE_NATIVE)
				node->weight |= NODE_MACHINERY;
			if (location_is_application(
				    frame, frame->location_count ? &frame->locations[k] : NULL))
				node->weight |= NODE_APPLICATION;
			node = node->parent;
		}
	}
}

bool page_locate(struct page *page, const struct profile_row *site, struct cell_key *cell)
{
	const struct profile_key *key = &site->key;
	struct row_key row = { key->syscall, key->target, site->purpose == PURPOSE_IDLE,
			       key->error };
	size_t stacks = page->tree.by_stack.count;
	struct tree_node *node = NULL;

	if (!call_tree_enter(&page->tree, &node, *key->comm ? key->comm : "[unnamed]") ||
	    !call_tree_enter_stack(&page->tree, &node, key->stack))
		return false;
	if (page->tree.by_stack.count != stacks)
		mark_code(node, key->stack);
	if (!key->is_in_call && !key->stack->count &&
	    !call_tree_enter(&page->tree, &node, NO_STACK_FRAME))
		return false;
	cell->node = node_number(node);
	cell->row = key->is_in_call ? page_row(page, row,
					       key->error ? failure_gravity(site) : FAILURE_ROUTINE)
				    : 0;
	return cell->row || !key->is_in_call;
}

/* Gives the next numbers to the rows of a profile. */
static bool number_sites(struct page *page, const struct profile *profile, struct merging *merging)
{
	intern_for_each(struct profile_row, site, &profile->rows) {
		struct cell_key cell;

		if (!page_locate(page, site, &cell) || !vec_push(&merging->nodes.to, cell.node) ||
		    !vec_push(&merging->rows_of_nodes.to, cell.row))
			return false;
	}
	return true;
}

/* Only now, because JIT code may get its names late. */
static bool name_sites(struct page *page, struct merging *merging)
{
	if (!vec_push(&merging->nodes.to, 0) || !vec_push(&merging->rows_of_nodes.to, 0) ||
	    !number_sites(page, &page->report->profile, merging))
		return false;
	intern_for_each(struct slow_calls, list, &page->slowest) {
		vec_for_each(slow, &list->calls) {
			slow->lane = renumber(&merging->lanes, slow->thread->index);
			slow->row = renumber(&merging->rows_of_nodes, intern_index(slow->site) + 1);
		}
	}
	return true;
}

/* Each sampled event has a profile of its own, whose rows are numbered after the report's. */
static bool name_samples(struct page *page, struct merging *merging)
{
	scoped(intern) struct intern old = page->tables[TABLE_SAMPLES];
	scoped(vec) VEC(uint32_t) offsets = {};

	page->tables[TABLE_SAMPLES] = (struct intern){};
	intern_for_each(struct sampled_event, event, &page->report->sampled_events)
		if (!vec_push(&offsets, merging->nodes.to.count - 1) ||
		    !number_sites(page, &event->profile, merging))
			return false;
	intern_for_each(struct cell, cell, &old) {
		struct cell_key key = *(const struct cell_key *)intern_key(cell);

		key.node += key.kind < offsets.count ? offsets.items[key.kind] : 0;
		if (!page_add(&page->tables[TABLE_SAMPLES], &key, cell))
			return false;
	}
	return true;
}

/* Sets apart the waits that the finished profile calls idle, and draws the waits in the lanes. */
static bool mark_waits(struct page *page)
{
	scoped(intern) struct intern old = page->tables[TABLE_TIME];
	bool has_spans = page->tables[TABLE_STATES].values.count;

	page->tables[TABLE_TIME] = (struct intern){};
	intern_for_each(struct cell, cell, &old) {
		struct cell_key key = *(const struct cell_key *)intern_key(cell);
		bool waits = key.kind == STATE_BLOCKED_IN_CALL || key.kind == STATE_IN_CALL;

		if (waits &&
		    row_weight(page->report->profile.rows.values.items[key.node - 1], WEIGHT_IDLE))
			key.kind = STATE_IDLE;
		if (!page_add(&page->tables[TABLE_TIME], &key, cell))
			return false;
		key.node = 0;
		if (waits && has_spans && !page_add(&page->tables[TABLE_STATES], &key, cell))
			return false;
	}
	return true;
}

static uint64_t slot_count(const struct page *page, unsigned steps)
{
	return (page->last_ns - page->first_ns) >> (page->slot_shift + steps);
}

bool page_settle(struct page *page, const struct stream_totals *totals)
{
	scoped(merging) struct merging merging = {
		.first_slot = totals->start_ns >> page->slot_shift,
		.last_slot = totals->end_ns >> page->slot_shift,
	};

	page->first_ns = totals->start_ns;
	page->last_ns = totals->end_ns;
	while (slot_count(page, merging.slot_steps) >= page->max_slots)
		merging.slot_steps++;
	/* Such a profile's time is only an estimate from the same samples. */
	if (page_is_profile(page))
		intern_deinit(&page->tables[TABLE_TIME]);
	return mark_waits(page) && limit_lanes(page, totals->threads, &merging.lanes) &&
	       name_sites(page, &merging) && name_samples(page, &merging) &&
	       merge(page, &merging) && slowest_join_lanes(page);
}

/* A small subtree joins its small siblings, under the last ancestor that is not small. */
static bool merge_small_stacks(struct page *page, struct numbering *nodes)
{
	size_t count = page->tree.nodes.values.count;
	scoped(shares) struct shares shares = {};

	if (!measure(page, offsetof(struct cell_key, node), count + 1, &shares) ||
	    !vec_cover(&nodes->to, count))
		return false;
	for (size_t number = count; number; number--) {
		uint32_t parent = node_number(call_tree_node(&page->tree, number - 1)->parent);

		for (size_t part = 0; part < ARRAY_SIZE(shares.all.items->of); part++)
			shares.all.items[parent].of[part] += shares.all.items[number].of[part];
	}
	for (size_t number = 1; number <= count; number++) {
		struct tree_node *node = call_tree_node(&page->tree, number - 1)->parent;
		uint32_t parent = node_number(node);

		if (!is_small(&shares.all.items[number], page->least_share))
			nodes->to.items[number] = number;
		else if (node && is_small(&shares.all.items[parent], page->least_share))
			nodes->to.items[number] = nodes->to.items[parent];
		else if (call_tree_enter(&page->tree, &node, SMALLER_STACKS))
			nodes->to.items[number] = node_number(node);
		else
			return false;
	}
	return true;
}

/* A path that failed is looked for by name, however small it is. The gravest stay, so many. */
static void spare_failures(const struct page *page, struct shares *shares, size_t room)
{
	for (int gravity = FAILURE_REAL; gravity >= FAILURE_ROUTINE; gravity--) {
		intern_for_each(enum gravity, row, &page->rows) {
			struct share *share = &shares->all.items[intern_index(row) + 1];

			if (room && (int)*row == gravity && share->of[OF_FAILURES] > 0) {
				share->of[OF_FAILURES] = 1;
				room--;
			}
		}
	}
}

static bool merge_small_files(struct page *page, struct numbering *rows)
{
	size_t count = page->rows.values.count;
	scoped(shares) struct shares shares = {};

	if (!measure(page, offsetof(struct cell_key, row), count + 1, &shares) ||
	    !vec_cover(&rows->to, count))
		return false;
	spare_failures(page, &shares, (size_t)(1 / page->least_share));
	for (uint32_t row = 1; row <= count; row++) {
		struct row_key key = *page_row_key(page, row);
		bool is_merged = *key.file && is_small(&shares.all.items[row], page->least_share);

		key.file = OTHER_TARGETS;
		rows->to.items[row] = is_merged ? page_row(page, key, FAILURE_ROUTINE) : row;
		if (!rows->to.items[row])
			return false;
	}
	intern_for_each(struct slow_calls, list, &page->slowest)
		vec_for_each(slow, &list->calls)
			slow->row = rows->to.items[slow->row];
	return true;
}

/* First the slots widen to a few pixels. Then what is too small to see goes, and both go on. */
bool page_shrink(struct page *page, bool *can_shrink)
{
	scoped(merging) struct merging merging = { .last_slot = UINT64_MAX };

	if (slot_count(page, 0) >= GOOD_SLOTS)
		return page_widen_slots(page, 1);
	if (page->least_share >= 10 * FIRST_LEAST_SHARE) {
		merging.slot_steps = slot_count(page, 1) >= FEWEST_SLOTS;
		page->slowest_kept = (page->slowest_kept + 1) / 2;
		page->slowest_kept_of_lane = (page->slowest_kept_of_lane + 1) / 2;
	}
	page->least_share = page->least_share > 0 ? 4 * page->least_share : FIRST_LEAST_SHARE;
	*can_shrink = page->least_share < 1;
	return merge_small_stacks(page, &merging.nodes) && merge_small_files(page, &merging.rows) &&
	       merge(page, &merging);
}

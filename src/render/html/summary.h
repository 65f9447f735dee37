/* What the page knows of a recording. src/render/html/page/data.js reads it. Private to this
 * folder. */
#pragma once

#include <jansson.h>

#include "analysis/call_tree.h"
#include "render/html/page.h"

#define STATE_IDLE THREAD_STATES /* blocked in a call that waits for work */
#define SLOWEST_PER_SYSCALL 50
#define SMALLER_STACKS "[smaller stacks]"
#define OTHER_LANE UINT32_MAX

/* Time is cut into slots of 2^slot_shift ns. */
struct cell_key {
	uint64_t slot;
	uint32_t lane; /* a thread's index, or OTHER_LANE */
	uint32_t node; /* a profile row's index plus 1; from page_settle() on, a tree node's */
	uint32_t row;  /* from page_settle() on: a row's index plus 1; 0 outside calls */
	uint32_t kind; /* a state; in TABLE_CALLS, log2 of the duration */
};

struct cell {
	uint64_t ns;
	uint64_t calls;
	uint64_t errors;
	uint64_t max_ns;
};

enum table {
	TABLE_STATES, /* by slot, lane and state only */
	TABLE_TIME,
	TABLE_CALLS,
	TABLES
};

struct row_key {
	struct syscall_id syscall;
	const char *file; /* interned */
	uint64_t is_idle;
};

struct slow_call {
	const struct traced_thread *thread;
	const struct profile_row *site;
	uint64_t start_ns;
	uint64_t ns;
	uint32_t row;
	char *text;
};

struct slow_calls {
	VEC(struct slow_call) calls; /* slowest first */
};

struct page {
	struct report *report;

	struct intern tables[TABLES];
	unsigned slot_shift;
	uint64_t max_slots;
	uint64_t first_ns;
	uint64_t last_ns;

	struct intern rows;
	struct intern slowest; /* by syscall, and whether it is idle */
	uint64_t charged_ns;   /* to the call whose charges are arriving, so far */

	struct call_tree tree;
	uint32_t merged_threads;
	double least_share; /* stacks and files below it were merged; 0 if none were */
	size_t slowest_kept;
};

/* Functions that return bool or a pointer fail only when out of memory. */

bool page_add(struct intern *table, const struct cell_key *key, const struct cell *amount);
size_t page_cell_count(const struct page *page);

static inline const struct row_key *page_row_key(const struct page *page, uint32_t row)
{
	return intern_key(page->rows.values.items[row - 1]);
}

/* Makes slots 2^steps times as long. */
bool page_widen_slots(struct page *page, unsigned steps);

/* Gives the profile's rows their stacks and files, limits the lanes and fits the slots. */
bool page_settle(struct page *page, const struct stream_totals *totals);

/* Gives up some detail. `can_shrink` becomes false once there is none left to give. */
bool page_shrink(struct page *page, bool *can_shrink);

json_t *page_to_json(const struct page *page, const char *damage);

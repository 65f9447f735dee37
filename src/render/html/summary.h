/* What the page knows of a recording. src/render/html/page/data.js reads it. Private to this
 * folder. */
#pragma once

#include <jansson.h>

#include "analysis/call_tree.h"
#include "render/html/page.h"

#define STATE_IDLE THREAD_STATES /* blocked in a call that waits for work */
#define SLOWEST_PER_SYSCALL 50
#define OTHER_FILES "(other files)"
#define SMALLER_STACKS "[smaller stacks]"
#define OTHER_LANE UINT32_MAX

/* Time is cut into slots of 2^slot_shift ns. */
struct cell_key {
	uint64_t slot;
	uint32_t lane; /* a thread's index, or OTHER_LANE */
	uint32_t node; /* a site's index plus 1; from page_settle() on, a tree node's; 0 for none */
	uint32_t row;  /* a row's index plus 1; 0 outside calls */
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

/* A stack is named only at the end, because JIT code may get its names late. */
struct site {
	const char *comm;
	const struct stack *stack;
	uint64_t is_in_call;
};

struct row_key {
	struct syscall_id syscall;
	const char *file; /* interned */
	uint64_t is_idle;
};

struct slow_call {
	const struct traced_thread *thread;
	const char *comm;
	const struct stack *stack;
	uint64_t start_ns;
	uint64_t ns;
	uint32_t row;
	char *text;
};

struct slow_calls {
	VEC(struct slow_call) calls; /* slowest first */
};

struct page {
	const struct stream_info *info;
	const char *filter;

	struct intern tables[TABLES];
	unsigned slot_shift;
	uint64_t max_slots;
	uint64_t first_ns;
	uint64_t last_ns;

	struct intern sites;
	struct intern rows;
	struct intern files;
	struct intern slowest; /* by syscall, and whether it is idle */
	uint64_t calls_with_stack;
	uint64_t whole_stacks;
	bool uses_io_uring;

	VEC(bool) is_idle;   /* by thread index: about its latest call */
	uint32_t call_row;   /* of the call whose charges are arriving, or 0 */
	uint64_t charged_ns; /* to that call so far */

	struct call_tree tree;
	uint32_t merged_threads;
	bool has_other_files;
	double least_share; /* stacks and files below it were merged; 0 if none were */
	size_t slowest_kept;
};

/* Functions that return bool or a pointer fail only when out of memory. */

bool page_add(struct intern *table, const struct cell_key *key, const struct cell *amount);
size_t page_cell_count(const struct page *page);

/* The row's index plus 1, or 0. */
uint32_t page_row(struct page *page, struct syscall_id syscall, const char *file, bool is_idle);

static inline const struct row_key *page_row_key(const struct page *page, uint32_t row)
{
	return intern_key(page->rows.values.items[row - 1]);
}

/* Makes slots 2^steps times as long. */
bool page_widen_slots(struct page *page, unsigned steps);

/* Names the stacks, limits the lanes and fits the slots to the recording. */
bool page_settle(struct page *page, const struct stream_totals *totals);

/* Gives up some detail. `can_shrink` becomes false once there is none left to give. */
bool page_shrink(struct page *page, bool *can_shrink);

json_t *page_to_json(const struct page *page, const struct correlator *correlator,
		     const char *damage);

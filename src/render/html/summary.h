/* What the page knows of a recording. src/render/html/page/data.js reads it. Private to this
 * folder. */
#pragma once

#include <jansson.h>

#include "analysis/call_tree.h"
#include "analysis/causes.h"
#include "analysis/failures.h"
#include "render/html/page.h"

#define STATE_IDLE THREAD_STATES /* blocked in a call that waits for work */
#define SLOWEST_PER_SYSCALL 50
#define MAX_TEXT_BYTES 500
#define SMALLER_STACKS "[smaller stacks]"
#define OTHER_LANE UINT32_MAX

/* Time is cut into slots of 2^slot_shift ns. */
struct cell_key {
	uint64_t slot;
	uint32_t lane; /* a thread's index, or OTHER_LANE */
	uint32_t node; /* a profile row's index plus 1; from page_settle() on, a tree node's */
	uint32_t row;  /* from page_settle() on: a row's index plus 1; 0 outside calls */
	uint32_t kind; /* see enum table */
};

struct cell {
	uint64_t ns;
	uint64_t calls;
	uint64_t errors;
	uint64_t max_ns;
};

enum table {
	TABLE_STATES,  /* by slot and lane only; the kind is a state */
	TABLE_PATH,    /* the critical path, likewise; the kind is an enum path_state */
	TABLE_TIME,    /* the kind is a state */
	TABLE_CALLS,   /* the kind is log2 of the duration */
	TABLE_SAMPLES, /* of another tool; the kind is an event's index, and `ns` holds periods */
	TABLE_CAUSES,  /* by node and row only; the kind is a cause's place on the page */
	TABLES
};

struct row_key {
	struct syscall_id syscall;
	const char *file; /* interned */
	uint32_t is_idle;
	uint32_t error; /* the errno of failed calls */
};

/* Bits of a tree node's `weight`: what any of the stacks through it takes its code for. */
enum node_code {
	NODE_APPLICATION = 1,
	NODE_MACHINERY = 2, /* native code around interpreted code */
};

struct slow_call {
	const struct traced_thread *thread;
	const struct profile_row *site;
	uint64_t start_ns;
	uint64_t ns;
	uint32_t lane; /* as in struct cell_key */
	uint32_t row;  /* likewise */
	char *text;
};

struct slow_calls_key {
	struct syscall_id syscall;
	uint16_t purpose;
	uint8_t has_failed;
	uint8_t is_of_lane; /* otherwise the list is for all threads */
	uint32_t lane;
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

	struct intern rows;    /* of enum gravity, by struct row_key */
	struct intern slowest; /* of struct slow_calls, by struct slow_calls_key */
	size_t slow_call_count;
	VEC(bool) is_clock;  /* by sampled event: its periods are nanoseconds */
	uint64_t charged_ns; /* to the call whose charges are arriving, so far */

	struct call_tree tree;
	uint32_t merged_threads;
	double least_share;  /* stacks and files below it were merged; 0 if none were */
	size_t slowest_kept; /* of each list */
	size_t slowest_kept_of_lane;
	json_t *answer; /* see page_find_answer() */
};

/* Functions that return bool or a pointer fail only when out of memory. */

bool page_add(struct intern *table, const struct cell_key *key, const struct cell *amount);
size_t page_cell_count(const struct page *page);

static inline const struct row_key *page_row_key(const struct page *page, uint32_t row)
{
	return intern_key(page->rows.values.items[row - 1]);
}

/* Another tool's samples are all that it has: no calls, no waits and no instrumented functions. */
bool page_is_profile(const struct page *page);

/* Before page_settle(). */
bool page_add_path(struct page *page);

/* Sets the node and the row of `cell` to those of a row of any profile. */
bool page_locate(struct page *page, const struct profile_row *site, struct cell_key *cell);

/* Keeps a call that has just ended, if it is among the slowest of its syscall or its thread. */
bool slowest_add(struct page *page, const struct call *call);
/* Once each kept call has its lane: joins the lists of the threads that share one. */
bool slowest_join_lanes(struct page *page);
void slowest_deinit(struct intern *lists);

/* Makes slots 2^steps times as long. */
bool page_widen_slots(struct page *page, unsigned steps);

/* Gives the profile's rows their stacks and files, limits the lanes and fits the slots. */
bool page_settle(struct page *page, const struct stream_totals *totals);

/* Gives up some detail. `can_shrink` becomes false once there is none left to give. */
bool page_shrink(struct page *page, bool *can_shrink);

/*
 * After page_settle(): what the text report's first screen says, as an object whose fields become
 * the summary's. Fills TABLE_CAUSES.
 */
json_t *page_find_answer(struct page *page, const struct causes *causes);

/* What a slow request's threads did meanwhile, as lines of the text report. */
json_t *page_request_lines(struct report *report, const struct slow_request *request);

/* Lists of sentences. */
json_t *page_warnings(const struct page *page, const char *damage);
json_t *page_notes(const struct page *page);

/* Cut to MAX_TEXT_BYTES. `is_escaped` says that it has been made safe to show already. */
json_t *page_text(const char *text, bool is_escaped);

json_t *page_to_json(const struct page *page, const char *damage);

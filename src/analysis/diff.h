/* What changed between two recordings, by cause, by syscall and by stack. */
#pragma once

#include "analysis/causes.h"

enum side {
	SIDE_OLD,
	SIDE_NEW,
	SIDES
};

enum change {
	CHANGE_NEW = 1 << 0,
	CHANGE_SLOWER = 1 << 1, /* each call; without calls, the whole */
	CHANGE_MORE_FREQUENT = 1 << 2,
	CHANGE_GONE = 1 << 3,
	CHANGE_FASTER = 1 << 4,
	CHANGE_LESS_FREQUENT = 1 << 5,
};

struct amount {
	uint64_t calls;
	uint64_t errors;
	uint64_t ns;			    /* without the waiting for work */
	const struct profile_row *heaviest; /* NULL if this side lacks the row */
	uint64_t heaviest_ns;
};

/* Its key is the activity and then any functions, leaf first, each ending in a NUL. For a cause
 * it is what the cause was on, its kind's name and its syscall. */
struct diff_row {
	bool is_syscall;
	enum cause_kind kind; /* of a cause */
	unsigned changes;     /* enum change; none within the noise */
	struct amount sides[SIDES];
};

struct diff_table {
	struct intern rows;
	VEC(struct diff_row *) sorted; /* by the size of the change in time */
};

/* Set the reports, which are finished and borrowed, and zero the rest. */
struct diff {
	struct report *reports[SIDES];
	struct amount totals[SIDES];
	struct amount cause_totals[SIDES];
	struct diff_table causes;
	struct diff_table activities;
	struct diff_table stacks;
};

int diff_compare(struct diff *diff, struct cb_error *err);
void cleanup_diff(struct diff *diff);

int diff_print_text(const struct diff *diff, FILE *out, struct cb_error *err);
int diff_print_json(const struct diff *diff, FILE *out, struct cb_error *err);

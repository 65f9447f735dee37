/* The views of `top`: the report's own rows, sorted and filtered, as text that is escaped. */
#pragma once

#include "render/text/sections.h"

enum pane_view {
	PANE_CAUSES,
	PANE_SYSCALLS,
	PANE_FILES,
	PANE_PEERS,
	PANE_THREADS, /* the report must be `by_thread` */
	PANE_STUCK,
	PANE_VIEWS
};

struct pane_request {
	enum pane_view view;
	size_t order; /* 0 is by time; it counts on through the view's orders, and wraps around */
	/* Keeps the rows that have this, in any case, in a name or in a frame. NULL or "" for all.
	 */
	const char *filter;
	size_t most; /* rows of a table, or of a rank of causes */
};

/* Whole lines that belong together. */
struct entry {
	const char *text;
	const char
		*name; /* of a row, by which it is known in another report; NULL for other lines */
	/* A row has one of these: */
	const struct group *group;
	const struct crowd *crowd;
};

/* It points into its report. When memory runs out it is incomplete, and the report says so. */
struct pane {
	struct report *report;
	struct pane_request request;
	const char *titles; /* the line above the entries, or "" */
	VEC(struct entry) entries;
	struct causes causes;
	struct groups groups;
	struct intern crowds;
};

void pane_init(struct pane *pane, struct report *report, struct pane_request request);
void cleanup_pane(struct pane *pane);

const char *pane_view_name(enum pane_view view);
const char *pane_order_name(const struct pane_request *request);

/* These return labels of the report. */
const char *pane_wrap(struct report *report, const char *text); /* to the report's columns */
const char *pane_heading(struct report *report); /* the time of day, and the report's heading */
const char *pane_stacks(const struct pane *pane, const struct entry *row);

/* The heading and the first few views, for a file or a pipe. */
int pane_print_frame(struct report *report, FILE *out, size_t view_count, struct cb_error *err);

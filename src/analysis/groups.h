/*
 * Every table of the report is the profile's rows, selected, weighed and grouped. When memory
 * runs out these functions do part of their work, and say so in the report.
 */
#pragma once

#include "analysis/report.h"

struct part {
	const struct profile_row *row;
	uint64_t weight;
	const char *activity; /* what the weight is of, unless that is the row's syscall; or NULL */
	/* Only for the parts of a cause: */
	enum cause_kind kind;
	bool is_minor;	/* its `on` is one of many */
	const char *on; /* a label */
	uint64_t count;
};

struct parts {
	struct part *items;
	size_t count;
	size_t capacity;
};

/* Parts with equal keys make one group. */
struct group_key {
	const char *label; /* compared as a pointer */
	const void *object;
	uint64_t number;
};

struct group {
	struct group_key key;
	uint64_t weight;
	uint64_t waiting_ns; /* by WEIGHT_IDLE */
	struct tally tally;
	struct parts parts;
	struct part heaviest;
};

struct groups {
	VEC(struct group *) sorted; /* the heaviest first */
	struct intern by_key;
	struct part *parts; /* those of all groups, one group after another */
};

/* Sets a row's weight, and says whether to take it. */
typedef bool row_selector(const struct profile_row *row, uint64_t *weight);
typedef struct group_key part_classifier(struct report *report, const struct part *part);

/* Appends to `parts`, which is freed as a vec. */
void select_parts(struct report *report, const struct profile *profile, row_selector *select,
		  const char *activity, struct parts *parts);
void select_rows(struct report *report, const struct intern *rows, row_selector *select,
		 const char *activity, struct parts *parts);
struct groups group_parts(struct report *report, const struct parts *parts,
			  part_classifier *classify);
/*
 * A lighter way to the `most` heaviest groups, in order: each is its heaviest part, with the weight
 * of them all. Free it as a vec.
 */
struct parts heaviest_parts(struct report *report, const struct parts *parts,
			    part_classifier *classify, size_t most);
/* Both steps, on the report's own profile. */
struct groups group_rows(struct report *report, row_selector *select, part_classifier *classify);
void cleanup_groups(struct groups *groups);

row_selector any_row;	   /* by wall time */
row_selector busy_row;	   /* every row, by wall time less waiting for work */
row_selector call_row;	   /* by time in calls */
row_selector file_row;	   /* likewise */
row_selector failed_row;   /* by errors */
row_selector sampled_row;  /* by the samples' periods */
row_selector function_row; /* instrumented ones, by their inclusive time */

part_classifier as_one;
part_classifier by_activity; /* the syscall's name, for most parts */
part_classifier by_stack;    /* and by activity; the object is the stack */
part_classifier by_target;
part_classifier by_container;
part_classifier by_thread;   /* the object */
part_classifier by_process;  /* the object */
part_classifier by_function; /* the leaf's; the object is its module */

/* A frame's function, or for code without names "[libc.so.6]". */
const char *function_or_module(struct report *report, const struct frame *frame);

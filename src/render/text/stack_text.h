/* Stacks for people to read. */
#pragma once

#include "analysis/report.h"
#include "render/text/layout.h"

static inline size_t screen_columns(const struct report *report)
{
	return report->columns ?: SCREEN_COLUMNS;
}

struct path_style {
	const char *comm; /* goes first, unless NULL */
	size_t indent;	  /* where its lines begin */
	bool merges_leaf; /* the same text for every address in the leaf's function */
};

/*
 * "main > serve > … > flush (aof.c:120) > fsync": root first, shortened to fit, without the C
 * library's start-up and inner frames. Libraries' frames go before the application's. A label,
 * already escaped, with its line breaks.
 */
const char *stack_path(struct report *report, const struct stack *stack,
		       const struct path_style *style);

/* Every frame and inlined function on a line of its own, leaf first. */
void stack_print(FILE *out, const struct stack *stack, int indent);

/* The kernel function in which a switch's stack went to sleep, or NULL. */
const char *stack_wait_channel(const struct stack *stack);

/* What the overview says beside and under a row: its files and its stacks. */
#pragma once

#include "analysis/groups.h"
#include "render/text/layout.h"

#define DETAIL_INDENT 12 /* where the weights under a row end */

/* See stack_path(). It begins with the thread's name if there are several threads. */
const char *path_of(struct report *report, const struct profile_key *key);

/* A path that is already escaped, under a row. `margin` stands to its left. */
void print_stack_line(FILE *out, const char *margin, const char *path);

typedef struct quantity weight_format(uint64_t weight);

/*
 * The heaviest paths of a group, each with its weight unless `format` is NULL. The first is always
 * shown. `without_stack`, unless NULL, stands for a stack with no frames.
 */
void print_paths(struct report *report, FILE *out, const struct group *group, size_t most,
		 uint64_t least_weight, weight_format *format, const char *without_stack);

/* Cuts only what is longer than any usual path. */
const char *short_target(struct report *report, const char *target);

/*
 * Ends a row with the heaviest labels, as many as fit. One that is too long gets the next line.
 * If none stands out, it counts them as so many of `kind`. `used` is how far the row has come.
 */
void end_row_with(struct report *report, FILE *out, size_t used, size_t start,
		  const struct groups *labels, uint64_t whole, const char *kind);

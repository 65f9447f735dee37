/* The parts of the text report. Each begins with an empty line, or prints nothing. */
#pragma once

#include "analysis/causes.h"
#include "render/text/layout.h"

#define FIRST_SCREEN_LINES 30

/* A table that `report --by` and `top` both show. */
struct group_table {
	struct column columns[MAX_COLUMNS];
	struct groups (*group)(struct report *report);
	/* One line, in these columns or in a copy that hides some. */
	void (*print_row)(struct report *report, FILE *out, const struct column *columns,
			  const struct group *group);
};

extern const struct group_table syscall_table, file_table, peer_table, thread_table;

/* text.c: what was recorded and lost, and the split of all wall time. It has no empty line. */
void print_heading(struct report *report, FILE *out);

/* How many of the heaviest causes of each rank. */
struct shown_causes {
	size_t counts[RANKS];
};

/* What the overview shows, for other outputs that tell the same story. These print nothing. */
bool overview_has_causes(const struct report *report);
struct shown_causes overview_causes(struct report *report, const struct causes *causes);

/* causes.c. The leading causes should take at most `lines`; it returns how many it printed. */
size_t print_leading_causes(struct report *report, FILE *out, const struct causes *causes,
			    size_t lines);
void print_lesser_causes(struct report *report, FILE *out, const struct causes *causes,
			 struct shown_causes *shown);
void print_causes(struct report *report, FILE *out);
void print_cause_title(struct report *report, FILE *out, const struct causes *causes,
		       const struct group *cause, uint64_t whole_ns);
/* The lines under a cause's title: at most so many of its stacks, and who held it up. */
void print_cause_stacks(struct report *report, FILE *out, const struct group *cause, size_t stacks);
/* For the ranks after the leading one. */
const char *rank_heading(const struct causes *causes, enum cause_rank rank);

/* connections.c */
const char *why_no_peers(struct report *report); /* a sentence */
void print_origin(struct report *report, FILE *out, const struct group *cause);
void print_first_line(struct report *report, FILE *out, const struct profile_row *exchange);
void print_request_parts(struct report *report, FILE *out, const struct slow_request *request);
void print_peers(struct report *report, FILE *out);
void print_requests(struct report *report, FILE *out);

/* overview.c */
void print_time(struct report *report, FILE *out);
void print_waiting(struct report *report, FILE *out);
void print_frequent_stacks(struct report *report, FILE *out);
void print_sampled_events(struct report *report, FILE *out);

/* open_calls.c. A crowd is the threads that seem stuck at one place, waiting for one thing. */
struct crowd {
	const struct open_call *first; /* the longest */
	size_t others;
};

extern const struct column crowd_columns[];

struct intern find_crowds(struct report *report); /* the longest first */
void print_crowd(struct report *report, FILE *out, const struct crowd *crowd);
void print_open_calls(struct report *report, FILE *out);

/* failures.c */
void print_real_failures(struct report *report, FILE *out);
void print_failures(struct report *report, FILE *out);

/* locks.c and path.c */
void print_deadlocks(struct report *report, FILE *out);
void print_locks(struct report *report, FILE *out);
void print_path(struct report *report, FILE *out);
void print_path_summary(struct report *report, FILE *out);

/* signals.c. The deaths are part of the heading. */
void print_deaths(struct report *report, FILE *out);
void print_signals(struct report *report, FILE *out);

/* operations.c */
void print_operations(struct report *report, FILE *out);

/* tables.c */
void print_syscalls(struct report *report, FILE *out);
void print_functions(struct report *report, FILE *out);
/* The heaviest stacks of some parts, with every frame. Their weights are times or else periods. */
void print_stack_list(struct report *report, FILE *out, const struct parts *parts, bool is_time);
void print_stacks(struct report *report, FILE *out);
void print_files(struct report *report, FILE *out);
void print_threads(struct report *report, FILE *out);
void print_processes(struct report *report, FILE *out);
void print_containers(struct report *report, FILE *out);

/* How many of `count` rows a table shows. */
static inline size_t rows_shown(const struct report *report, size_t count, size_t by_default)
{
	size_t most = report->top ? report->top : by_default;

	return count < most ? count : most;
}

static inline void print_rows_left(FILE *out, size_t count, size_t shown)
{
	if (count > shown)
		fprintf(out, "  and %s more; --top all shows them\n",
			format_count(count - shown).text);
}

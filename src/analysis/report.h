/* Everything that `callboard report` knows of a recording, and the two ways to print it. */
#pragma once

#include <regex.h>
#include <stdio.h>

#include "analysis/path_shares.h"
#include "analysis/process_label.h"
#include "analysis/profile.h"
#include "analysis/searches.h"
#include "analysis/signal_rows.h"
#include "analysis/waits.h"
#include "model/correlator.h"

enum report_view {
	VIEW_OVERVIEW,
	VIEW_SYSCALL,
	VIEW_STACK,
	VIEW_FILE,
	VIEW_PROCESS,
	VIEW_THREAD,
	VIEW_CONTAINER,
	VIEW_CAUSE,
	VIEW_PEER,
	VIEW_REQUEST,
	VIEW_LOCK,
	VIEW_PATH,
};

#define MAX_OVERRULINGS 16

/* The user's word on the waits under functions of certain names. The last that matches holds. */
struct overrulings {
	size_t count;
	struct overruling {
		const char *text;
		regex_t pattern;
		enum purpose purpose;
	} items[MAX_OVERRULINGS];
};

/* A call that had not returned when its thread or the recording ended. */
struct open_call {
	uint32_t pid;
	uint32_t tid;
	const char *comm;
	struct syscall_id syscall;
	const char *target;
	const struct stack *stack;
	const struct stack *blocked_at;
	uint64_t duration_ns;
	bool began_before;
	bool thread_ended;
	bool was_killed; /* its process was, by a signal */
	const struct profile_row *row;
};

/* The samples of one event of another tool's recording. */
struct sampled_event {
	struct profile profile;
	struct consumer consumer;
};

/* Zero it and set the fields of the first paragraph. It points into the correlator and the stream's
 * info. */
struct report {
	enum report_view view;
	size_t top; /* rows in a table; 0 for each table's own default */
	const struct syscall_filter *filter;
	size_t columns;			       /* of the terminal; 0 for the default */
	const struct overrulings *overrulings; /* or NULL */
	bool keeps_tasks;		       /* even if the view has no use for them */

	const struct stream_info *info;
	const struct correlator *correlator;
	VEC(struct consumer) consumers; /* for the correlator that fills the report */
	struct wait_analysis waits;
	struct process_labels process_labels;
	struct profile profile;
	struct path_shares path;
	struct searches searches;
	struct signal_rows signals;
	VEC(struct open_call) open_calls; /* the longest first */
	struct map interrupted;	      /* by thread index: its last call, if a signal ended that */
	struct intern sampled_events; /* by name */
	bool has_matched[MAX_OVERRULINGS];
	bool command_failed; /* the first process did */
	struct intern labels;
	struct map syscall_labels;
	size_t heading_lines;
	bool ran_out_of_memory; /* while printing */
};

void report_start(struct report *report, const struct stream_info *info);
void report_add_consumer(struct report *report, struct consumer consumer);
/* After correlator_finish(). */
void report_finish(struct report *report, const struct correlator *correlator);
void cleanup_report(struct report *report);

int report_print_text(struct report *report, FILE *out, struct cb_error *err);
int report_print_json(struct report *report, FILE *out, struct cb_error *err);
/* The same on one line, with the time at which it ends. */
int report_print_json_line(struct report *report, FILE *out, struct cb_error *err);

/* How many stacks were taken at calls or by samples, by enum stack_state. */
struct stack_counts {
	uint64_t of_calls[STACK_UNVERIFIED + 1];
	uint64_t of_samples[STACK_UNVERIFIED + 1];
};

struct stack_counts report_stack_counts(const struct report *report);
bool report_uses_io_uring(const struct report *report);

/* A formatted string that lasts as long as the report; equal ones are equal pointers. */
PRINTF_LIKE(2) const char *report_label(struct report *report, const char *format, ...);

/* The same for a text as it is. */
const char *report_intern(struct report *report, const char *text);

const char *report_syscall_label(struct report *report, struct syscall_id syscall);

/* A process's title, its arguments with spaces between, or else its name. */
const char *report_command_line(struct report *report, const struct traced_process *process);
/* The part of that which tells it from the others, or its title. A label. */
const char *report_process_label(struct report *report, const struct traced_process *process);
/* That with the thread's id, and with its name if it is not the first: "app (writer 412)". */
const char *report_thread_label(struct report *report, const struct traced_thread *thread);

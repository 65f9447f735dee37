/* Decides the waits whose purpose shows only once the whole recording has been read. */
#include "analysis/purposes.h"
#include "analysis/runtime_waits.h"
#include "base/scoped.h"
#include "base/text.h"

/* The programs at the two ends of a pipe. */
struct pipe_ends {
	const char *reader;
	const char *writer;
};

static bool find_pipe_ends(const struct intern *rows, struct intern *pipes)
{
	intern_for_each(struct profile_row, row, rows) {
		enum syscall_transfer transfer = syscall_transfer(row->key.syscall);

		if (!starts_with(row->key.target, "pipe:") || transfer == TRANSFER_NONE)
			continue;

		struct pipe_ends *ends = intern(pipes, &row->key.target, sizeof(char *), NULL);

		if (!ends)
			return false;
		*(transfer == TRANSFER_READ ? &ends->reader : &ends->writer) = row->key.comm;
	}
	return true;
}

static enum purpose settle(const struct profile_row *row, const struct intern *pipes)
{
	const struct row_reason *reason = &row->key.reason;
	const struct process_work *process = row->process;
	const struct pipe_ends *ends = intern_find(pipes, &row->key.target, sizeof(char *));

	/* A stage of a pipeline waits while the slowest one works, and that one is the cause. */
	if (ends && ends->reader && ends->writer && ends->reader != ends->writer)
		return PURPOSE_IDLE;
	/* The requests show what mattered, and this was not among it. */
	if (process->has_requests)
		return reason->is_for_requests && reason->kind == CAUSE_SLEEP ? PURPOSE_UNKNOWN
									      : PURPOSE_IDLE;
	if (reason->kind == CAUSE_TIMER)
		return process->is_server ? PURPOSE_IDLE : PURPOSE_CAUSE;
	if (reason->kind == CAUSE_THREAD) {
		bool has_worked = process->busy_ns >= row->tally.latency.max_ns / 10 &&
				  wait_place_of(row->key.stack).role == PLACE_CONDITION;

		/* Beside an event loop or threads at work, it waits for orders. Alone, it may hang.
		 */
		return !reason->is_main_thread && (process->waits_for_input || has_worked)
			       ? PURPOSE_IDLE
			       : PURPOSE_UNKNOWN;
	}
	return reason->is_main_thread && !process->waits_for_input ? PURPOSE_CAUSE
								   : PURPOSE_UNKNOWN;
}

void purposes_settle(struct purposes *purposes, struct intern *rows)
{
	scoped(intern) struct intern pipes = { .value_size = sizeof(struct pipe_ends) };

	purposes->is_out_of_memory |= !find_pipe_ends(rows, &pipes);
	vec_for_each(process, &purposes->work.processes)
		if (*process)
			(*process)->busy_ns = 0;
	intern_for_each(struct profile_row, row, rows)
		if (row->process && row->key.reason.purpose == PURPOSE_CAUSE)
			row->process->busy_ns += row_weight(row, WEIGHT_WALL);
	intern_for_each(struct profile_row, row, rows) {
		const struct profile_row *exchange = row->key.reason.exchange;

		if (row->key.reason.purpose == PURPOSE_UNKNOWN && row->process &&
		    row->key.reason.kind != CAUSE_LOST)
			row->purpose = settle(row, &pipes);
		/* What was sent turned out to expect no reply. With parks, it may be in another
		 * row.
		 */
		if (exchange && !exchange->tally.calls && exchange->key.reason.kind == CAUSE_PEER &&
		    call_class_of(row->key.syscall) >= CALL_ACCEPT &&
		    !(row->process && row->process->has_askers))
			row->purpose = PURPOSE_IDLE;
	}
}

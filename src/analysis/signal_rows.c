#include "analysis/signal_rows.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/numbers.h"

/* A process has one fatal row, whose key is zero but for the first two. */
struct key {
	uint32_t process_index;
	uint32_t step;
	int32_t number;
	int32_t code;
	const struct stack *stack;
	const struct stack *senders_stack;
	uint64_t sender_pid;
};

/* NULL when out of memory. */
static struct signal_row *find_row(struct signal_rows *signals, const struct key *key)
{
	bool is_new;
	struct signal_row *row = intern(&signals->rows, key, sizeof(*key), &is_new);

	return row && (!is_new || vec_push(&signals->sorted, row)) ? row : NULL;
}

static int on_signal(void *signals, const struct signal *signal, struct cb_error *err)
{
	const struct traced_thread *thread = signal->thread;
	struct key key = { thread->process->index, signal->step };

	if (signal->step != SIGNAL_STEP_FATAL)
		key = (struct key){ key.process_index, key.step,      signal->info.number,
				    signal->info.code, signal->stack, signal->sender.stack,
				    signal->sender.pid };

	struct signal_row *row = find_row(signals, &key);

	if (!row)
		return error_no_memory(err);
	if (!row->count)
		*row = (struct signal_row){ thread->process->pid, thread->tid,	 thread->comm,
					    signal->time_ns,	  signal->info,	 true,
					    signal->step,	  signal->stack, signal->sender };
	row->count++;
	return 0;
}

static int on_process_end(void *signals, const struct traced_process *process, struct cb_error *err)
{
	if (!process_was_killed(process))
		return 0;

	struct signal_row *row =
		find_row(signals, &(struct key){ process->index, SIGNAL_STEP_FATAL });

	if (!row)
		return error_no_memory(err);
	if (row->info.number != WTERMSIG(process->wait_status))
		*row = (struct signal_row){ .pid = process->pid,
					    .tid = process->pid,
					    .time_ns = process->end_ns,
					    .info.number = WTERMSIG(process->wait_status),
					    .step = SIGNAL_STEP_FATAL,
					    .count = 1 };
	row->comm = process->comm;
	row->has_killed = true;
	row->is_grave = process_has_crashed(process) || process->death.is_out_of_memory;
	row->death = process->death;
	row->cause = death_cause(process);
	return 0;
}

struct consumer signal_rows_consumer(struct signal_rows *signals)
{
	signals->rows.value_size = sizeof(struct signal_row);
	return (struct consumer){ .context = signals,
				  .signal = on_signal,
				  .process_end = on_process_end };
}

/* SIGPIPE is how the first commands of a pipeline usually end. */
static uint64_t gravity(const struct signal_row *row)
{
	return !row->has_killed ? 0 : row->is_grave ? 3 : row->info.number == SIGPIPE ? 1 : 2;
}

static int compare_rows(const void *left, const void *right)
{
	const struct signal_row *first = *(struct signal_row *const *)left;
	const struct signal_row *second = *(struct signal_row *const *)right;

	return compare_u64(gravity(second), gravity(first))
		       ?: compare_u64(second->count, first->count)
		       ?: compare_u64(intern_index(first), intern_index(second));
}

void signal_rows_sort(struct signal_rows *signals)
{
	vec_sort(&signals->sorted, compare_rows);
}

void signal_rows_deinit(struct signal_rows *signals)
{
	intern_deinit(&signals->rows);
	vec_deinit(&signals->sorted);
}

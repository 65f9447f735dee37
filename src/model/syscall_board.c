#include "model/syscall_board.h"

static int add_call(void *context, const struct call *call, struct cb_error *err)
{
	struct syscall_board *board = context;
	size_t thread = call->thread->index;
	struct call copy = *call;

	if (call->flags & ENTER_SAMPLED)
		return 0;
	copy.details.items = NULL;
	if (call->details.bytes) {
		void *kept =
			intern(&board->details, call->details.items, call->details.bytes, NULL);

		if (!kept)
			return error_no_memory(err);
		copy.details.items = intern_key(kept);
	}
	if (!vec_cover(&board->threads, thread) ||
	    !vec_push(&board->threads.items[thread].calls, copy))
		return error_no_memory(err);
	return 0;
}

struct consumer syscall_board_consumer(struct syscall_board *board)
{
	return (struct consumer){ .context = board, .call_end = add_call };
}

void syscall_board_deinit(struct syscall_board *board)
{
	vec_for_each(thread, &board->threads)
		vec_deinit(&thread->calls);
	vec_deinit(&board->threads);
	intern_deinit(&board->details);
}

const struct call *syscall_board_calls(const struct syscall_board *board, uint32_t thread_index,
				       size_t *count)
{
	bool has_calls = thread_index < board->threads.count;

	*count = has_calls ? board->threads.items[thread_index].calls.count : 0;
	return has_calls ? board->threads.items[thread_index].calls.items : NULL;
}

static const struct call *last_started_by(const struct syscall_board *board, uint32_t thread_index,
					  uint64_t time_ns)
{
	size_t low = 0;
	size_t high;
	const struct call *calls = syscall_board_calls(board, thread_index, &high);

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (calls[middle].start_ns <= time_ns)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &calls[low - 1] : NULL;
}

const struct call *syscall_board_call_at(const struct syscall_board *board, uint32_t thread_index,
					 uint64_t time_ns)
{
	const struct call *call = last_started_by(board, thread_index, time_ns);

	return call && time_ns <= call->end_ns ? call : NULL;
}

bool syscall_board_has_syscall(const struct syscall_board *board, uint32_t thread_index,
			       uint64_t time_ns)
{
	const struct call *call = last_started_by(board, thread_index, time_ns);

	return call && call->start_ns == time_ns;
}

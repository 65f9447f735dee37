/* SysCallBoard: every call of each thread, in time order. All zeroes is an empty board. */
#pragma once

#include "model/consumer.h"

struct syscall_board {
	VEC(struct thread_calls { VEC(struct call) calls; }) threads; /* by the thread's index */
	struct intern details;
};

/* Fills the board. The correlator must keep its tasks, and outlive the board's use. */
struct consumer syscall_board_consumer(struct syscall_board *board);
void syscall_board_deinit(struct syscall_board *board);

const struct call *syscall_board_calls(const struct syscall_board *board, uint32_t thread_index,
				       size_t *count);

/* The call that was running at a time, both of its ends included; or NULL. */
const struct call *syscall_board_call_at(const struct syscall_board *board, uint32_t thread_index,
					 uint64_t time_ns);

/* HasSysCall: whether a call started exactly then. */
bool syscall_board_has_syscall(const struct syscall_board *board, uint32_t thread_index,
			       uint64_t time_ns);

/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Finds the goroutine that a thread runs, and the stacks that Go's runtime moves between.
 *
 * The runtime has a record `g` for each stack and a record `m` for each thread. A g points at its
 * m, and an m at the g of its system stack (g0) and at that of its goroutine (curg). These links
 * and the stacks' bounds prove that a thread is Go's, so nothing need be known of the program.
 */
#pragma once

#include "bpf/arch.h"

/* The words of a g. */
enum {
	G_STACK_LOW = 0,
	G_STACK_HIGH = 1,
	G_M = 6,
	G_SAVED_SP = 7,
	G_SAVED_PC = 8,
	G_SAVED_LINK = 12, /* one less from Go 1.25 on */
	G_SAVED_FP = 13,   /* likewise; the other of the two words is 0 in a parked g */
	G_STATUS = 18,	   /* one more in Go 1.23 and 1.24; the id follows it */
};
#define M_CURG 192 /* 8 less from Go 1.25 on */

#define G_STATUS_LIMIT 0x2000
#define G_SCANNED 0x1000 /* added to a status */
#define G_DEAD 6
#define G_DEAD_EXTRA 11
#define LOWEST_ADDRESS 0x10000
#define USER_ADDRESS_LIMIT (1ULL << 48)

INLINE bool is_pointer(__u64 value)
{
	return value >= LOWEST_ADDRESS && value < USER_ADDRESS_LIMIT && value % 8 == 0;
}

INLINE __u64 user_word(__u64 address, struct task_struct *other)
{
	__u64 word = 0;

	read_user(&word, sizeof(word), address, other);
	return word;
}

/* Reads a g into s->g. Returns its m, or 0. */
INLINE __u64 read_g(struct scratch *s, __u64 address, struct task_struct *other)
{
	if (!is_pointer(address) || read_user(s->g, sizeof(s->g), address, other))
		return 0;
	return is_pointer(s->g[G_M]) ? s->g[G_M] : 0;
}

INLINE bool is_on_stack_of_g(const struct scratch *s)
{
	return s->g[G_STACK_LOW] <= s->walk.leaf_sp && s->walk.leaf_sp < s->g[G_STACK_HIGH];
}

/* The status in s->g is a small number, where a pointer is otherwise. */
INLINE bool has_later_status(const struct scratch *s)
{
	return !s->g[G_STATUS] || s->g[G_STATUS] >= G_STATUS_LIMIT;
}

INLINE __u64 goroutine_status(const struct scratch *s)
{
	return has_later_status(s) ? s->g[G_STATUS + 1] : s->g[G_STATUS];
}

INLINE __u64 goroutine_id(const struct scratch *s)
{
	__u64 status = goroutine_status(s);

	if (!status || status >= G_STATUS_LIMIT || status == G_DEAD || status == G_DEAD_EXTRA)
		return 0;
	return has_later_status(s) ? s->g[G_STATUS + 2] : s->g[G_STATUS + 1];
}

/*
 * If `g` belongs to this thread, fills in s->walk.go and s->walk.goroutine, and returns the
 * thread's g0. `is_vouched` says that sp need not lie in one of the runtime's stacks.
 */
INLINE __u64 follow_g(struct scratch *s, __u64 g, bool is_vouched, struct task_struct *other)
{
	struct go_stacks *go = &s->walk.go;
	__u64 m = read_g(s, g, other);
	bool is_inside = is_on_stack_of_g(s);
	__u64 g0 = m ? user_word(m, other) : 0;

	if (!m || read_g(s, g0, other) != m || !(is_inside || is_on_stack_of_g(s) || is_vouched))
		return 0;
	go->system_sp = s->g[G_SAVED_SP];
	s->walk.g = user_word(m + M_CURG - 8, other);

	bool is_newer = read_g(s, s->walk.g, other) == m;

	if (!is_newer)
		s->walk.g = user_word(m + M_CURG, other);
	if (is_newer || read_g(s, s->walk.g, other) == m) {
		go->sp = s->g[G_SAVED_SP];
		go->pc = s->g[G_SAVED_PC];
		go->link = is_newer ? s->g[G_SAVED_LINK - 1] : s->g[G_SAVED_LINK];
		s->walk.goroutine_low = s->g[G_STACK_LOW];
		s->walk.goroutine_high = s->g[G_STACK_HIGH];
		s->walk.goroutine = goroutine_id(s);
	}
	return g0;
}

GLOBAL __u64 follow_own_g(struct scratch *s, __u64 g, int is_vouched)
{
	return s ? follow_g(s, g, is_vouched, NULL) : 0;
}

/* Returns whether it is worth looking for them: the layouts here are of 64-bit programs. */
INLINE bool forget_go_stacks(struct walk *walk)
{
	walk->go = (struct go_stacks){};
	walk->goroutine_low = walk->goroutine_high = 0;
	return !walk->is_32_bit;
}

INLINE bool is_on_signal_stack(struct task_struct *task, __u64 sp)
{
	return sp - task->sas_ss_sp < task->sas_ss_size;
}

/*
 * After walk_begin(), for the current task. Go code keeps its g in a register. C code that it has
 * called may not, but there is a copy in thread-local storage, mostly at a fixed place; and failing
 * that, an earlier call has shown the thread's g0.
 */
GLOBAL int find_go_stacks(struct scratch *s)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!s || !forget_go_stacks(&s->walk))
		return 0;

	bool is_in_handler = s->go_g0 && is_on_signal_stack(task, s->walk.leaf_sp);
	__u64 g0 = follow_own_g(s, regs_g(user_regs(task)), is_in_handler);

	if (!g0 && thread_pointer(task))
		g0 = follow_own_g(s, user_word(thread_pointer(task) + G_IN_TLS, NULL),
				  is_in_handler);
	if (!g0 && s->go_g0)
		g0 = follow_own_g(s, s->go_g0, false);
	if (!g0 || g0 == s->go_g0)
		return 0;

	struct traced_task *traced = find_traced(task);

	if (traced)
		traced->go_g0 = g0;
	return 0;
}

/* Sets s->walk.goroutine for a call. For one that a goroutine makes itself, one read is enough. */
GLOBAL int find_goroutine(struct scratch *s, __u64 g)
{
	if (!s)
		return 0;
	s->walk.g = g;
	if (s->go_g0 && read_g(s, g, NULL) && is_on_stack_of_g(s))
		s->walk.goroutine = goroutine_id(s);
	return s->walk.goroutine ? 0 : find_go_stacks(s);
}

/* As find_go_stacks(), for a task that sleeps. */
INLINE void find_others_go_stacks(struct scratch *s, struct task_struct *task)
{
	__u64 g = regs_g(user_regs(task));

	if (!forget_go_stacks(&s->walk))
		return;
	if (!read_g(s, g, task) || s->g[G_STACK_LOW] >= s->g[G_STACK_HIGH])
		g = user_word(thread_pointer(task) + G_IN_TLS, task);
	follow_g(s, g, false, task);
}

/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Says which futex a thread waits on and, if that is a lock which records it, who holds it. */
#pragma once

#include "bpf/scope.h"
#include "bpf/stacks.h"

#define FUTEX_WAIT 0
#define FUTEX_LOCK_PI 6
#define FUTEX_WAIT_BITSET 9
#define FUTEX_LOCK_PI2 13
#define FUTEX_COMMAND_MASK 0x7f
#define FUTEX_WAITERS 0x80000000
#define FUTEX_TID_MASK 0x3fffffff
#define MAX_TID (4 * 1024 * 1024)

#define GLIBC_MUTEX_CONTENDED 2
#define GLIBC_MUTEX_KIND_BITS 0x383 /* the type; shared; the two for elision */
#define GLIBC_RWLOCK_WRITER 3	    /* in its state and in both futexes, while one waits */
#define MUSL_MUTEX_TYPE_BITS 0xf

#define WORDS_BEFORE 3
#define WORDS_AFTER 4

/* `word` points at a copy of the futex, among its neighbours. 0 if they have no known layout. */
INLINE __u32 owner_in(const __u32 *word, __u32 expected, bool is_pi)
{
	if (is_pi)
		return word[0] & FUTEX_TID_MASK;
	/* glibc's mutex: the futex, a count, the owner, the users and the kind. */
	if (expected == GLIBC_MUTEX_CONTENDED)
		return word[3] && !(word[4] & ~GLIBC_MUTEX_KIND_BITS) ? word[2] : 0;
	/* Its rwlock: the state, a count, two futexes, two zeroes and the writer. */
	if (expected == GLIBC_RWLOCK_WRITER) {
		if ((word[-2] & 3) == GLIBC_RWLOCK_WRITER && !word[2] && !word[3])
			return word[4];
		return (word[-3] & 3) == GLIBC_RWLOCK_WRITER && !word[1] && !word[2] ? word[3] : 0;
	}

	/* The futex itself holds the owner in glibc's robust mutexes, and in musl's with a type. */
	__u32 owner = expected & FUTEX_TID_MASK;

	return word[2] == owner || (word[-1] & MUSL_MUTEX_TYPE_BITS && word[-1] < 256) ? owner : 0;
}

/* For a task that blocks. `other` is that task if it is not the current one, or else NULL. */
INLINE void find_futex(struct task_struct *task, struct task_struct *other, struct futex_note *out)
{
	struct pt_regs *regs = user_regs(task);
	__u32 words[WORDS_BEFORE + 1 + WORDS_AFTER];
	__u64 args[PLAN_ARGS];

	if (regs_syscall(regs) != FUTEX_SYSCALL || in_compat_call(task))
		return;
	read_args(regs, false, args);

	__u32 command = args[1] & FUTEX_COMMAND_MASK;
	__u32 expected = args[2];
	bool is_pi = command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2;
	bool may_be_lock = (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) &&
			   (expected == GLIBC_MUTEX_CONTENDED || expected == GLIBC_RWLOCK_WRITER ||
			    expected & FUTEX_WAITERS);

	*out = (struct futex_note){ .address = args[0] };
	if ((is_pi || may_be_lock) &&
	    !read_user(words, sizeof(words), args[0] - WORDS_BEFORE * sizeof(*words), other)) {
		__u32 owner_id = owner_in(words + WORDS_BEFORE, expected, is_pi);

		out->owner_id = owner_id <= MAX_TID ? owner_id : 0;
		out->own_id = innermost_id(task);
	}
}

INLINE void send_futex_note(struct scratch *s, struct futex_note futex)
{
	struct futex_record record = { .futex = futex };

	set_header(&record.header, s, RECORD_FUTEX, bpf_ktime_get_ns());
	send(s, &record.header, sizeof(record), false);
}

INLINE void send_futex(struct scratch *s, struct task_struct *task, struct task_struct *other)
{
	struct futex_note futex = {};

	find_futex(task, other, &futex);
	if (futex.address)
		send_futex_note(s, futex);
}

/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Gives a task's user stack an id, and sends the recorder what it lacks to know that stack. */
#pragma once

#include "bpf/copies.h"
#include "bpf/memo.h"

/* Sends what the walk found. Returns `id`, or STACK_ID_LOST. */
INLINE __u64 send_walk(struct scratch *s, __u64 id, struct task_struct *task, bool is_other)
{
	struct stack_record *record = (void *)s->record;
	struct walk *walk = &s->walk;
	__u64 size = sizeof(*record) + 8 * walk->frame_count;
	bool can_learn = walk->result == WALKED_TO_MISS && walk->rule_kind == WALK_UNKNOWN &&
			 !walk->is_exact;
	/* The recorder reads the names of generated code from the process, which may soon end. */
	bool needs_memory = runtime_sees_frames(s) && id & ID_IS_HASH;

	if (can_learn)
		count_work(WORK_RULE_MISSES);
	if (walk->result == WALKED_TO_MISS && ring_is_crowded(s->cpu))
		walk->result = WALKED_NO_ROOM;
	if (walk->result == WALKED_TO_MISS) {
		count_work(WORK_STACK_COPIES);
		size += add_copy(s, task, is_other);
	}
	size = is_other ? add_sleeper(s, task, size) : add_runtime_frames(s, size);
	record->id = id;
	record->frame_count = walk->frame_count;
	record->result = walk->result;
	record->leaf_is_exact = walk->leaf_is_exact;
	set_header(&record->header, s, RECORD_STACK, bpf_ktime_get_ns());
	if (send_record(s, size, can_learn || needs_memory))
		return id;
	if (walk->result == WALKED_TO_MISS)
		forget_shadow(s);
	return STACK_ID_LOST;
}

GLOBAL __u64 send_own_walk(struct scratch *s, __u64 id)
{
	return s ? send_walk(s, id, bpf_get_current_task_btf(), false) : STACK_ID_LOST;
}

/* After walk_begin(). Sends the frames under a one-use id. */
INLINE __u64 stack_for_once(struct scratch *s, __u64 once_id)
{
	read_runtime_stack(s);
	find_go_stacks(s);
	if (settings.walk == WALK_WITH_RULES && (WALKS_32_BIT || !s->walk.is_32_bit))
		walk_stack(s);
	return send_own_walk(s, once_id);
}

/* After walk_begin(). Sends the frames only if the recorder does not know them. */
GLOBAL __u64 walk_for_call(struct scratch *s, struct memo *memo)
{
	if (!s)
		return STACK_ID_LOST;

	struct walk *walk = &s->walk;
	__u64 leaf_fp = walk->fp;
	__u64 id = walk->space_id | ID_IS_HASH;

	if (settings.walk == WALK_NEVER) {
		/* Sums still need an id that tells processes apart. */
		walk->result = WALKED_NOTHING;
	} else {
		find_go_stacks(s);
		if (settings.walk == WALK_WITH_RULES && (WALKS_32_BIT || !walk->is_32_bit))
			walk_stack(s);
		if (walk->result == WALKED_TO_MISS)
			return send_own_walk(s, STACK_ID_ONCE_CALL);
		id = stack_id(walk->values, walk->offsets_hash, walk->shape.uses_fp ? leaf_fp : 0);
		id = with_runtime(s, id);
		memo_store(s, memo);
	}
	if (was_sent(id))
		return id;
	if (send_own_walk(s, id) == STACK_ID_LOST)
		return STACK_ID_LOST;
	mark_sent(id);
	return id;
}

INLINE __u64 stack_for_call(struct scratch *s, struct task_struct *task, struct pt_regs *regs,
			    __u64 space, bool owns_memo)
{
	if (settings.walk == WALK_NEVER && !settings.summary)
		return STACK_ID_NONE;

	__u32 cpu = s->cpu;
	struct memo *memo = owns_memo ? bpf_map_lookup_elem(&memos, &cpu) : NULL;

	s->walk.space_id = space;
	walk_begin(&s->walk, task, regs);
	/* The tracepoint's registers are a call's, even where sigreturn has said otherwise. */
	s->walk.is_exact = s->walk.leaf_is_exact = false;
	recall_runtime_stack(s);

	__u64 id = memo && settings.walk == WALK_WITH_RULES ? memo_find(s, memo) : 0;

	count_work(id ? WORK_MEMO_HITS : WORK_WALKS);
	if (!id) {
		need_runtime_frames(s);
		return walk_for_call(s, memo);
	}
	if ((s->go_g0 || s->walk.shape.is_go) && !settings.summary)
		find_goroutine(s, regs_g(regs));
	return id;
}

/* The stack of a task that sleeps. Only the recorder can walk it. */
INLINE __u64 stack_of_other(struct scratch *s, struct task_struct *task, __u64 once_id)
{
	if (settings.walk == WALK_NEVER)
		return STACK_ID_NONE;
	walk_begin(&s->walk, task, user_regs(task));
	find_others_go_stacks(s, task);
	return send_walk(s, once_id, task, true);
}

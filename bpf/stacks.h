/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Gives a task's user stack an id, and sends the recorder what it lacks to know that stack. */
#pragma once

#include "bpf/memo.h"

/* A copy starts at the leaf, whose registers are all known, if that adds no more than this. */
#define LEAF_REACH_BYTES (8 * 1024)
#define ASKED_LEAF_REACH_BYTES (32 * 1024)
#define RED_ZONE_BYTES 128

/* Reads the current task's memory, or another's from a program that may sleep. */
INLINE long read_user(void *to, __u64 size, __u64 from, struct task_struct *other)
{
	if (other)
		return bpf_copy_from_user_task(to, size, (void *)from, other, 0);
	return bpf_probe_read_user(to, size, (void *)from);
}

static long read_end(struct task_struct *task, struct vm_area_struct *vma, __u64 *end)
{
	*end = vma->vm_end;
	return 0;
}

/*
 * The first thread's stack ends at its arguments, libc puts other threads' below their TLS, and
 * any stack ends with its mapping.
 */
INLINE __u64 bytes_to_top(struct task_struct *task, __u64 from)
{
	__u64 to_first = task->mm->start_stack + 16 - from;
	__u64 to_tls = thread_pointer(task) - from;
	__u64 size = to_first < to_tls ? to_first : to_tls;
	__u64 end = 0;

	if (size > PAGE_BYTES && !bpf_find_vma(task, from, read_end, &end, 0) && end - from < size)
		size = end - from;
	return size < STACK_COPY_BYTES ? size : STACK_COPY_BYTES;
}

INLINE struct stack_copy *copy_in_record(struct scratch *s)
{
	struct stack_record *record = (void *)s->record;

	return (void *)&record->frames[bounded(s->walk.frame_count, WALK_MAX_FRAMES - 1)];
}

/* Reads a piece. One that was never touched cannot be read, and counts as zeroes. */
INLINE void read_piece(struct scratch *s, struct task_struct *other)
{
	struct stack_copy *copy = copy_in_record(s);

	read_user(copy->pieces[bounded(s->pieces_sent, COPY_PIECES - 1)], PIECE_BYTES,
		  copy->address + copy->piece_count * PIECE_BYTES, other);
}

/* Keeps the piece that was just read in the record, unless the shadow has it. */
GLOBAL int keep_piece(struct scratch *s)
{
	if (!s)
		return 0;

	struct stack_copy *copy = copy_in_record(s);
	__u64 index = bounded(copy->piece_count++, COPY_PIECES - 1);
	__u64 place = bounded(copy->address / PIECE_BYTES + index, COPY_PIECES - 1);
	const volatile __u64 *piece = copy->pieces[bounded(s->pieces_sent, COPY_PIECES - 1)];
	volatile __u64 *shadow = s->shadow[place];
	__u64 differences = !s->is_shadowed[place];

#pragma unroll
	for (int i = 0; i < PIECE_BYTES / 8; i++) {
		__u64 word = piece[i];

		differences |= word ^ shadow[i];
		shadow[i] = word;
		barrier_var(differences);
	}
	if (differences) {
		s->is_shadowed[place] = true;
		copy->sent_pieces[bounded(index / 64, 1)] |= 1ULL << index % 64;
		s->pieces_sent++;
	}
	return 0;
}

struct copying {
	struct scratch *s;
	struct task_struct *other;
};

static long copy_own_piece(__u32 index, struct copying *copying)
{
	read_piece(copying->s, NULL);
	keep_piece(copying->s);
	return GO_ON;
}

static long copy_others_piece(__u32 index, struct copying *copying)
{
	read_piece(copying->s, copying->other);
	keep_piece(copying->s);
	return GO_ON;
}

/* Puts the registers and the stack after the frames. Returns the bytes that they take. */
INLINE __u64 add_copy(struct scratch *s, struct task_struct *task, bool is_other)
{
	struct walk *walk = &s->walk;
	struct stack_copy *copy = copy_in_record(s);
	__u64 reach = walk->rule_kind == WALK_ASK ? ASKED_LEAF_REACH_BYTES : LEAF_REACH_BYTES;
	__u64 sp = walk->sp - walk->leaf_sp <= reach ? walk->leaf_sp : walk->sp;

	copy->pc = walk->pc;
	copy->sp = walk->sp;
	copy->fp = walk->fp;
	copy->file_key = walk->missed_file_key;
	copy->file_offset = walk->missed_offset;
	copy->is_exact = walk->is_exact;
	copy->is_32_bit = walk->is_32_bit;
	copy->starts_at_leaf = sp == walk->leaf_sp;
	copy->address = (sp - RED_ZONE_BYTES) & ~(PIECE_BYTES - 1ULL);
	copy->shadow = s->index;
	copy->piece_count = 0;
	__builtin_memset(copy->sent_pieces, 0, sizeof(copy->sent_pieces));
	bpf_probe_read_kernel(copy->leaf_registers, PT_REGS_BYTES, user_regs(task));

	struct copying copying = { s, task };
	__u64 pieces =
		(sp - copy->address + bytes_to_top(task, sp) + PIECE_BYTES - 1) / PIECE_BYTES;

	if (pieces > COPY_PIECES)
		pieces = COPY_PIECES;
	s->pieces_sent = 0;
	if (is_other)
		bpf_loop(pieces, copy_others_piece, &copying, 0);
	else
		bpf_loop(pieces, copy_own_piece, &copying, 0);
	return sizeof(*copy) + s->pieces_sent * PIECE_BYTES;
}

/* Sends what the walk found. Returns `id`, or STACK_ID_LOST. */
INLINE __u64 send_walk(struct scratch *s, __u64 id, struct task_struct *task, bool is_other)
{
	struct stack_record *record = (void *)s->record;
	struct walk *walk = &s->walk;
	__u64 size = sizeof(*record) + 8 * walk->frame_count;
	bool can_learn = walk->result == WALKED_TO_MISS && walk->rule_kind == WALK_UNKNOWN &&
			 !walk->is_exact;

	if (walk->result == WALKED_TO_MISS) {
		if (ring_is_crowded(s->cpu))
			walk->result = WALKED_NO_ROOM;
		else
			size += add_copy(s, task, is_other);
	}
	size = is_other ? add_sleeper(s, task, size) : add_runtime_frames(s, size);
	record->id = id;
	record->frame_count = walk->frame_count;
	record->result = walk->result;
	record->leaf_is_exact = walk->leaf_is_exact;
	set_header(&record->header, s, RECORD_STACK, bpf_ktime_get_ns());
	if (send_record(s, size, can_learn))
		return id;
	if (walk->result == WALKED_TO_MISS)
		__builtin_memset(s->is_shadowed, 0, sizeof(s->is_shadowed));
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
	read_runtime_stack(s);

	__u64 id = memo && settings.walk == WALK_WITH_RULES ? memo_find(s, memo) : 0;

	return id ? id : walk_for_call(s, memo);
}

/* The stack of a task that sleeps. Only the recorder can walk it. */
INLINE __u64 stack_of_other(struct scratch *s, struct task_struct *task, __u64 once_id)
{
	if (settings.walk == WALK_NEVER)
		return STACK_ID_NONE;
	walk_begin(&s->walk, task, user_regs(task));
	return send_walk(s, once_id, task, true);
}

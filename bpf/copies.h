/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Copies a task's stacks for the recorder, when the walk has met a frame that has no rule. */
#pragma once

#include "bpf/rings.h"
#include "bpf/walk.h"

/* A copy starts at the leaf, whose registers are all known, if that adds no more than this. */
#define LEAF_REACH_BYTES (8 * 1024)
#define ASKED_LEAF_REACH_BYTES (32 * 1024)
#define RED_ZONE_BYTES 128
#define ONE_COPY_BYTES (STACK_COPY_BYTES - 2 * PIECE_BYTES) /* above sp, wherever in a piece */
#define SIGNAL_FRAME_REACH_BYTES (16 * 1024)		    /* from the top of an alternate stack */
/* On one CPU, a program makes further copies of long stacks at this rate, and so many at once. */
#define LONG_COPY_PERIOD_NS 8000000ULL
#define LONG_COPY_BURST 64
#define VDSO_DEPTH 2

static long read_end(struct task_struct *task, struct vm_area_struct *vma, __u64 *end)
{
	*end = vma->vm_end;
	return 0;
}

INLINE bool is_on_goroutine(const struct walk *walk, __u64 address)
{
	return walk->goroutine_low <= address && address < walk->goroutine_high;
}

/*
 * The first thread's stack ends at its arguments, and libc puts other threads' below their TLS. Of
 * a stack that the program made itself, only the end of its mapping is known.
 */
INLINE __u64 bytes_to_top(const struct walk *walk, struct task_struct *task, __u64 from)
{
	__u64 to_first = task->mm->start_stack + 16 - from;
	__u64 to_tls = thread_pointer(task) - from;
	__u64 size = to_first < to_tls ? to_first : to_tls;
	__u64 end = 0;

	if (is_on_goroutine(walk, from))
		return walk->goroutine_high - from;
	if (is_on_signal_stack(task, from))
		return task->sas_ss_sp + task->sas_ss_size - from;
	if (size <= PAGE_BYTES ||
	    (!bpf_find_vma(task, from, read_end, &end, 0) && end - from >= size))
		return size;
	if (end)
		size = end - from;
	return size < ONE_COPY_BYTES ? size : ONE_COPY_BYTES;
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

/* Puts a copy of the stack from `sp` up after the frames. Returns the bytes that it takes. */
INLINE __u64 copy_stack(struct scratch *s, __u64 sp, struct task_struct *task, bool is_other)
{
	struct stack_copy *copy = copy_in_record(s);
	struct copying copying = { s, task };
	__u64 address = (sp - RED_ZONE_BYTES) & ~(PIECE_BYTES - 1ULL);
	__u64 pieces = (sp - address + bytes_to_top(&s->walk, task, sp) - 1) / PIECE_BYTES + 1;

	copy->address = address;
	copy->shadow = s->index;
	copy->copies_before = s->copies_sent;
	copy->piece_count = 0;
	__builtin_memset(copy->sent_pieces, 0, sizeof(copy->sent_pieces));
	s->pieces_sent = 0;
	s->uncopied_sp = pieces > COPY_PIECES ? address + STACK_COPY_BYTES + RED_ZONE_BYTES : 0;
	if (pieces > COPY_PIECES)
		pieces = COPY_PIECES;
	if (is_other)
		bpf_loop(pieces, copy_others_piece, &copying, 0);
	else
		bpf_loop(pieces, copy_own_piece, &copying, 0);
	return sizeof(*copy) + s->pieces_sent * PIECE_BYTES;
}

GLOBAL __u64 copy_own_stack(struct scratch *s, __u64 sp)
{
	return s ? copy_stack(s, sp, bpf_get_current_task_btf(), false) : 0;
}

/* After a record with a copy was dropped, the recorder's shadow differs from ours. */
INLINE void forget_shadow(struct scratch *s)
{
	__builtin_memset(s->is_shadowed, 0, sizeof(s->is_shadowed));
}

/* Sends the copy that has just been made, for the miss that will follow. */
GLOBAL int send_memory(struct scratch *s, __u64 copy_bytes)
{
	if (!s)
		return 0;

	struct stack_record *record = (void *)s->record;

	__builtin_memset(record, 0, sizeof(*record));
	record->frame_count = s->walk.frame_count;
	record->result = WALKED_MEMORY;
	set_header(&record->header, s, RECORD_STACK, bpf_ktime_get_ns());
	if (send_record(s, sizeof(*record) + 8 * s->walk.frame_count + copy_bytes, false))
		s->copies_sent++;
	else
		forget_shadow(s);
	return 0;
}

/* Its callers are inlined too, since Linux allows only eight nested calls. */
INLINE void send_own_stack(struct scratch *s, __u64 sp)
{
	if (sp)
		send_memory(s, copy_own_stack(s, sp));
}

/* The kernel's signal frame describes the alternate stack that it is on, and is found by that. */
GLOBAL int seek_signal_frame(struct scratch *s, __u32 index)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 frame = ((task->sas_ss_sp + task->sas_ss_size - SIGNAL_PC - 8) & ~15ULL) - 16 * index;

	if (!s || frame < s->walk.sp)
		return STOP;
	if (stack_word(s, frame + SIGNAL_STACK) != task->sas_ss_sp)
		return GO_ON;
	s->uncopied_sp = stack_word(s, frame + SIGNAL_SP);
	return STOP;
}

static long seek_next_signal_frame(__u32 index, void *context)
{
	return stop_if(seek_signal_frame(*(struct scratch **)context, index));
}

/* Sends the next 64 KB of a long stack, while that is rare and the ring is nearly empty. */
static long send_more_of_stack(__u32 index, void *context)
{
	struct scratch *s = *(struct scratch **)context;

	if (!s->uncopied_sp)
		return STOP;

	__u64 now_ns = bpf_ktime_get_ns();
	void *ring = ring_of(s->cpu);

	if (s->long_copies_paid_ns < now_ns)
		s->long_copies_paid_ns = now_ns;
	if (s->long_copies_paid_ns - now_ns > LONG_COPY_BURST * LONG_COPY_PERIOD_NS || !ring ||
	    bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA) > settings.ring_bytes / 2)
		return STOP;
	s->long_copies_paid_ns += LONG_COPY_PERIOD_NS;
	send_own_stack(s, s->uncopied_sp);
	return GO_ON;
}

/*
 * The vDSO runs on the system stack, and its caller has saved no sp. The frame pointer leads back
 * to that caller, through the vDSO's own frames. Returns 0 if it does not.
 */
INLINE __u64 frame_on_goroutine(const struct walk *walk)
{
	__u64 fp = walk->fp;

	for (int i = 0; i < VDSO_DEPTH && !is_on_goroutine(walk, fp); i++)
		fp = user_word(fp, NULL);
	return is_on_goroutine(walk, fp) ? fp : 0;
}

/* Sends all else that the rest of the walk may need, beside the 64 KB from `sp` up. */
INLINE void send_further_stacks(struct scratch *s, __u64 sp)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct walk *walk = &s->walk;
	struct scratch *context = s;

	if (!walk->is_32_bit && is_on_signal_stack(task, sp)) {
		s->uncopied_sp = 0;
		walk->window_address = NO_WINDOW;
		bpf_loop(SIGNAL_FRAME_REACH_BYTES / 16, seek_next_signal_frame, &context, 0);
		send_own_stack(s, s->uncopied_sp);
	}
	if (walk->goroutine_high) {
		if (!is_on_goroutine(walk, sp)) {
			send_own_stack(s, walk->go.sp);
			send_own_stack(s, frame_on_goroutine(walk));
		}
		send_own_stack(s, walk->go.system_sp);
	} else if (walk->has_switched) {
		send_own_stack(s, walk->leaf_sp);
	}
	/* Most samples miss, so they make do with what calls have taught. */
	if (!walk->leaf_is_exact) {
		__u64 end = ((sp - RED_ZONE_BYTES) & ~(PIECE_BYTES - 1ULL)) + STACK_COPY_BYTES;

		s->uncopied_sp = bytes_to_top(walk, task, sp) > end - sp ? end + RED_ZONE_BYTES : 0;
		bpf_loop(LONG_STACK_COPIES, send_more_of_stack, &context, 0);
	}
}

/* Puts the registers and the stack after the frames. Returns the bytes that they take. */
INLINE __u64 add_copy(struct scratch *s, struct task_struct *task, bool is_other)
{
	struct walk *walk = &s->walk;
	struct stack_copy *copy = copy_in_record(s);
	__u64 reach = walk->rule_kind == WALK_ASK ? ASKED_LEAF_REACH_BYTES : LEAF_REACH_BYTES;
	bool starts_at_leaf = !walk->has_switched && walk->sp - walk->leaf_sp <= reach;
	__u64 sp = starts_at_leaf ? walk->leaf_sp : walk->sp;

	s->copies_sent = 0;
	if (!is_other)
		send_further_stacks(s, sp);
	else if (walk->go.sp)
		send_memory(s, copy_stack(s, walk->go.sp, task, true));
	copy->pc = walk->pc;
	copy->sp = walk->sp;
	copy->fp = walk->fp;
	copy->link = walk->has_link ? walk->link : 0;
	copy->go = walk->go;
	copy->file_key = walk->missed_file_key;
	copy->file_offset = walk->missed_offset;
	copy->is_exact = walk->is_exact;
	copy->is_32_bit = walk->is_32_bit;
	copy->starts_at_leaf = starts_at_leaf;
	bpf_probe_read_kernel(copy->leaf_registers, PT_REGS_BYTES, user_regs(task));
	return is_other ? copy_stack(s, sp, task, true) : copy_own_stack(s, sp);
}

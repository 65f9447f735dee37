/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Walks the current task's user stack with the rules that the recorder has taught. */
#pragma once

#include "bpf/go.h"
#include "bpf/ranges.h"
#include "bpf/runtimes.h"

#define NO_WINDOW 1 /* no chunk has this address */
#define STOP 1
#define GO_ON 0

INLINE void walk_begin(struct walk *walk, struct task_struct *task, struct pt_regs *regs)
{
	walk->pc = regs_pc(regs);
	walk->sp = walk->leaf_sp = regs->sp;
	walk->fp = regs_fp(regs);
	walk->link = regs_link(regs);
	walk->is_32_bit = runs_32_bit_code(task, regs);
	walk->is_exact = walk->leaf_is_exact = regs_syscall(regs) < 0;
	walk->goroutine = 0;
	walk->has_link = true;
	walk->has_switched = false;
	walk->frame_count = 0;
	walk->missed_file_key = 0;
	walk->rule_kind = WALK_ASK;
	walk->result = WALKED_TO_MISS;
}

/* What every walk from here has in common. */
INLINE __u64 leaf_key(const struct walk *walk)
{
	return mix(mix(mix(walk->space_id, walk->pc), walk->sp),
		   HAS_LINK_REGISTER ? walk->link : 0);
}

INLINE struct lanes fold(struct lanes lanes, __u64 value)
{
	return (struct lanes){ lanes.other, mix(lanes.next, value) };
}

/* A stack's id: two walks from one leaf that read the same values in the same places agree. */
INLINE __u64 stack_id(struct lanes values, __u64 offsets_hash, __u64 leaf_fp)
{
	return mix(mix(mix(values.next, offsets_hash), values.other), leaf_fp) | ID_IS_HASH;
}

/* A word of the stack, through a window that is read a chunk at a time. 0 if unreadable. */
INLINE __u64 stack_word(struct scratch *s, __u64 address)
{
	__u64 chunk = address & ~(CHUNK_BYTES - 1ULL);

	if (chunk != s->walk.window_address) {
		s->walk.window_address = chunk;
		bpf_probe_read_user(s->window, CHUNK_BYTES, (void *)chunk);
	}

	__u64 word = *(__u64 *)(s->window + bounded(address, CHUNK_BYTES - 8));

	if (WALKS_32_BIT && s->walk.is_32_bit)
		return (__u32)(word >> (address & 4) * 8);
	return address & 7 ? 0 : word;
}

/* Notes that the rest of the walk depends on the value at an address. */
INLINE void depend_on(struct walk *walk, __u64 address, __u64 value)
{
	struct shape *shape = &walk->shape;
	__u64 offset = address - walk->leaf_sp;
	__u64 index = bounded(shape->count, 0xff);

	walk->values = fold(walk->values, value);
	walk->offsets_hash = mix(walk->offsets_hash, offset);
	if (offset >= WINDOW_BYTES || index >= SHAPE_SLOTS) {
		walk->fits_shape = false;
		return;
	}
	shape->offsets[index] = offset;
	shape->count = index + 1;
	if (shape->extent_bytes < offset + 8)
		shape->extent_bytes = offset + 8;
}

INLINE __u64 load(struct scratch *s, __u64 address)
{
	__u64 value = stack_word(s, address);

	depend_on(&s->walk, address, value);
	return value;
}

/* The same for rare frames, verified only once. */
GLOBAL __u64 load_rarely(struct scratch *s, __u64 address)
{
	return s ? load(s, address) : 0;
}

/* The saved register is mostly no frame pointer at all, so it counts only when it is used. */
INLINE void load_fp(struct scratch *s, __u64 address)
{
	s->walk.fp = stack_word(s, address);
	s->walk.fp_slot = address;
	s->walk.fp_is_folded = false;
}

INLINE __u64 use_fp(struct walk *walk)
{
	if (!walk->fp_slot)
		walk->shape.uses_fp = true;
	else if (!walk->fp_is_folded)
		depend_on(walk, walk->fp_slot, walk->fp);
	walk->fp_is_folded = true;
	return walk->fp;
}

INLINE union walk_rule find_rule(struct scratch *s, __u64 address)
{
	struct walk *walk = &s->walk;
	enum frame_answer answer = runtime_sees_frames(s) ? ask_about_frame(s) : ANSWER_NATIVE;

	if (answer >= ANSWER_STOP)
		return (union walk_rule){ .kind = answer == ANSWER_STOP ? WALK_STOP : WALK_ASK };
	if (answer == ANSWER_FRAME_POINTER || !walk->range.file_key) {
		__s16 word = walk->is_32_bit ? 4 : 8;
		__u32 trampoline_bytes = python_trampoline_bytes(s);

		if (trampoline_bytes)
			return (union walk_rule){ .kind = WALK_FROM_SP,
						  .cfa_offset = trampoline_bytes,
						  .return_offset = -8 };
		/* JIT code keeps frame pointers. */
		return (union walk_rule){ .kind = WALK_FROM_FP,
					  .cfa_offset = 2 * word,
					  .return_offset = -word,
					  .fp_offset = -2 * word };
	}

	__u64 offset = address - walk->range.start + walk->range.file_offset;
	__u64 key = rule_key(walk->range.file_key, offset);
	const volatile struct rule_slot *set = shared.rules[rule_set(key, walk->is_exact)];

	walk->missed_file_key = walk->range.file_key;
	walk->missed_offset = offset;
#pragma unroll
	for (int way = 0; way < RULE_WAYS; way++) {
		__u64 rule = set[way].rule;

		if ((set[way].check ^ rule) == key)
			return (union walk_rule){ .bits = rule };
	}
	return (union walk_rule){};
}

GLOBAL int cross_signal_frame(struct scratch *s)
{
	if (!s)
		return STOP;

	struct walk *walk = &s->walk;
	__u64 frame = walk->sp;

	load_fp(s, frame + SIGNAL_FP);
	if (HAS_LINK_REGISTER)
		walk->link = load_rarely(s, frame + SIGNAL_LINK);
	walk->sp = load_rarely(s, frame + SIGNAL_SP);
	walk->pc = load_rarely(s, frame + SIGNAL_PC);
	walk->is_exact = walk->has_link = true;
	return GO_ON;
}

GLOBAL int cross_frame(struct scratch *s, __u64 rule_bits)
{
	if (!s)
		return STOP;

	union walk_rule rule = { .bits = rule_bits };
	struct walk *walk = &s->walk;
	__u64 cfa = (rule.kind == WALK_FROM_FP ? use_fp(walk) : walk->sp) + rule.cfa_offset;
	bool has_link = HAS_LINK_REGISTER && walk->has_link;

	if (rule.return_offset ? cfa <= walk->sp : !has_link) {
		walk->result = WALKED_PART;
		return STOP;
	}
	if (rule.fp_offset)
		load_fp(s, cfa + rule.fp_offset);
	walk->pc = strip_signature(rule.return_offset ? load(s, cfa + rule.return_offset)
						      : walk->link);
	walk->sp = cfa;
	walk->is_exact = walk->has_link = false;
	return GO_ON;
}

/* Crosses a frame whose caller is on another stack. switch_stack() in walk.c does the same. */
GLOBAL int cross_to_other_stack(struct scratch *s, __u64 rule_bits)
{
	if (!s)
		return STOP;

	union walk_rule rule = { .bits = rule_bits };
	struct walk *walk = &s->walk;
	struct go_stacks *go = &walk->go;
	__u64 slot_offset = rule.cfa_offset >> SWITCH_CFA_BITS;
	__u32 kind = rule.kind;
	__u64 sp = go->sp;

	rule.kind = WALK_FROM_SP;
	rule.cfa_offset &= (1 << SWITCH_CFA_BITS) - 1;
	if (kind == WALK_SWITCH_NEVER) {
		go->is_in_scheduler = true;
		return cross_frame(s, rule.bits);
	}
	if (kind == WALK_SWITCH_TO_GROWER && go->is_in_scheduler) {
		walk->result = WALKED_WHOLE;
		return STOP;
	}
	if (kind == WALK_SWITCH_TO_SLOT) {
		sp = load_rarely(s, walk->sp + slot_offset);
	} else if (kind == WALK_SWITCH_TO_FP) {
		sp = use_fp(walk);
	} else {
		/* The memo cannot see what the runtime's records say. */
		walk->fits_shape = false;
		go->sp = 0;
	}
	if (kind == WALK_SWITCH_TO_SYSTEM) {
		go->sp = walk->sp + rule.cfa_offset;
		sp = go->system_sp;
		go->system_sp = load_rarely(s, sp + slot_offset);
	}
	if (!sp) {
		walk->result = WALKED_PART;
		return STOP;
	}
	walk->has_switched = true;
	walk->sp = sp;
	if (kind != WALK_SWITCH_TO_GROWER)
		return cross_frame(s, rule.bits);
	walk->pc = go->pc;
	walk->link = go->link;
	walk->has_link = true;
	walk->values = fold(walk->values, mix(go->pc, go->link));
	return GO_ON;
}

/* Takes the frame at pc, and moves to its caller. A frame counts only if it lies in code. */
GLOBAL int walk_step(struct scratch *s)
{
	if (!s)
		return STOP;

	struct stack_record *record = (void *)s->record;
	struct walk *walk = &s->walk;
	__u64 address = walk->pc - !walk->is_exact;
	__u32 count = walk->frame_count;

	walk->missed_file_key = 0;
	walk->rule_kind = WALK_ASK;
	/* A signal may have interrupted a call through a null pointer: the recorder will know. */
	if (count >= WALK_MAX_FRAMES || (!walk->pc && !(count && walk->is_exact))) {
		walk->result = WALKED_PART;
		return STOP;
	}
	if (!range_has(&walk->range, address) && !find_range(s, address))
		return STOP;

	union walk_rule rule = find_rule(s, address);

	walk->rule_kind = rule.kind;
	if (rule.kind == WALK_UNKNOWN || rule.kind == WALK_ASK)
		return STOP;
	/* Past the leaf, readers name the address before each; see struct chain. */
	record->frames[bounded(count, WALK_MAX_FRAMES - 1)] =
		walk->pc + (count && (walk->is_exact || rule.kind == WALK_SIGNAL));
	walk->frame_count = count + 1;
	if (rule.kind == WALK_END || rule.kind == WALK_STOP) {
		walk->result = rule.kind == WALK_END ? WALKED_WHOLE : WALKED_PART;
		return STOP;
	}
	if (rule.kind >= WALK_SWITCH_TO_SLOT)
		return cross_to_other_stack(s, rule.bits);
	return rule.kind == WALK_SIGNAL ? cross_signal_frame(s) : cross_frame(s, rule.bits);
}

static long walk_next(__u32 index, void *context)
{
	return stop_if(walk_step(*(struct scratch **)context));
}

/* Leaves the frames in s->record, and in s->walk how far it came. */
INLINE void walk_stack(struct scratch *s)
{
	struct walk *walk = &s->walk;

	walk->shape.key = leaf_key(walk);
	walk->values = (struct lanes){ walk->shape.key, 0 };
	walk->shape.extent_bytes = 0;
	walk->shape.count = 0;
	walk->shape.uses_fp = false;
	walk->fits_shape = !walk->is_32_bit;
	walk->offsets_hash = 0;
	walk->fp_slot = 0;
	walk->range.size = 0;
	walk->window_address = NO_WINDOW;
	bpf_loop(WALK_MAX_FRAMES + 1, walk_next, &s, 0);
}

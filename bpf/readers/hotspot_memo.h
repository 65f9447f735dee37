/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Skips the reading of Java frames that were read before, as memo.h does for native ones. A shape
 * says which words of the stack a reading depended on. While they are the same, and no code can
 * have been replaced, so is the hash of the frames.
 */
#pragma once

#include "bpf/state.h"

#include "bpf/readers/hotspot_frames.h"

#define JAVA_SHAPES 256
#define JAVA_SHAPE_WAYS 2
#define JAVA_SHAPE_SLOTS \
	504 /* with the zeroes, 64 steps: a mask is then all the bound that it needs */
#define SLOTS_PER_STEP 8
#define WINDOW_WORDS (WINDOW_BYTES / 8)
#define KNOWN_JAVA_STACKS 16384

/* The tables are shared without locks. Half of an update gives a digest that matches nothing. */
struct java_shape {
	__u64 key; /* of the anchor */
	__u32 count, last_word;
	__u16 words[JAVA_SHAPE_SLOTS + SLOTS_PER_STEP]; /* from the base, never 0; then zeroes */
};

static struct java_shape java_shapes[JAVA_SHAPES][JAVA_SHAPE_WAYS];

static struct known_java_stack {
	__u64 check; /* the digest xor the hash */
	__u64 hash;
} known_java_stacks[KNOWN_JAVA_STACKS];

/* A shape that is being made. */
struct java_trail {
	__u64 base;
	__u64 digest;
	struct java_shape shape;
};

/* A digest is the sum of these. For word 0 it is 0. */
INLINE __u64 digest_of(__u64 word, __u64 value)
{
	return mix(mix(value, 1) * word, 0);
}

/* Changes before code that is on a stack now can be replaced. */
INLINE __u64 code_epoch(const struct hotspot_layout *vm)
{
	__u64 epoch = (__u32)peek_word(NULL, vm->collections);

	return vm->compilations ? epoch | peek_word(NULL, vm->compilations) << 32 : epoch;
}

INLINE void note_word(struct java_trail *trail, __u64 address, __u64 value)
{
	struct java_shape *shape = &trail->shape;
	__u64 word = (address - trail->base) / 8;
	__u64 count = bounded(shape->count, 0x1ff);

	if (word - 1 >= WINDOW_WORDS - 1 || count >= JAVA_SHAPE_SLOTS) {
		shape->key = 0;
		return;
	}
	shape->words[count] = word;
	shape->count = count + 1;
	if (shape->last_word < word)
		shape->last_word = word;
	trail->digest += digest_of(word, value);
}

GLOBAL int keep_java_shape(struct java_trail *trail, __u64 hash, __u64 serial)
{
	if (!trail || !trail->shape.key)
		return 0;

	struct java_shape *shape = &trail->shape;
	struct java_shape *set = java_shapes[shape->key % JAVA_SHAPES];
	struct known_java_stack *known = &known_java_stacks[trail->digest % KNOWN_JAVA_STACKS];
	__u64 count = bounded(shape->count, 0x1ff);
	bool is_second = set[0].count != count && (set[1].count == count || serial & 1);

	if (count > JAVA_SHAPE_SLOTS)
		return 0;
	__builtin_memset(&shape->words[count], 0, SLOTS_PER_STEP * sizeof(*shape->words));
	bpf_probe_read_kernel(is_second ? &set[1] : &set[0],
			      sizeof(*shape) - 2 * (JAVA_SHAPE_SLOTS - count), shape);
	known->hash = hash;
	known->check = trail->digest ^ hash;
	return 0;
}

struct recall {
	struct scratch *s;
	const struct java_shape *shape;
};

static long digest_step(__u32 index, struct recall *recall)
{
	__u64 first = bounded(index, 63) * SLOTS_PER_STEP;
	const __u64 *window = (const void *)recall->s->window;
	__u64 sum = 0;

#pragma unroll
	for (int i = 0; i < SLOTS_PER_STEP; i++) {
		__u64 word = recall->shape->words[first + i] % WINDOW_WORDS;

		sum += digest_of(word, window[word]);
	}
	recall->s->runtime.hash += sum;
	return 0;
}

/* Sets the runtime's hash, if the stack has this shape and is known. Overwrites the window. */
GLOBAL int recall_java_shape(struct scratch *s, const struct java_shape *shape, __u64 base,
			     __u64 digest)
{
	if (!s || !shape)
		return false;

	struct recall recall = { s, shape };

	if (!process_read(NULL, base, s->window,
			  8 * bounded(shape->last_word, WINDOW_WORDS - 1) + 8))
		return false;
	s->runtime.hash = digest;
	bpf_loop((shape->count % 512 + SLOTS_PER_STEP - 1) / SLOTS_PER_STEP, digest_step, &recall,
		 0);
	digest = s->runtime.hash;

	const volatile struct known_java_stack *known =
		&known_java_stacks[digest % KNOWN_JAVA_STACKS];
	__u64 hash = known->hash;

	s->runtime.hash = (known->check ^ hash) == digest ? hash : 0;
	return s->runtime.hash != 0;
}

/* `digest` starts from the key and the epoch, as a trail's does. */
INLINE bool recall_java_stack(struct scratch *s, __u64 key, __u64 base, __u64 digest)
{
	const struct java_shape *set = java_shapes[key % JAVA_SHAPES];

	return (set[0].key == key && recall_java_shape(s, &set[0], base, digest)) ||
	       (set[1].key == key && recall_java_shape(s, &set[1], base, digest));
}

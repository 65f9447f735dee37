/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Skips the walk for a stack that was walked before. A leaf's shapes say which slots earlier
 * walks read. Hashing those slots gives the id that such a walk would give now, and if that id
 * has been sent, the stack is the same. One shape serves every stack with that frame layout.
 */
#pragma once

#include "bpf/runtimes.h"
#include "bpf/walk.h"

#define MEMO_SETS 256
#define MEMO_WAYS 4

struct memo_entry {
	__u64 offsets_hash;
	struct shape shape;
};

struct memo {
	__u64 stores;
	struct memo_entry entries[MEMO_SETS][MEMO_WAYS];
};

/* One for each CPU, used by the one program that walks most calls' stacks. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct memo));
} memos SEC(".maps");

INLINE __u64 window_word(const struct scratch *s, __u64 offset)
{
	return *(__u64 *)(s->window + (offset & (WINDOW_BYTES - 8)));
}

/* The id of the stack in the window, if it has this shape. */
GLOBAL __u64 id_by_shape(const struct scratch *s, const struct memo_entry *entry)
{
	if (!s || !entry)
		return 0;

	const struct shape *shape = &entry->shape;
	__u64 count = shape->count;
	struct lanes values = { shape->key, 0 };

	for (__u64 i = 0; i < SHAPE_SLOTS && i < count; i++)
		values = fold(values, window_word(s, shape->offsets[i]));
	return stack_id(values, entry->offsets_hash, shape->uses_fp ? s->walk.fp : 0);
}

/* After walk_begin(): the id of a stack that has been sent, or 0. */
INLINE __u64 memo_find(struct scratch *s, struct memo *memo)
{
	__u64 key = leaf_key(&s->walk);
	struct memo_entry *set = memo->entries[key % MEMO_SETS];
	__u64 copied_bytes = 0;

#pragma unroll
	for (int way = 0; way < MEMO_WAYS; way++) {
		if (set[way].shape.key != key)
			continue;

		__u64 extent = bounded(set[way].shape.extent_bytes, 0xffff);

		if (extent > copied_bytes && extent <= WINDOW_BYTES) {
			if (bpf_probe_read_user(s->window, extent, (void *)s->walk.sp))
				continue;
			copied_bytes = extent;
		}

		__u64 id = with_runtime(s, id_by_shape(s, &set[way]));

		if (was_sent(id)) {
			s->walk.shape.is_go = set[way].shape.is_go;
			return id;
		}
	}
	return 0;
}

GLOBAL int memo_store(const struct scratch *s, struct memo *memo)
{
	if (!s || !memo || !s->walk.fits_shape)
		return 0;

	const struct walk *walk = &s->walk;
	struct memo_entry *set = memo->entries[walk->shape.key % MEMO_SETS];

	for (int way = 0; way < MEMO_WAYS; way++)
		if (set[way].shape.key == walk->shape.key &&
		    set[way].offsets_hash == walk->offsets_hash &&
		    set[way].shape.uses_fp == walk->shape.uses_fp)
			return 0;

	struct memo_entry *entry = &set[mix(memo->stores++, 0) % MEMO_WAYS];

	entry->offsets_hash = walk->offsets_hash;
	entry->shape = walk->shape;
	entry->shape.is_go = walk->go.system_sp != 0;
	return 0;
}

/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The list of items at the end of a call's record, and the simplest items. */
#pragma once

#include "bpf/files.h"
#include "bpf/stacks.h"

#define ITEMS_BYTES 32768 /* the last item starts within these; any others are left out */

_Static_assert(ITEMS_BYTES + 2 * sizeof(struct item) + MAX_CONTENT_BYTES <= MAX_RECORD_BYTES,
	       "the longest item fits");

INLINE struct item *next_item(struct scratch *s)
{
	__u64 used_bytes = s->used_bytes;

	barrier_var(used_bytes);
	return (void *)(s->record + (used_bytes < ITEMS_BYTES ? used_bytes : ITEMS_BYTES));
}

/* Once a long item has passed the limit, next_item() lies inside it. */
INLINE bool has_room(const struct scratch *s)
{
	return s->used_bytes < ITEMS_BYTES;
}

INLINE void close_item(struct scratch *s, __u8 slot, __u8 type, __u32 bytes, bool is_cut)
{
	*next_item(s) =
		(struct item){ .slot = slot, .type = type, .is_cut = is_cut, .bytes = bytes };
	s->used_bytes += sizeof(struct item) + ((bytes + 7) & ~7);
}

INLINE void add_file(struct scratch *s, __u8 slot, __u64 id)
{
	if (!id || !has_room(s))
		return;
	*(__u64 *)(next_item(s) + 1) = id;
	close_item(s, slot, ITEM_FILE, sizeof(id), false);
}

INLINE void add_listed_id(struct scratch *s, __u8 slot, __s32 fd, __u64 id)
{
	if (!id || !has_room(s))
		return;
	*(struct listed_file_item *)(next_item(s) + 1) = (struct listed_file_item){ id, fd };
	close_item(s, slot, ITEM_LISTED_FILE, sizeof(struct listed_file_item), false);
}

/* Names a descriptor of s->table that lies in the memory of an argument. */
GLOBAL int add_listed_file(struct scratch *s, __u32 slot, __s32 fd)
{
	if (s)
		add_listed_id(s, slot, fd, fd_id(s, &s->table, fd));
	return 0;
}

/*
 * Adds the first `max_bytes` of some memory. False if that is not present: BPF cannot fault it in,
 * but the call will. `other` is NULL for the current task.
 */
INLINE bool add_bytes(struct scratch *s, __u8 slot, __u8 type, __u64 from, __u64 bytes,
		      __u64 max_bytes, struct task_struct *other)
{
	__u64 taken = bytes < max_bytes ? bytes : max_bytes;

	if (!has_room(s))
		return true;
	barrier_var(taken);
	if (taken > MAX_CONTENT_BYTES || read_user(next_item(s) + 1, taken, from, other))
		return false;
	close_item(s, slot, type, taken, taken < bytes);
	return true;
}

/* `kind` is the slot, and the type in the next byte: a global function has five parameters. */
GLOBAL int add_own_bytes_as(struct scratch *s, __u32 kind, __u64 from, __u64 bytes, __u64 max_bytes)
{
	return s && add_bytes(s, kind, kind >> 8, from, bytes, max_bytes, NULL);
}

INLINE bool add_own_bytes(struct scratch *s, __u8 slot, __u8 type, __u64 from, __u64 bytes,
			  __u64 max_bytes)
{
	return add_own_bytes_as(s, slot | type << 8, from, bytes, max_bytes);
}

/* A number in an item that was added when s->used_bytes was `start`. */
#define item_number(s, start, offset, type) \
	(*(type *)((s)->record + sizeof(struct item) + bounded((start) + (offset), 0xffff)))

INLINE __u64 item_word(struct scratch *s, __u64 start, __u64 index, bool is_compat)
{
	return is_compat ? item_number(s, start, 4 * index, __u32)
			 : item_number(s, start, 8 * index, __u64);
}

/* The size of that item's data; 0 if none was added. */
INLINE __u32 item_bytes(struct scratch *s, __u64 start)
{
	const struct item *item = (void *)(s->record + bounded(start, 0xffff));

	return s->used_bytes == start ? 0 : item->bytes;
}

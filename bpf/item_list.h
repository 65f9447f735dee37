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

/*
 * Notes a descriptor that lies in the memory of an argument. Naming it here would nest deeper than
 * the 8 calls that Linux 6.1 allows, so add_listed_files() does that after the last argument.
 */
INLINE void list_file(struct scratch *s, __u8 slot, __s32 fd)
{
	__u64 count = s->listed_count;

	barrier_var(count);
	if (count < MAX_LISTED_FILES) {
		s->listed[count].fd = fd;
		s->listed[count].slot = slot;
		s->listed_count = count + 1;
	}
}

static long add_next_listed_file(__u32 index, struct loop_context *context)
{
	struct scratch *s = context->s;
	__u64 place = bounded(index, MAX_LISTED_FILES - 1);
	__s32 fd = s->listed[place].fd;
	__u64 id = fd == AT_FDCWD ? working_directory_id(s) : fd_id(s, &s->table, fd);

	if (id && has_room(s)) {
		*(struct listed_file_item *)(next_item(s) + 1) =
			(struct listed_file_item){ id, fd };
		close_item(s, s->listed[place].slot, ITEM_LISTED_FILE,
			   sizeof(struct listed_file_item), false);
	}
	return GO_ON;
}

INLINE void add_listed_files(struct scratch *s, struct task_struct *task)
{
	struct loop_context context = { s };

	if (!s->listed_count)
		return;
	open_file_table(s, task, &s->table);
	bpf_loop(s->listed_count, add_next_listed_file, &context, 0);
	s->listed_count = 0;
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

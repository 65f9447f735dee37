/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The items of readv, sendmsg and their kin, in the order that src/syscalls/messages.c describes.
 * They work on s->fetching, and note there if some memory was not present.
 */
#pragma once

#include "bpf/item_list.h"

#define SOL_SOCKET 1
#define SCM_RIGHTS 1
#define MAX_BATCH 1024 /* the kernel's limit on the messages of one call */

INLINE __u64 word_bytes(const struct scratch *s)
{
	return s->fetching.is_compat ? 4 : 8;
}

INLINE bool add_part(struct scratch *s, __u8 type, __u64 from, __u64 bytes, __u64 max_bytes)
{
	bool is_present = add_own_bytes(s, s->fetching.slot, type, from, bytes, max_bytes);

	s->fetching.has_missed |= !is_present;
	return is_present;
}

/* Stops at a buffer that is not present, since the reader pairs them up by their order. */
static long add_next_buffer(__u32 index, struct loop_context *context)
{
	struct scratch *s = context->s;
	struct fetching *fetching = &s->fetching;
	__u64 from = item_word(s, fetching->list, 2ULL * index, fetching->is_compat);
	__u64 bytes = item_word(s, fetching->list, 2ULL * index + 1, fetching->is_compat);

	if (bytes > fetching->filled_bytes)
		bytes = fetching->filled_bytes;
	fetching->filled_bytes -= bytes;
	if (add_bytes(s, fetching->slot, DETAIL_CONTENTS, from, bytes, settings.content_bytes,
		      NULL))
		return GO_ON;
	fetching->has_missed = true;
	return STOP;
}

/* Only the first `filled_bytes` of the buffers hold data. */
INLINE void add_iovecs(struct scratch *s, __u64 from, __u64 count, __u64 filled_bytes)
{
	__u64 stride = 2 * word_bytes(s);
	struct loop_context context = { s };

	s->fetching.list = s->used_bytes;
	s->fetching.filled_bytes = filled_bytes;
	if (add_part(s, DETAIL_IOVECS, from, (__u32)count * stride, MAX_IOVECS * stride) &&
	    settings.content_bytes)
		bpf_loop(item_bytes(s, s->fetching.list) / stride, add_next_buffer, &context, 0);
}

/* Looks at one int of the ancillary data. Each part starts with a word, a level and a type. */
static long list_next_passed_file(__u32 index, struct loop_context *context)
{
	struct scratch *s = context->s;
	struct fetching *fetching = &s->fetching;
	__u64 word = word_bytes(s);
	__u64 at = 4ULL * index;

	if (at == ((fetching->part_end + word - 1) & -word)) {
		fetching->part_data = at + word + 8;
		fetching->part_end = at + item_number(s, fetching->list, at, __u32);
		if (item_number(s, fetching->list, at + word, __u32) != SOL_SOCKET ||
		    item_number(s, fetching->list, at + word + 4, __u32) != SCM_RIGHTS)
			fetching->part_data = fetching->part_end;
	} else if (at >= fetching->part_data && at < fetching->part_end) {
		list_file(s, fetching->slot, item_number(s, fetching->list, at, __u32));
	}
	return GO_ON;
}

INLINE void add_control(struct scratch *s, __u64 from, __u64 bytes)
{
	struct loop_context context = { s };

	s->fetching.list = s->used_bytes;
	s->fetching.part_end = 0;
	if (add_part(s, DETAIL_CONTROL, from, bytes, MAX_CONTROL_BYTES))
		bpf_loop(item_bytes(s, s->fetching.list) / 4, list_next_passed_file, &context, 0);
}

/* A struct msghdr has 7 words. A struct mmsghdr has an eighth, the size of the message. */
GLOBAL int add_message(struct scratch *s, __u64 from, __u64 words, __u64 filled_bytes)
{
	if (!s)
		return 0;

	__u64 header = s->used_bytes;
	bool is_compat = s->fetching.is_compat;

	add_part(s, DETAIL_MEMORY, from, words * word_bytes(s), 64);
	if (!item_bytes(s, header))
		return 0;

	__u64 name = item_word(s, header, 0, is_compat);
	__u32 name_bytes = item_word(s, header, 1, is_compat);

	if (name && name_bytes)
		add_part(s, DETAIL_ADDRESS, name, name_bytes, MAX_ADDRESS_BYTES);
	if (words == 8)
		filled_bytes = (__u32)item_word(s, header, 7, is_compat);
	if (settings.fetches_structures)
		add_iovecs(s, item_word(s, header, 2, is_compat),
			   item_word(s, header, 3, is_compat), filled_bytes);

	__u64 control_bytes = item_word(s, header, 5, is_compat);

	if (settings.fetches_structures && control_bytes)
		add_control(s, item_word(s, header, 4, is_compat), control_bytes);
	return 0;
}

static long add_next_message(__u32 index, struct loop_context *context)
{
	struct scratch *s = context->s;
	__u64 word = word_bytes(s);
	__u64 from = s->fetching.batch + 8 * word * index;
	__u32 bytes = 0;

	s->fetching.has_missed |=
		!!bpf_probe_read_user(&bytes, sizeof(bytes), (void *)(from + 7 * word));
	s->fetching.batch_bytes += bytes;
	if (index < MAX_MESSAGES)
		add_message(s, from, 8, 0);
	return GO_ON;
}

/* After the call, which has dealt with `count` of them. */
INLINE void add_messages(struct scratch *s, __u64 from, __u64 count)
{
	struct loop_context context = { s };

	s->fetching.batch = from;
	s->fetching.batch_bytes = 0;
	bpf_loop(count < MAX_BATCH ? count : MAX_BATCH, add_next_message, &context, 0);
	if (s->fetching.has_missed)
		return;
	/* If the messages have filled the record, the total matters more than they do. */
	if (!has_room(s))
		s->used_bytes = s->fetching.start;
	*(__u64 *)(next_item(s) + 1) = s->fetching.batch_bytes;
	close_item(s, s->fetching.slot, DETAIL_TOTAL, sizeof(__u64), false);
}

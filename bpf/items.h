/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Appends to a call's record what its arguments refer to. Buffers' contents only with -s. */
#pragma once

#include "bpf/messages.h"

#define MAX_ARGV 256

/* These return false if the memory is not present. */

INLINE bool add_string(struct scratch *s, __u8 slot, __u64 from)
{
	long bytes = bpf_probe_read_user_str(next_item(s) + 1, TEXT_BYTES + 1, (void *)from);

	if (bytes <= 0)
		return false;
	close_item(s, slot, ITEM_STRING, bytes, bytes > TEXT_BYTES);
	return true;
}

/* There is no helper for another task's strings: the recorder finds the NUL. */
INLINE bool add_others_string(struct scratch *s, __u8 slot, __u64 from, struct task_struct *other)
{
	__u64 bytes = TEXT_BYTES;

	if (read_user(next_item(s) + 1, TEXT_BYTES, from, other)) {
		bytes = PAGE_BYTES - bounded(from, PAGE_BYTES - 1);
		if (read_user(next_item(s) + 1, bytes, from, other))
			return false;
	}
	close_item(s, slot, ITEM_STRING, bytes, false);
	return true;
}

struct argv_reading {
	struct scratch *s;
	__u64 list;
	__u64 is_compat;
};

/* Keeps its progress in the item: `padding` is set if an argument could not be read. */
static long read_argument(__u32 index, struct argv_reading *reading)
{
	struct item *item = next_item(reading->s);
	__u64 pointer = 0;
	long bytes =
		reading->is_compat
			? bpf_probe_read_user(&pointer, 4, (void *)(reading->list + 4ULL * index))
			: bpf_probe_read_user(&pointer, 8, (void *)(reading->list + 8ULL * index));

	if (!bytes && !pointer) {
		item->is_cut = false;
		return STOP;
	}
	if (item->bytes >= TEXT_BYTES)
		return STOP;
	if (!bytes)
		bytes = bpf_probe_read_user_str((void *)(item + 1) +
							bounded(item->bytes, TEXT_BYTES - 1),
						TEXT_BYTES, (void *)pointer);
	if (bytes <= 0) {
		item->padding = true;
		return STOP;
	}
	item->bytes += bytes;
	return bytes < TEXT_BYTES ? GO_ON : STOP;
}

INLINE bool add_argv(struct scratch *s, __u8 slot, __u64 list, bool is_compat)
{
	struct argv_reading reading = { s, list, is_compat };
	struct item *item = next_item(s);

	*item = (struct item){ .is_cut = true };
	bpf_loop(MAX_ARGV, read_argument, &reading, 0);
	if (item->padding)
		return false;
	close_item(s, slot, ITEM_STRINGS, item->bytes, item->is_cut);
	return true;
}

/* ---- Memory, as a struct fetch describes it ---- */

INLINE __u64 arg_at(const struct current_call *call, __u64 slot)
{
	barrier_var(slot);
	return slot < PLAN_ARGS ? call->args[slot] : 0;
}

INLINE struct fetch fetch_at(__u8 index)
{
	union {
		__u64 word;
		struct fetch fetch;
	} copy = { *(const volatile __u64 *)&settings.fetches.rows[bounded(index, 0xff)] };

	return copy.fetch;
}

struct choosing {
	__u32 first;
	__u32 command;
	__u32 chosen;
};

static long try_next_variant(__u32 index, struct choosing *choosing)
{
	const volatile struct fetch_variant *variant =
		&settings.fetches.variants[bounded(choosing->first + index, FETCH_VARIANTS - 1)];

	if (index && variant->command != choosing->command)
		return GO_ON;
	choosing->chosen = variant->row;
	return stop_if(index);
}

/* The row of settings.fetches that applies to an argument of this call. */
GLOBAL int choose_fetch(const struct current_call *call, __u64 slot)
{
	if (!call || slot >= PLAN_ARGS)
		return FETCH_NOTHING;

	struct fetch fetch = fetch_at(call->plan.args[slot]);

	if (fetch.method != FETCH_VARIANT)
		return call->plan.args[slot];

	struct choosing choosing = { fetch.first_variant,
				     variant_command(fetch.selector, arg_at(call, slot - 2),
						     arg_at(call, slot - 1)) };

	bpf_loop(fetch.variant_count, try_next_variant, &choosing, 0);
	return choosing.chosen;
}

/* How many items an argument points to. Only an argument that the call writes needs `ret`. */
GLOBAL __u64 count_items(const struct current_call *call, __u64 slot, __u32 passing, __s64 ret)
{
	__u32 count = 0;

	if (!call)
		return 0;
	switch (passing & PASS_COUNT) {
	case PASS_TWO:
		return 2;
	case PASS_BY_NEXT:
		return (__u32)arg_at(call, slot + 1);
	case PASS_BY_NEXT_POINTER:
		bpf_probe_read_user(&count, sizeof(count), (void *)arg_at(call, slot + 1));
		return count;
	case PASS_BY_PREVIOUS:
		return (__u32)arg_at(call, slot - 1);
	case PASS_BY_RESULT:
	case PASS_BY_RESULT_AND_PREVIOUS:
		/* With MSG_TRUNC, or a size of 0 that asks for it, the result exceeds the buffer.
		 */
		count = arg_at(call,
			       (passing & PASS_COUNT) == PASS_BY_RESULT ? slot + 1 : slot - 1);
		return ret < count ? ret : count;
	case PASS_BY_FD_COUNT:
		count = call->args[0];
		return call->flags & RECORD_COMPAT ? (count + 31ULL) / 32 : (count + 63ULL) / 64;
	default:
		return 1;
	}
}

static long list_next_file(__u32 index, struct loop_context *context)
{
	struct scratch *s = context->s;
	struct fetching *fetching = &s->fetching;
	__u32 fd = index;

	if (fetching->stride)
		fd = item_number(s, fetching->start, (__u64)index * fetching->stride, __u32);
	else if (!(item_number(s, fetching->start, index / 8, __u8) >> index % 8 & 1))
		return GO_ON;
	list_file(s, fetching->slot, fd);
	return stop_if(s->listed_count == MAX_LISTED_FILES);
}

/* Lists the descriptors in the item that was just added: an int every `stride` bytes, or bits. */
GLOBAL int list_files(struct scratch *s, __u32 stride, __u32 bit_count)
{
	if (!s)
		return 0;

	struct loop_context context = { s };
	__u32 bytes = item_bytes(s, s->fetching.start);

	s->fetching.stride = stride;
	if (bit_count > 8 * bytes)
		bit_count = 8 * bytes;
	bpf_loop(stride ? bytes / stride : bit_count, list_next_file, &context, 0);
	return 0;
}

INLINE void begin_fetching(struct scratch *s, const struct current_call *call, __u32 slot)
{
	s->fetching.start = s->used_bytes;
	s->fetching.slot = slot;
	s->fetching.is_compat = call->flags & RECORD_COMPAT;
	s->fetching.has_missed = false;
}

/* The descriptors that poll and select return are those that they were given. */
INLINE void list_descriptors(struct scratch *s, const struct current_call *call, __u8 method)
{
	if (method == FETCH_FD_PAIR)
		list_files(s, 4, 0);
	else if (!(s->fetching.slot & ITEM_AT_EXIT) &&
		 (method == FETCH_POLLFDS || method == FETCH_FD_SET))
		list_files(s, method == FETCH_POLLFDS ? 8 : 0, call->args[0]);
}

/* `slot` has ITEM_AT_EXIT for what the call has written. */
INLINE bool add_own_memory(struct scratch *s, const struct current_call *call, __u32 slot,
			   struct fetch fetch, __s64 ret)
{
	__u64 from = arg_at(call, slot & ~ITEM_AT_EXIT);
	__u64 count = count_items(call, slot & ~ITEM_AT_EXIT, fetch.passing, ret);
	__u64 filled_bytes = slot & ITEM_AT_EXIT ? ret : ~0ULL;
	__u64 word = 0;

	begin_fetching(s, call, slot);
	switch (fetch.method) {
	case FETCH_IOVECS:
		add_iovecs(s, from, count, filled_bytes);
		return !s->fetching.has_missed;
	case FETCH_MESSAGE:
		add_message(s, from, 7, filled_bytes);
		return !s->fetching.has_missed;
	case FETCH_MESSAGES:
		add_messages(s, from, count);
		return true;
	case FETCH_REFERENCE:
		if (bpf_probe_read_user(&word, sizeof(word), (void *)from))
			return false;
		from = s->fetching.is_compat ? (__u32)word : word;
		break;
	case FETCH_IF_SMALL:
		if (count > fetch.max_bytes)
			return true;
		break;
	default:
		break;
	}
	if (!add_part(s, fetch.type, from, count * fetch.item_bytes, fetch.max_bytes))
		return !from;
	list_descriptors(s, call, fetch.method);
	return true;
}

/* Of a task that we find asleep. What takes more than one step is left to the call's exit. */
INLINE bool add_others_memory(struct scratch *s, const struct current_call *call, __u32 slot,
			      struct fetch fetch, struct task_struct *other)
{
	__u64 count = count_items(call, slot, fetch.passing, 0);

	begin_fetching(s, call, slot);
	if ((fetch.method != FETCH_MEMORY && fetch.method != FETCH_POLLFDS &&
	     fetch.method != FETCH_FD_SET) ||
	    !add_bytes(s, slot, fetch.type, arg_at(call, slot), count * fetch.item_bytes,
		       fetch.max_bytes, other))
		return false;
	list_descriptors(s, call, fetch.method);
	return true;
}

/* ---- A call's arguments ---- */

/* When an argument is fetched. */
enum moment {
	AT_ENTRY,
	AT_LATE_ENTRY, /* what the call was given, although it has ended */
	AT_EXIT,
};

INLINE bool is_due(const struct current_call *call, struct fetch fetch, enum moment moment,
		   __s64 ret)
{
	/* What a call both reads and writes is no longer what it was given. */
	if (moment == AT_LATE_ENTRY && fetch.passing & PASS_OUT && fetch.method != FETCH_POLLFDS)
		return false;
	if (moment != AT_EXIT)
		return fetch.passing & PASS_IN;
	if (ret == -EINTR || ret == -ERESTART_RESTARTBLOCK)
		return fetch.passing & PASS_INTERRUPTED;
	/* A wait that returns 0 has found no child, and has written nothing. */
	return fetch.passing & PASS_OUT && ret >= !!(call->plan.flags & PLAN_WRITES_IF_POSITIVE);
}

INLINE bool follows_directory(const struct current_call *call, __u64 slot)
{
	__u64 before = opaque(slot - 1);

	return before < PLAN_ARGS && call->plan.args[before] == FETCH_DIRFD;
}

GLOBAL int add_own_argument(struct scratch *s, const struct current_call *call, __u32 slot,
			    __u32 moment, __s64 ret)
{
	if (!s || !call)
		return true;

	__u64 from = arg_at(call, slot);

	if (!from || !has_room(s))
		return true;

	__u8 row = choose_fetch(call, slot);
	struct fetch fetch = fetch_at(row);

	if (row == FETCH_STRING || row == FETCH_PATH) {
		__u64 start = s->used_bytes;

		if (!add_string(s, slot, from))
			return false;
		if (row == FETCH_PATH && item_number(s, start, 0, char) != '/' &&
		    !follows_directory(call, slot))
			list_file(s, slot, AT_FDCWD);
		return true;
	}
	if (row == FETCH_ARGV)
		return add_argv(s, slot, from, call->flags & RECORD_COMPAT);
	return !is_due(call, fetch, moment, ret) ||
	       add_own_memory(s, call, moment == AT_EXIT ? slot | ITEM_AT_EXIT : slot, fetch, ret);
}

INLINE bool add_others_argument(struct scratch *s, const struct current_call *call, __u32 slot,
				struct task_struct *other)
{
	__u64 from = arg_at(call, slot);

	if (!from || !has_room(s))
		return true;

	__u8 row = choose_fetch(call, slot);
	struct fetch fetch = fetch_at(row);

	if (row == FETCH_STRING || row == FETCH_PATH)
		return add_others_string(s, slot, from, other);
	return row != FETCH_ARGV &&
	       (!(fetch.passing & PASS_IN) || add_others_memory(s, call, slot, fetch, other));
}

/* Descriptors are named at the entry even of a call that is sent later: it may close them. */
GLOBAL int name_files(struct scratch *s, struct current_call *call, const struct file_table *table)
{
	if (!s || !call || !table)
		return 0;
	for (int slot = 0; slot < PLAN_ARGS; slot++) {
		__u8 fetch = call->plan.args[slot];
		__s32 fd = call->args[slot];

		if (fetch == FETCH_DIRFD && fd == AT_FDCWD)
			call->file_ids[slot] = working_directory_id(s);
		else if (fetch == FETCH_FD || fetch == FETCH_DIRFD)
			call->file_ids[slot] = fd_id(s, table, fd);
	}
	return 0;
}

INLINE void add_entry_item(struct scratch *s, struct current_call *call, __u32 slot, bool has_ended,
			   struct task_struct *other)
{
	__u8 fetch = call->plan.args[slot];

	if (fetch == FETCH_FD || fetch == FETCH_DIRFD)
		add_file(s, slot, call->file_ids[slot]);
	else if (fetch && !(other ? add_others_argument(s, call, slot, other)
				  : add_own_argument(s, call, slot,
						     has_ended ? AT_LATE_ENTRY : AT_ENTRY, 0)))
		call->unread_args |= 1 << slot;
}

GLOBAL int add_entry_items(struct scratch *s, struct current_call *call, __u32 has_ended)
{
	if (!s || !call)
		return 0;
	for (int slot = 0; slot < PLAN_ARGS; slot++)
		add_entry_item(s, call, slot, has_ended, NULL);
	add_listed_files(s, bpf_get_current_task_btf());
	return 0;
}

GLOBAL int add_exit_items(struct scratch *s, const struct current_call *call, __s64 ret)
{
	if (!s || !call)
		return 0;
	for (int slot = 0; slot < PLAN_ARGS; slot++) {
		if (call->unread_args >> slot & 1)
			add_own_argument(s, call, slot, AT_LATE_ENTRY, 0);
		if (call->plan.args[slot] >= FETCH_MEMORY)
			add_own_argument(s, call, slot, AT_EXIT, ret);
	}
	add_listed_files(s, bpf_get_current_task_btf());
	if (ret >= 0 && call->plan.flags & PLAN_RETURNS_FD) {
		open_file_table(s, bpf_get_current_task_btf(), &s->table);
		add_file(s, ITEM_RESULT, fd_id(s, &s->table, ret));
	}
	return 0;
}

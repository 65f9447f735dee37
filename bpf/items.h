/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Appends to a call's record what its arguments refer to. Never the contents of a buffer. */
#pragma once

#include "bpf/files.h"
#include "bpf/stacks.h"

#define ITEMS_BYTES 32768 /* six of the longest fit */
#define SOCKADDR_BYTES 128
#define MAX_ARGV 256

INLINE struct item *next_item(struct scratch *s)
{
	return (void *)(s->record + bounded(s->used_bytes, ITEMS_BYTES - 8));
}

INLINE void close_item(struct scratch *s, __u8 slot, enum fetch fetch, __u32 bytes, bool is_cut)
{
	*next_item(s) =
		(struct item){ .slot = slot, .fetch = fetch, .is_cut = is_cut, .bytes = bytes };
	s->used_bytes += sizeof(struct item) + ((bytes + 7) & ~7);
}

INLINE void add_file(struct scratch *s, __u8 slot, __u64 id)
{
	if (!id)
		return;
	*(__u64 *)(next_item(s) + 1) = id;
	close_item(s, slot, FETCH_FD, sizeof(id), false);
}

/* These return false if the memory is not present. BPF cannot fault it in, but the call will. */

INLINE bool add_bytes(struct scratch *s, __u8 slot, enum fetch fetch, __u64 from, __u64 bytes,
		      struct task_struct *other)
{
	if (bytes > SOCKADDR_BYTES)
		bytes = SOCKADDR_BYTES;
	if (read_user(next_item(s) + 1, bounded(bytes, 2 * SOCKADDR_BYTES - 1), from, other))
		return false;
	close_item(s, slot, fetch, bytes, false);
	return true;
}

INLINE bool add_string(struct scratch *s, __u8 slot, __u64 from)
{
	long bytes = bpf_probe_read_user_str(next_item(s) + 1, TEXT_BYTES + 1, (void *)from);

	if (bytes <= 0)
		return false;
	close_item(s, slot, FETCH_STRING, bytes, bytes > TEXT_BYTES);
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
	close_item(s, slot, FETCH_STRING, bytes, false);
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
	close_item(s, slot, FETCH_ARGV, item->bytes, item->is_cut);
	return true;
}

INLINE bool add_input(struct scratch *s, const struct current_call *call, __u32 slot,
		      struct task_struct *other)
{
	__u64 from = call->args[slot];
	bool is_compat = call->flags & RECORD_COMPAT;

	if (!from)
		return true;
	switch (call->plan.args[slot]) {
	case FETCH_STRING:
		return other ? add_others_string(s, slot, from, other) : add_string(s, slot, from);
	case FETCH_ARGV:
		return !other && add_argv(s, slot, from, is_compat);
	case FETCH_SOCKADDR:
		return slot + 1 >= PLAN_ARGS ||
		       add_bytes(s, slot, FETCH_SOCKADDR, from, (__u32)call->args[slot + 1], other);
	case FETCH_TIMESPEC:
		return add_bytes(s, slot, FETCH_TIMESPEC, from, is_compat ? 8 : 16, other);
	default:
		return true;
	}
}

GLOBAL int add_own_input(struct scratch *s, const struct current_call *call, __u64 slot)
{
	return s && call && slot < PLAN_ARGS && add_input(s, call, slot, NULL);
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
			call->file_ids[slot] = path_id(s, table->cwd, 0, false);
		else if (fetch == FETCH_FD || fetch == FETCH_DIRFD)
			call->file_ids[slot] = fd_id(s, table, fd, false);
	}
	return 0;
}

INLINE void add_entry_item(struct scratch *s, struct current_call *call, __u32 slot,
			   struct task_struct *other)
{
	__u8 fetch = call->plan.args[slot];

	if (fetch == FETCH_FD || fetch == FETCH_DIRFD)
		add_file(s, slot, call->file_ids[slot]);
	else if (fetch && !(other ? add_input(s, call, slot, other) : add_own_input(s, call, slot)))
		call->unread_args |= 1 << slot;
}

GLOBAL int add_entry_items(struct scratch *s, struct current_call *call)
{
	if (!s || !call)
		return 0;
	for (int slot = 0; slot < PLAN_ARGS; slot++)
		add_entry_item(s, call, slot, NULL);
	return 0;
}

INLINE void add_fd_pair(struct scratch *s, const struct file_table *table, __u8 slot, __u64 from)
{
	struct fd_pair_item *pair = (void *)(next_item(s) + 1);

	if (bpf_probe_read_user(pair->fds, sizeof(pair->fds), (void *)from))
		return;
	pair->file_ids[0] = fd_id(s, table, pair->fds[0], false);
	pair->file_ids[1] = fd_id(s, table, pair->fds[1], false);
	close_item(s, slot, FETCH_FD_PAIR_OUT, sizeof(*pair), false);
}

GLOBAL int add_output(struct scratch *s, const struct current_call *call,
		      const struct file_table *table, __u64 slot)
{
	if (!s || !call || !table || slot >= PLAN_ARGS || !call->args[slot])
		return 0;

	__u32 bytes;

	if (call->plan.args[slot] == FETCH_FD_PAIR_OUT)
		add_fd_pair(s, table, slot, call->args[slot]);
	else if (slot + 1 < PLAN_ARGS &&
		 !bpf_probe_read_user(&bytes, sizeof(bytes), (void *)call->args[slot + 1]))
		add_bytes(s, slot, FETCH_SOCKADDR, call->args[slot], bytes, NULL);
	return 0;
}

GLOBAL int add_exit_items(struct scratch *s, const struct current_call *call, __s64 ret)
{
	if (!s || !call)
		return 0;

	struct file_table table;

	open_file_table(s, bpf_get_current_task_btf(), &table);
	for (int slot = 0; slot < PLAN_ARGS; slot++) {
		if (call->unread_args >> slot & 1)
			add_own_input(s, call, slot);
		else if (ret >= 0 && call->plan.args[slot] >= FETCH_SOCKADDR_OUT)
			add_output(s, call, &table, slot);
	}
	if (ret >= 0 && call->plan.flags & PLAN_RETURNS_FD)
		add_file(s, ITEM_RESULT, fd_id(s, &table, ret, true));
	return 0;
}

/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * The programs on io_uring's tracepoints. Their names and arguments differ between kernels, and a
 * kernel may have none, so these are raw programs, which record/operation_hooks.c tries to attach.
 */
#pragma once

#include "bpf/operations.h"
#include "vmlinux/io_uring.h"

#define MAX_IO_URINGS 4096

/* A set of the rings to which the scope has submitted: a completion can run in any task. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_IO_URINGS);
	__type(key, __u64);
	__type(value, __u8);
} io_urings SEC(".maps");

INLINE bool follows_ring(__u64 ring)
{
	return bpf_map_lookup_elem(&io_urings, &ring) && is_recording();
}

/* The address of a registered file, or 0. */
INLINE __u64 fixed_file(struct io_ring_ctx *ring, __u32 slot)
{
	struct io_rsrc_node *node = NULL;
	__u64 file = 0;

	if (bpf_core_field_exists(ring->nr_user_files)) {
		if (slot < BPF_CORE_READ(ring, nr_user_files))
			read_kernel(&file, sizeof(file),
				    (void *)BPF_CORE_READ(ring, file_table.files) + 8ULL * slot);
	} else if (bpf_core_field_exists(ring->file_table.data.nodes) &&
		   slot < BPF_CORE_READ(ring, file_table.data.nr)) {
		read_kernel(&node, sizeof(node), BPF_CORE_READ(ring, file_table.data.nodes) + slot);
		file = node ? BPF_CORE_READ(node, file_ptr) : 0;
	}
	return file & ~(__u64)FIXED_FILE_FLAGS;
}

/* The kernel has copied the path by now. */
INLINE void add_request_path(struct scratch *s, void *request, bool opens)
{
	struct io_open___delayed *later_open = request;
	struct io_statx___delayed *later_statx = request;
	struct io_open *open = request;
	struct io_statx *statx = request;
	__u64 offset;
	void *name, *text;

	if (bpf_core_field_exists(open->filename))
		offset = opens ? bpf_core_field_offset(open->filename)
			       : bpf_core_field_offset(statx->filename);
	else if (bpf_core_field_exists(later_open->filename))
		offset = opens ? bpf_core_field_offset(later_open->filename)
			       : bpf_core_field_offset(later_statx->filename);
	else
		return;
	read_kernel(&name, sizeof(name), request + offset);
	read_kernel(&text, sizeof(text), name);

	long bytes = bpf_probe_read_kernel_str(next_item(s) + 1, TEXT_BYTES, text);

	if (bytes > 0)
		close_item(s, 1, ITEM_STRING, bytes, false);
}

/* It runs in io_uring_enter or, with SQPOLL, in the ring's poller: a thread without user code. */
SEC("raw_tp")
int on_submit(__u64 *args)
{
	struct io_kiocb *request = (void *)args[0];

	if (!bpf_core_type_exists(struct io_kiocb) || !is_recording())
		return 0;

	struct task_struct *task = bpf_get_current_task_btf();
	bool is_poller = task->flags & PF_IO_WORKER;
	struct traced_task *traced =
		is_poller ? find_traced(task->group_leader) : find_traced(task);
	__u64 ring = (__u64)BPF_CORE_READ(request, ctx);
	bool is_followed = follows_ring(ring);
	__u8 unused = 0;

	if (!traced || traced->mode != TASK_TRACED) {
		/* Its memory was that of one of our rings, or its process has left the scope. */
		if (is_followed && (!traced || traced->mode != TASK_MUTED))
			bpf_map_delete_elem(&io_urings, &ring);
		return 0;
	}

	struct scratch *s = scratch_for(SCRATCH_SUBMIT, traced);

	if (!s)
		return 0;
	if (!is_followed)
		bpf_map_update_elem(&io_urings, &ring, &unused, BPF_ANY);

	struct operation_record *record = begin_submission(
		s, INTERFACE_IO_URING, is_poller ? STACK_ID_NONE : submitting_stack(&traced->call));
	__u32 fd = BPF_CORE_READ(request, cqe.fd);
	__u8 flags;

	read_kernel(&flags, sizeof(flags), (void *)request + bpf_core_field_offset(request->flags));
	record->request = (__u64)request;
	record->ring = ring;
	record->user_data = BPF_CORE_READ(request, cqe.user_data);
	record->opcode = BPF_CORE_READ(request, opcode);
	/* Without branches, each of which would double the verifier's work on the rest. */
	record->flags = (flags & REQ_F_FIXED_FILE) * SUBMITTED_FIXED |
			((flags / REQ_F_LINK | flags / REQ_F_HARDLINK) & 1) * SUBMITTED_LINKED |
			(flags / REQ_F_CQE_SKIP & 1) * SUBMITTED_SILENT |
			is_poller * SUBMITTED_BY_POLLER;

	__u8 traits = operation_settings.io_uring_traits[bounded(record->opcode, OPCODES - 1)];

	if (traits & OPERATION_HAS_FD) {
		open_file_table(s, task, &s->table);

		__u64 file = flags & REQ_F_FIXED_FILE ? fixed_file((void *)ring, fd) : 0;

		add_file(s, 0,
			 file			    ? file_id(s, file)
			 : flags & REQ_F_FIXED_FILE ? 0
						    : fd_id(s, &s->table, fd));
	} else if (traits & (OPERATION_OPENS | OPERATION_STATS)) {
		add_request_path(s, request, traits & OPERATION_OPENS);
	}
	send_submission(s);
	return 0;
}

INLINE void send_completion(__u64 ring, __u64 request, struct user_cqe cqe)
{
	struct operation_record record = {
		.request = request,
		.ring = ring,
		.user_data = cqe.user_data,
		.result = cqe.result,
		.step = STEP_COMPLETED,
		.opcode = OPCODE_UNKNOWN,
		.flags = cqe.flags & IORING_CQE_F_MORE ? COMPLETED_WITH_MORE : 0,
	};

	/* A zero-copy send has had its result, and now only gives the buffer back. */
	if (cqe.flags & IORING_CQE_F_NOTIF)
		return;
	if (request && bpf_core_type_exists(struct io_kiocb))
		record.opcode = BPF_CORE_READ((struct io_kiocb *)request, opcode);
	send_step(&record);
}

/* Up to Linux 6.12. It reads its seventh argument so that a later kernel refuses to attach it. */
SEC("raw_tp")
int on_complete_by_value(__u64 *args)
{
	(void)*(volatile __u64 *)&args[6];
	if (follows_ring(args[0]))
		send_completion(args[0], args[1], (struct user_cqe){ args[2], args[3], args[4] });
	return 0;
}

SEC("raw_tp")
int on_complete(__u64 *args)
{
	__u64 ring = args[0], request = args[1], cqe = args[2];
	struct user_cqe copy;

	if (!follows_ring(ring))
		return 0;
	read_kernel(&copy, sizeof(__u64), (void *)cqe);
	read_kernel(&copy.result, sizeof(copy.result), (void *)cqe + 8);
	read_kernel(&copy.flags, sizeof(copy.flags), (void *)cqe + 12);
	send_completion(ring, request, copy);
	return 0;
}

/* The ring of completions was full. This one passes no other tracepoint. */
SEC("raw_tp")
int on_overflow(__u64 *args)
{
	if (follows_ring(args[0]))
		send_completion(args[0], 0, (struct user_cqe){ args[1], args[2], args[3] });
	return 0;
}

SEC("raw_tp")
int on_hand_over(__u64 *args)
{
	struct operation_record record = { .request = args[0], .step = STEP_HANDED_OVER };

	if (bpf_core_type_exists(struct io_kiocb) &&
	    follows_ring((__u64)BPF_CORE_READ((struct io_kiocb *)args[0], ctx)))
		send_step(&record);
	return 0;
}

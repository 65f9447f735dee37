/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Linux aio has no tracepoints. Its operations are read from the arguments of io_submit, at the
 * entry because another thread may collect them before the exit, and from those of io_getevents.
 */
#pragma once

#include "bpf/operations.h"
#include "vmlinux/io_uring.h"

#define MAX_IOCBS 65536 /* in one call: the kernel's default limit for all contexts together */

struct aio_visit {
	struct scratch *s;
	struct traced_task *traced;
	__u64 first;
};

/* The address of a control block can be used again while its operation is still pending. */
INLINE void identify_aio(struct operation_record *record, struct traced_task *traced, __u64 iocb,
			 __u64 data)
{
	record->interface = INTERFACE_AIO;
	record->ring = mix(traced->pid, traced->call.args[0]);
	record->request = mix(mix(record->ring, iocb), data) | 1;
}

/* Returns the block's address, or 0 if it cannot be read. */
INLINE __u64 read_iocb(struct current_call *call, __u64 index, struct user_iocb *iocb)
{
	__u64 address = 0;

	if (call->flags & RECORD_COMPAT)
		bpf_probe_read_user(&address, 4, (void *)(call->args[2] + 4 * index));
	else
		bpf_probe_read_user(&address, 8, (void *)(call->args[2] + 8 * index));
	return bpf_probe_read_user(iocb, sizeof(*iocb), (void *)address) ? 0 : address;
}

static long submit_next_iocb(__u32 index, struct aio_visit *visit)
{
	struct current_call *call = &visit->traced->call;
	struct scratch *s = visit->s;
	struct user_iocb iocb;
	__u64 address = read_iocb(call, index, &iocb);

	if (!address)
		return STOP;

	struct operation_record *record =
		begin_submission(s, INTERFACE_AIO, submitting_stack(call));

	identify_aio(record, visit->traced, address, iocb.data);
	record->opcode = iocb.opcode;
	add_file(s, 0, fd_id(s, &s->table, iocb.fd));
	send_submission(s);
	return GO_ON;
}

static long withdraw_next_iocb(__u32 index, struct aio_visit *visit)
{
	struct operation_record record = { .step = STEP_WITHDRAWN };
	struct user_iocb iocb;
	__u64 address = read_iocb(&visit->traced->call, visit->first + index, &iocb);

	if (!address)
		return STOP;
	identify_aio(&record, visit->traced, address, iocb.data);
	send_step(&record);
	return GO_ON;
}

static long complete_next_event(__u32 index, struct aio_visit *visit)
{
	struct traced_task *traced = visit->traced;
	struct operation_record record = { .step = STEP_COMPLETED, .opcode = OPCODE_UNKNOWN };
	struct user_io_event event;

	if (bpf_probe_read_user(&event, sizeof(event),
				(void *)(traced->call.args[3] + sizeof(event) * index))) {
		count_dropped(DROPPED_OPERATIONS);
		return GO_ON;
	}
	identify_aio(&record, traced, event.iocb, event.data);
	record.result = event.result;
	if (traced->mode == TASK_TRACED) {
		record.header.pid = traced->pid;
		record.header.tid = traced->tid;
	}
	send_step(&record);
	return GO_ON;
}

INLINE bool is_io_submit(struct current_call *call)
{
	return call->number == operation_settings.io_submit[bounded(call->flags, RECORD_COMPAT)];
}

INLINE __u32 iocb_count(__s64 count)
{
	return count < 0 ? 0 : count < MAX_IOCBS ? count : MAX_IOCBS;
}

/* These two are for calls with PLAN_AIO. */

GLOBAL int aio_call_starts(struct scratch *s, struct traced_task *traced)
{
	struct aio_visit visit = { s, traced };

	if (!s || !traced || !is_io_submit(&traced->call))
		return 0;
	open_file_table(s, bpf_get_current_task_btf(), &s->table);
	bpf_loop(iocb_count(traced->call.args[1]), submit_next_iocb, &visit, 0);
	return 0;
}

GLOBAL int aio_call_ends(struct traced_task *traced, __s64 ret)
{
	struct aio_visit visit = { NULL, traced, iocb_count(ret) };

	if (!traced)
		return 0;
	if (is_io_submit(&traced->call))
		bpf_loop(iocb_count(traced->call.args[1] - visit.first), withdraw_next_iocb, &visit,
			 0);
	else
		bpf_loop(iocb_count(ret), complete_next_event, &visit, 0);
	return 0;
}

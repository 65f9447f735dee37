/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What io_uring and aio share: a record for each step of an operation. The recorder pairs them. */
#pragma once

#include "bpf/calls.h"
#include "bpf/operation_abi.h"

const volatile struct operation_settings operation_settings;

/* An operation has the stack of the call that submits it, so it costs no walk. */
INLINE __u64 submitting_stack(struct current_call *call)
{
	return ensure_entry(call) ? STACK_ID_OF_CALL : STACK_ID_NONE;
}

/* The caller fills in the rest, and may add items. */
INLINE struct operation_record *begin_submission(struct scratch *s, __u8 interface, __u64 stack_id)
{
	struct operation_record *record = (void *)s->record;

	*record = (struct operation_record){ .stack_id = stack_id, .interface = interface };
	s->used_bytes = sizeof(*record);
	return record;
}

INLINE void send_submission(struct scratch *s)
{
	set_header((void *)s->record, s, RECORD_OPERATION, bpf_ktime_get_ns());
	if (!send_record(s, s->used_bytes, false))
		count_dropped(DROPPED_OPERATIONS);
}

INLINE void send_step(struct operation_record *record)
{
	record->header.type = RECORD_OPERATION;
	record->header.cpu = bpf_get_smp_processor_id();
	record->header.time_ns = bpf_ktime_get_ns();
	if (!ring_write(&record->header, sizeof(*record), false) && record->step == STEP_COMPLETED)
		count_dropped(DROPPED_OPERATIONS);
}

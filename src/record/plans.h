/* Tells the BPF programs what to do for each syscall. */
#pragma once

#include "bpf/abi.h"
#include "record/options.h"

/* The id of the syscall that a record belongs to. */
static inline struct syscall_id record_syscall(const struct record_header *header)
{
	return (struct syscall_id){ header->flags & RECORD_COMPAT ? abi_compat(ABI_NATIVE)
								  : ABI_NATIVE,
				    header->number };
}

void plans_fill(struct settings *settings, const struct record_options *options);

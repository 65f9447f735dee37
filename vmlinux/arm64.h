/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#pragma once

#include "vmlinux/base.h"

#define TIF_32BIT 22

struct pt_regs {
	__u64 regs[31];
	__u64 sp, pc, pstate, orig_x0;
	__s32 syscallno;
} KERNEL_TYPE;

struct thread_info {
	unsigned long flags;
	struct {
		__u32 count;
	} KERNEL_TYPE preempt;
} KERNEL_TYPE;

struct thread_struct {
	struct {
		unsigned long tp_value;
	} KERNEL_TYPE uw;
} KERNEL_TYPE;

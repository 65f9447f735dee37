/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
#pragma once

#include "vmlinux/base.h"

#define TS_COMPAT 0x2
#define USER32_CS 0x23

struct pt_regs {
	unsigned long r14, bp, bx, r10, r9, r8, ax, cx, dx, si, di, orig_ax, ip, sp;
	__u16 cs;
} KERNEL_TYPE;

/* Before Linux 6.9. */
struct pt_regs___wide_cs {
	unsigned long cs;
} KERNEL_TYPE;

struct thread_info {
	__u32 status;
} KERNEL_TYPE;

struct thread_struct {
	unsigned long fsbase;
} KERNEL_TYPE;

/* Linux 6.2 to 6.14. */
struct pcpu_hot {
	int preempt_count;
} KERNEL_TYPE;

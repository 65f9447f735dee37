/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* All that the programs know of the processor: registers and calling conventions. */
#pragma once

#include "bpf/state.h"

#if defined(__TARGET_ARCH_x86)

#define HAS_LINK_REGISTER 0
#define WALKS_32_BIT 1
#define FUTEX_SYSCALL 202
#define READ_SYSCALL 0
#define PT_REGS_BYTES (21 * 8)
/* From the stack pointer at a signal trampoline: */
#define SIGNAL_PC 168
#define SIGNAL_SP 160
#define SIGNAL_FP 120
#define SIGNAL_LINK 0
#define SIGNAL_STACK 16 /* the address of the alternate stack */
#define G_IN_TLS (-8)	/* where a Go program keeps its g, from the thread pointer */

#define regs_pc(regs) ((regs)->ip)
#define regs_fp(regs) ((regs)->bp)
#define regs_link(regs) 0
#define regs_g(regs) ((regs)->r14)
#define regs_syscall(regs) ((__s32)(regs)->orig_ax)
#define thread_pointer(task) ((task)->thread.fsbase)
#define strip_signature(address) (address)

/* The timer's context starts with a struct pt_regs, in which cs is word 17. */
INLINE bool interrupted_user_code(const void *context)
{
	return ((const __u64 *)context)[17] & 3;
}

/* Asked at each call: a 64-bit program can use `int 0x80`. */
INLINE bool in_compat_call(struct task_struct *task)
{
	return task->thread_info.status & TS_COMPAT;
}

INLINE bool runs_32_bit_code(struct task_struct *task, struct pt_regs *regs)
{
	if (bpf_core_field_size(regs->cs) == sizeof(__u16))
		return regs->cs == USER32_CS;
	return (__u16)((struct pt_regs___wide_cs *)regs)->cs == USER32_CS;
}

/* For a sleeping task. The kernel presets the result, and the call then replaces it. */
INLINE bool sleeps_in_call(struct pt_regs *regs)
{
	return regs_syscall(regs) >= 0 && (long)regs->ax == -ENOSYS;
}

INLINE void read_args(struct pt_regs *regs, bool is_compat, __u64 *args)
{
	args[2] = regs->dx;
	if (is_compat) {
		args[0] = (__u32)regs->bx;
		args[1] = (__u32)regs->cx;
		args[2] = (__u32)args[2];
		args[3] = (__u32)regs->si;
		args[4] = (__u32)regs->di;
		args[5] = (__u32)regs->bp;
		/* Keeps the compiler from merging the loads, which the verifier cannot follow. */
		asm volatile("" ::: "memory");
	} else {
		args[0] = regs->di;
		args[1] = regs->si;
		args[3] = regs->r10;
		args[4] = regs->r8;
		args[5] = regs->r9;
	}
}

#elif defined(__TARGET_ARCH_arm64)

#define HAS_LINK_REGISTER 1
#define WALKS_32_BIT 0
#define FUTEX_SYSCALL 98
#define READ_SYSCALL 63
#define PT_REGS_BYTES (34 * 8)
#define SIGNAL_REGISTER(n) (312 + 8 * (n))
#define SIGNAL_PC SIGNAL_REGISTER(32)
#define SIGNAL_SP SIGNAL_REGISTER(31)
#define SIGNAL_FP SIGNAL_REGISTER(29)
#define SIGNAL_LINK SIGNAL_REGISTER(30)
#define SIGNAL_STACK 144
#define G_IN_TLS 16

#define regs_pc(r) ((r)->pc)
#define regs_fp(r) ((r)->regs[29])
#define regs_link(r) ((r)->regs[30])
#define regs_g(r) ((r)->regs[28])
#define regs_syscall(r) ((r)->syscallno)
#define thread_pointer(task) ((task)->thread.uw.tp_value)
#define strip_signature(address) ((address) & ((1ULL << 48) - 1))

/* The timer's context starts with a struct user_pt_regs, in which pc is word 32. */
INLINE bool interrupted_user_code(const void *context)
{
	return ((const __s64 *)context)[32] >= 0;
}

INLINE bool in_compat_call(struct task_struct *task)
{
	return task->thread_info.flags >> TIF_32BIT & 1;
}

INLINE bool runs_32_bit_code(struct task_struct *task, struct pt_regs *regs)
{
	return in_compat_call(task);
}

INLINE bool sleeps_in_call(struct pt_regs *regs)
{
	return regs_syscall(regs) >= 0;
}

INLINE void read_args(struct pt_regs *regs, bool is_compat, __u64 *args)
{
	args[0] = regs->orig_x0;
	args[1] = regs->regs[1];
	args[2] = regs->regs[2];
	args[3] = regs->regs[3];
	args[4] = regs->regs[4];
	args[5] = regs->regs[5];
}

#endif

/* Reads the current task's memory, or another's from a program that may sleep. */
INLINE long read_user(void *to, __u64 size, __u64 from, struct task_struct *other)
{
	if (other)
		return bpf_copy_from_user_task(to, size, (void *)from, other, 0);
	return bpf_probe_read_user(to, size, (void *)from);
}

INLINE struct pt_regs *user_regs(struct task_struct *task)
{
	return (struct pt_regs *)bpf_task_pt_regs(task);
}

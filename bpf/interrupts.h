/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * Tells whether the current task is doing what a CPU does, or was only interrupted, and by what.
 * The preempt count says whether an interrupt is being served, and four small programs say which.
 */
#pragma once

#include "bpf/state.h"

#define SERVING_SOFTIRQ 0x100
#define TIMER_SOFTIRQ 1
#define NET_TX_SOFTIRQ 2
#define NET_RX_SOFTIRQ 3
#define BLOCK_SOFTIRQ 4
#define IRQ_POLL_SOFTIRQ 5
#define HRTIMER_SOFTIRQ 8
#define SENT_BY_DEVICE (-1)

struct cpu_state {
	__u64 preempt_count_address;
	/* The task whose packets wait for NET_RX, by its id; 0 for none; or SENT_BY_DEVICE. */
	__s32 next_sender;
	__s32 sender; /* the same for the softirq that is being served */
	__u32 softirq;
	__u32 is_in_hrtimer;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct cpu_state);
} cpu_states SEC(".maps");

INLINE struct cpu_state *this_cpu(void)
{
	__u32 zero = 0;

	return bpf_map_lookup_elem(&cpu_states, &zero);
}

#if defined(__TARGET_ARCH_x86)
/*
 * The count is a per-CPU variable, which a program can name only if the kernel lists its variables
 * in kallsyms. So it is found by its distance from this CPU's run queue, which is another.
 */
INLINE bool read_preempt_count(struct cpu_state *cpu, struct task_struct *current, __u32 *count)
{
	if (!bpf_core_field_exists(current->se.cfs_rq) || !settings.preempt_count_distance)
		return false;
	if (!cpu->preempt_count_address) {
		struct pcpu_hot *hot = NULL;
		__u64 address = (__u64)BPF_CORE_READ(current, se.cfs_rq, rq);

		if (bpf_core_type_exists(struct pcpu_hot))
			address += bpf_core_field_offset(hot->preempt_count);
		cpu->preempt_count_address = address + settings.preempt_count_distance;
	}
	return !read_kernel(count, sizeof(*count), (void *)cpu->preempt_count_address);
}
#else
INLINE bool read_preempt_count(struct cpu_state *cpu, struct task_struct *current, __u32 *count)
{
	*count = current->thread_info.preempt.count;
	return true;
}
#endif

/* What is running on this CPU. WOKEN_BY_THREAD stands for the current task, whatever it is. */
INLINE enum woken_by running_context(struct cpu_state *cpu, struct task_struct *current)
{
	__u32 count = 0;

	if (!read_preempt_count(cpu, current, &count))
		return WOKEN_BY_UNKNOWN;
	if (count & settings.hardirq_mask)
		return cpu->is_in_hrtimer ? WOKEN_BY_TIMER : WOKEN_BY_DEVICE;
	if (!(count & SERVING_SOFTIRQ))
		return WOKEN_BY_THREAD;
	switch (cpu->softirq) {
	case TIMER_SOFTIRQ:
	case HRTIMER_SOFTIRQ:
		return WOKEN_BY_TIMER;
	case NET_RX_SOFTIRQ:
		/* A packet for this host is delivered inside the call that sends it. */
		if (cpu->sender == current->pid && !(current->flags & PF_KTHREAD))
			return WOKEN_BY_THREAD;
		return WOKEN_BY_NETWORK;
	case NET_TX_SOFTIRQ:
		return WOKEN_BY_NETWORK;
	case BLOCK_SOFTIRQ:
	case IRQ_POLL_SOFTIRQ:
		return WOKEN_BY_DISK;
	default:
		return WOKEN_BY_DEVICE;
	}
}

SEC("tp_btf/softirq_raise")
int on_softirq_raise(__u64 *args)
{
	struct cpu_state *cpu = (__u32)args[0] == NET_RX_SOFTIRQ ? this_cpu() : NULL;

	if (!cpu)
		return 0;

	struct task_struct *current = bpf_get_current_task_btf();
	__s32 sender =
		running_context(cpu, current) == WOKEN_BY_THREAD ? current->pid : SENT_BY_DEVICE;

	/* Where the packets of two senders wait together, neither is blamed. */
	cpu->next_sender =
		!cpu->next_sender || cpu->next_sender == sender ? sender : SENT_BY_DEVICE;
	return 0;
}

SEC("tp_btf/softirq_entry")
int on_softirq(__u64 *args)
{
	struct cpu_state *cpu = this_cpu();

	if (!cpu)
		return 0;
	cpu->softirq = args[0];
	if (cpu->softirq == NET_RX_SOFTIRQ) {
		cpu->sender = cpu->next_sender;
		cpu->next_sender = 0;
	}
	return 0;
}

INLINE int note_hrtimer(bool is_running)
{
	struct cpu_state *cpu = this_cpu();

	if (cpu)
		cpu->is_in_hrtimer = is_running;
	return 0;
}

SEC("tp_btf/hrtimer_expire_entry")
int on_hrtimer(__u64 *args)
{
	return note_hrtimer(true);
}

SEC("tp_btf/hrtimer_expire_exit")
int on_hrtimer_end(__u64 *args)
{
	return note_hrtimer(false);
}

/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Tasks, their memory and their cgroups: only the fields that we read. */
#pragma once

#if defined(__TARGET_ARCH_x86)
#include "vmlinux/x86_64.h"
#elif defined(__TARGET_ARCH_arm64)
#include "vmlinux/arm64.h"
#endif
#include "vmlinux/files.h"

#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define PF_EXITING 0x4
#define PF_IO_WORKER 0x10
#define PF_USER_WORKER 0x4000
#define PF_KTHREAD 0x200000
#define SIGNAL_GROUP_EXIT 0x4
#define VM_EXEC 0x4
#define PROT_EXEC 0x4

struct list_head {
	struct list_head *next;
} KERNEL_TYPE;

struct ns_common {
	unsigned int inum;
} KERNEL_TYPE;

struct pid_namespace {
	struct ns_common ns;
} KERNEL_TYPE;

struct mnt_namespace {
	struct ns_common ns;
} KERNEL_TYPE;

struct nsproxy {
	struct mnt_namespace *mnt_ns;
} KERNEL_TYPE;

struct upid {
	int nr;
	struct pid_namespace *ns;
} KERNEL_TYPE;

struct pid {
	unsigned int level;
	struct upid numbers[1];
} KERNEL_TYPE;

typedef struct {
	void *vdso;
} KERNEL_TYPE mm_context_t;

struct mm_struct {
	struct file *exe_file;
	unsigned long start_code, end_code, start_stack, arg_start, arg_end;
	mm_context_t context;
} KERNEL_TYPE;

struct vm_area_struct {
	unsigned long vm_start, vm_end, vm_flags, vm_pgoff;
	struct file *vm_file;
} KERNEL_TYPE;

struct kernfs_node {
	__u64 id;
} KERNEL_TYPE;

struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
} KERNEL_TYPE;

struct cgroup_root {
	int hierarchy_id;
} KERNEL_TYPE;

struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
	struct cgroup_root *root;
} KERNEL_TYPE;

struct css_set {
	struct cgroup_subsys_state *subsys[1];
	struct cgroup *dfl_cgrp;
	struct list_head cgrp_links;
} KERNEL_TYPE;

struct cgrp_cset_link {
	struct cgroup *cgrp;
	struct list_head cgrp_link;
} KERNEL_TYPE;

enum cgroup_subsys_id {
	memory_cgrp_id
};

struct page_counter {
	struct {
		__u64 counter;
	} KERNEL_TYPE usage;
	unsigned long max;
	struct page_counter *parent;
} KERNEL_TYPE;

struct mem_cgroup {
	struct page_counter memory;
} KERNEL_TYPE;

struct signal_struct {
	atomic_t live;
	int group_exit_code;
	struct mm_struct *oom_mm;
	unsigned int flags;
} KERNEL_TYPE;

struct cfs_rq {
	struct rq *rq;
	__u64 throttled_clock_self_time; /* from Linux 6.5 */
	__u64 throttled_clock_pelt_time;
} KERNEL_TYPE;

struct sched_entity {
	struct cfs_rq *cfs_rq;
} KERNEL_TYPE;

struct hlist_node {
	struct hlist_node *next;
} KERNEL_TYPE;

struct hlist_head {
	struct hlist_node *first;
} KERNEL_TYPE;

struct bpf_local_storage {
	struct hlist_head list;
} KERNEL_TYPE;

struct bpf_local_storage_data {
	struct bpf_local_storage_map *smap;
} KERNEL_TYPE;

struct bpf_local_storage_elem {
	struct hlist_node snode;
	struct bpf_local_storage_data sdata;
} KERNEL_TYPE;

/* The members of a union. */
struct restart_block {
	struct {
		__u32 *uaddr;
		__u32 val;
	} KERNEL_TYPE futex;
	struct {
		int clockid;
	} KERNEL_TYPE nanosleep;
	struct {
		struct pollfd *ufds;
		int nfds, has_timeout;
	} KERNEL_TYPE poll;
} KERNEL_TYPE;

typedef struct {
	unsigned int val;
} KERNEL_TYPE kuid_t;

struct cred {
	kuid_t fsuid;
} KERNEL_TYPE;

struct task_struct {
	const struct cred *cred;
	struct thread_info thread_info;
	unsigned int __state, flags;
	struct mm_struct *mm;
	struct sched_entity se;
	unsigned int in_execve : 1;
	unsigned int in_iowait : 1;
	int exit_code, pid, tgid;
	struct task_struct *group_leader, *real_parent;
	struct pid *thread_pid;
	unsigned long sas_ss_sp, sas_ss_size;
	unsigned long nvcsw;
	__u64 start_time, self_exec_id;
	char comm[16];
	struct restart_block restart_block;
	struct fs_struct *fs;
	struct files_struct *files;
	struct nsproxy *nsproxy;
	struct signal_struct *signal;
	struct css_set *cgroups;
	struct bpf_local_storage *bpf_storage;
	struct thread_struct thread;
} KERNEL_TYPE;

struct linux_binprm {
	const char *filename;
	struct file *file;
} KERNEL_TYPE;

struct bpf_iter_meta {
	struct seq_file *seq;
} KERNEL_TYPE;

struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
} KERNEL_TYPE;

struct bpf_perf_event_data;

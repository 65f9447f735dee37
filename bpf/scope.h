/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Which tasks are traced, and under which ids. */
#pragma once

#include "bpf/state.h"

#define MAX_PID_LEVELS 33
#define MAX_CGROUP_DEPTH 64
#define MAX_HIERARCHIES 32
#define GENERATION_SLOTS 4096

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_TARGETS);
	__type(key, __u64);
	__type(value, __u32);
} targets SEC(".maps");

/* New cgroups that turned out not to be the awaited one. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_TARGETS);
	__type(key, __u64);
	__type(value, __u32);
} rejected_cgroups SEC(".maps");

/* Cgroups judged lately: the id and the epoch, then a bit for the verdict. */
static __u64 verdicts[VERDICT_SLOTS];

/* Raised when new code is mapped. Address spaces that share a slot only relearn more often. */
static __u32 code_generations[GENERATION_SLOTS];

/* The number of a `struct pid` in the recorder's namespace, or 0 if it has none there. */
GLOBAL __u32 visible_id(__u64 pid_address)
{
	struct pid *pid = (struct pid *)pid_address;
	__u32 levels = BPF_CORE_READ(pid, level);
	void *numbers = (void *)pid + bpf_core_field_offset(pid->numbers);

	for (__u32 level = 0; level < MAX_PID_LEVELS && level <= opaque(levels); level++) {
		struct upid *upid = numbers + level * bpf_core_type_size(struct upid);

		if (BPF_CORE_READ(upid, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(upid, nr);
	}
	return 0;
}

/* The id by which a task knows itself, in its own pid namespace. */
INLINE __u32 innermost_id(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct upid *upid = (void *)pid + bpf_core_field_offset(pid->numbers) +
			    (__u64)BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid);

	return BPF_CORE_READ(upid, nr);
}

/* The recorder's children that read files for it. src/binary/worker.c gives them this name. */
INLINE bool is_recorders_worker(struct task_struct *task)
{
	__u64 name[2] = {};

	if (settings.target != TARGET_CGROUP && settings.target != TARGET_ALL)
		return false;
	bpf_core_read(name, sizeof(name), &task->comm);
	return name[0] == 0x72616f626c6c6163 && name[1] == 0x6b726f772d64 && /* callboard-work */
	       visible_id((__u64)BPF_CORE_READ(task, real_parent, group_leader, thread_pid)) ==
		       settings.own_pid;
}

/* Sets the ids and the address space. False for a task that must not or cannot be traced. */
INLINE bool identify(struct task_struct *task, struct traced_task *traced)
{
	__u64 mm = (__u64)BPF_CORE_READ(task, mm);

	if (!mm || task->flags & (PF_KTHREAD | PF_EXITING | PF_IO_WORKER | PF_USER_WORKER))
		return false;
	traced->pid = visible_id((__u64)BPF_CORE_READ(task, group_leader, thread_pid));
	traced->tid = visible_id((__u64)BPF_CORE_READ(task, thread_pid));
	traced->go_g0 = 0;
	traced->generation_slot = mix(mm, 0) % GENERATION_SLOTS;
	traced->space_seed =
		mix(mix(mix(mm, task->tgid), task->self_exec_id), task->group_leader->start_time);
	return traced->pid && traced->pid != settings.own_pid && !is_recorders_worker(task);
}

/* Names the task's address space as it is now. All that is cached by address depends on it. */
INLINE __u64 space_id(const struct traced_task *traced)
{
	if (settings.lacks_call_hooks)
		return mix(traced->space_seed, shared.code_epoch);
	return mix(traced->space_seed,
		   code_generations[traced->generation_slot % GENERATION_SLOTS]);
}

/* The address of a css_set's cgroup in the recorder's v1 hierarchy, or 0. */
GLOBAL __u64 v1_cgroup(__u64 set_address)
{
	struct css_set *set = (struct css_set *)set_address;

	if (settings.cgroup_controller >= 0) {
		struct cgroup_subsys_state *state = NULL;

		read_kernel(&state, sizeof(state),
			    (void *)set + bpf_core_field_offset(set->subsys) +
				    8 * settings.cgroup_controller);
		if (BPF_CORE_READ(state, cgroup, root, hierarchy_id) ==
		    (int)settings.cgroup_hierarchy)
			return (__u64)BPF_CORE_READ(state, cgroup);
	}

	struct list_head *head = (void *)set + bpf_core_field_offset(set->cgrp_links);
	struct list_head *node = BPF_CORE_READ(head, next);

	for (int i = 0; i < MAX_HIERARCHIES && node != head;
	     i++, node = BPF_CORE_READ(node, next)) {
		struct cgrp_cset_link *link = NULL;

		link = (void *)node - bpf_core_field_offset(link->cgrp_link);
		if (BPF_CORE_READ(link, cgrp, root, hierarchy_id) == (int)settings.cgroup_hierarchy)
			return (__u64)BPF_CORE_READ(link, cgrp);
	}
	return 0;
}

INLINE struct cgroup *cgroup_of(struct task_struct *task)
{
	if (settings.cgroup_hierarchy)
		return (struct cgroup *)v1_cgroup((__u64)BPF_CORE_READ(task, cgroups));
	return BPF_CORE_READ(task, cgroups, dfl_cgrp);
}

INLINE __u64 cgroup_id_of(struct task_struct *task)
{
	if (!settings.cgroup_hierarchy)
		return task->cgroups->dfl_cgrp->kn->id;

	struct cgroup *cgroup = cgroup_of(task);

	return BPF_CORE_READ(cgroup, kn, id);
}

GLOBAL int judge_cgroup(__u64 cgroup_address)
{
	struct cgroup *cgroup = (struct cgroup *)cgroup_address;
	__u64 wanted = shared.cgroup_id;
	__u64 id = BPF_CORE_READ(cgroup, kn, id);

	if (!wanted)
		return id > settings.newest_cgroup_id &&
		       !bpf_map_lookup_elem(&rejected_cgroups, &id);
	for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
		if (BPF_CORE_READ(cgroup, kn, id) == wanted)
			return true;
		cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
	}
	return false;
}

/* Whether tasks enter and leave the scope by themselves, so that each call must ask. */
INLINE bool scope_is_open(void)
{
	return settings.target == TARGET_CGROUP || settings.target == TARGET_ALL;
}

/* For a task that is being announced. */
INLINE __u64 candidate_id_of(struct task_struct *task)
{
	return settings.newest_cgroup_id && !shared.cgroup_id ? cgroup_id_of(task) : 0;
}

/* The recorder judges a task by its cgroup, so a move from one candidate to another is news. */
INLINE bool has_left_candidate(struct task_struct *task, const struct traced_task *traced)
{
	return settings.newest_cgroup_id && traced->candidate_id &&
	       traced->candidate_id != cgroup_id_of(task);
}

/* True for every task unless the scope is a cgroup. */
INLINE bool in_scope_cgroup(struct task_struct *task)
{
	if (settings.target != TARGET_CGROUP)
		return true;

	__u64 id = cgroup_id_of(task);
	__u64 key = id ^ shared.verdict_epoch << 48;
	__u64 *slot = &verdicts[id % VERDICT_SLOTS];
	__u64 verdict = *slot;

	if (verdict >> 1 != key) {
		verdict = key << 1 | !!judge_cgroup((__u64)cgroup_of(task));
		*slot = verdict;
	}
	return verdict & 1;
}

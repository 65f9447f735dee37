/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The maps, and the scratch area that a program works in. */
#pragma once

#include "bpf/kernel_read.h"

#include "bpf/compiler.h"
#include "bpf/runtime_abi.h"

#define EINTR 4
#define EAGAIN 11
#define EEXIST 17
#define ENOSYS 38
#define ERESTART_RESTARTBLOCK 516

const volatile struct settings settings;
struct shared shared __attribute__((aligned(64)));

#define CHUNK_BYTES 1024
#define PAGE_BYTES 4096 /* the smallest there is */
#define WINDOW_BYTES 16384
#define SHAPE_SLOTS 121
#define RANGES 16
#define SPACES 16
#define G_WORDS 26
#define MAX_LISTED_FILES 32 /* that are named in one poll, select or message */

/* Where on the stack a walk from one (pc, sp) found the values that it depended on. */
struct shape {
	__u64 key;
	__u16 extent_bytes;
	__u8 count;
	__u8 uses_fp;		    /* the leaf's own frame pointer */
	__u8 is_go;		    /* the walk found Go's runtime on the thread */
	__u16 offsets[SHAPE_SLOTS]; /* from sp */
};

/* Executable memory. Without a file_key it is JIT code. */
struct range {
	__u64 start;
	__u64 size;
	__u64 file_offset;
	__u64 file_key;
};

struct space {
	__u64 id;
	__u64 added;
	struct range ranges[RANGES];
};

/* Values go to two hashes in turn, so that the processor can work on both at once. */
struct lanes {
	__u64 next, other;
};

struct walk {
	__u64 space_id;
	__u64 leaf_sp;
	__u64 goroutine;
	__u64 g; /* its record, unless `goroutine` is 0 */
	__u64 pc, sp, fp, link;
	__u64 fp_slot; /* where fp was loaded from */
	__u64 window_address;
	struct lanes values;
	__u64 offsets_hash;
	struct range range; /* that of the last frame */
	__u64 missed_file_key, missed_offset;
	struct go_stacks go;
	__u64 goroutine_low, goroutine_high; /* the bounds of its stack */
	__u32 frame_count;
	__u8 result, rule_kind;
	bool is_exact, leaf_is_exact, is_32_bit, fp_is_folded, fits_shape;
	bool has_link; /* `link` holds the return address of the frame at pc */
	bool has_switched;
	struct shape shape;
};

/* On the way from a file to the root. Kernel pointers are plain numbers, to the verifier too. */
struct climb {
	__u64 dentry, mount;
	__u64 root_dentry, root_mount;
	__u64 hash;
	__u64 flags; /* enum file_flags */
};

struct file_table {
	__u64 files; /* the array of open files */
	__u64 count;
};

/* The argument whose memory is being copied. `start` and `list` are offsets of items. */
struct fetching {
	__u32 start, list;
	__u8 slot, stride;
	bool is_compat, has_missed;
	__u32 part_data, part_end; /* in ancillary data */
	__u64 filled_bytes;
	__u64 batch, batch_bytes;
};

struct scratch {
	__u32 index, pid, tid, cpu;
	__u32 unsignalled_bytes, pieces_sent;
	__u64 used_bytes; /* of `record` */
	__u64 untracked;
	__u64 fs; /* the struct fs_struct of the task whose files are being named */
	__u32 listed_count;
	struct climb climb;
	struct file_table table;
	struct fetching fetching;
	__u64 space_seed;
	__u64 go_g0;
	struct walk walk;
	__u64 g[G_WORDS];	       /* the start of one of Go's records: see go.h */
	__u32 park_reads, park_stacks; /* in one look: see parks.h */
	__u64 copies_sent;	       /* for the current miss */
	__u64 uncopied_sp;	       /* where another copy should start, or 0 */
	__u64 long_copies_paid_ns;
	struct space spaces[SPACES];
	struct {
		__s32 fd;
		__u32 slot;
	} listed[MAX_LISTED_FILES];
	/* The stack under a walk, or a file's record while a call's is being built. */
	__u8 window[WINDOW_BYTES];
	__u8 record[MAX_RECORD_BYTES];
	struct runtime_walk runtime;
	__u64 shadow[COPY_PIECES][PIECE_BYTES / 8];
	bool is_shadowed[COPY_PIECES]
		__attribute__((aligned(8))); /* the recorder has the same piece */
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct scratch));
} scratches SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_TASK_STORAGE);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__type(key, int);
	__type(value, struct traced_task);
} traced_tasks SEC(".maps");

enum call_state {
	CALL_NONE,
	CALL_SENT,     /* its entry is in a ring */
	CALL_DEFERRED, /* its entry may still wait for its exit: see deferral.h */
	CALL_HELD,     /* whether to send it is decided at its exit */
	CALL_DROPPED,
};

/* What an exit without an entry means. */
enum first_exit {
	EXIT_OF_REFUSED_CALL,
	EXIT_OF_PARENTS_CLONE,
	EXIT_OF_EARLIER_CALL
};

/* Lookups that failed although the task is traced. Each is a hook that did not do its work. */
__u64 refused_lookups;

#define MAX_STORAGE_MAPS 8

/* The task may have storage only for another program's map, such as a second callboard's. */
GLOBAL int count_refused_lookup(__u64 storage_address)
{
	struct hlist_node *node =
		BPF_CORE_READ((struct bpf_local_storage *)storage_address, list.first);

	for (int i = 0; i < MAX_STORAGE_MAPS && node; i++, node = BPF_CORE_READ(node, next)) {
		struct bpf_local_storage_elem *element = NULL;

		element = (void *)node - bpf_core_field_offset(element->snode);
		if (BPF_CORE_READ(element, sdata.smap) == (void *)&traced_tasks)
			__sync_fetch_and_add(&refused_lookups, 1);
	}
	return 0;
}

/*
 * Tasks outside the scope have no storage, and pay only for this test. Linux 6.1 refuses a lookup
 * while another is in progress on the same CPU, as when our timer interrupts one.
 */
INLINE struct traced_task *find_traced(struct task_struct *task)
{
	if (!task->bpf_storage)
		return NULL;

	struct traced_task *traced = bpf_task_storage_get(&traced_tasks, task, 0, 0);

	if (!traced && !is_linux_6_3())
		count_refused_lookup((__u64)BPF_CORE_READ(task, bpf_storage));
	return traced;
}

INLINE bool is_recording(void)
{
	return shared.phase == PHASE_RECORDING;
}

INLINE void count_dropped(enum dropped kind)
{
	__sync_fetch_and_add(&shared.dropped[kind], 1);
}

INLINE void count_work(enum work_kind kind)
{
	if (settings.counts_work)
		__sync_fetch_and_add(&shared.work[kind], 1);
}

INLINE struct scratch *scratch_at(__u32 index, __u32 cpu, const struct traced_task *traced)
{
	struct scratch *s = bpf_map_lookup_elem(&scratches, &index);

	if (s) {
		s->index = index;
		s->pid = traced->pid;
		s->tid = traced->tid;
		s->cpu = cpu;
		s->space_seed = traced->space_seed;
		s->go_g0 = traced->go_g0;
	}
	return s;
}

INLINE struct scratch *scratch_for(enum scratch_user user, const struct traced_task *traced)
{
	__u32 cpu = bpf_get_smp_processor_id();

	/* A CPU that came online after the start has no scratch areas. */
	if (cpu >= settings.cpu_count) {
		count_dropped(user == SCRATCH_ENTER    ? DROPPED_CALLS
			      : user == SCRATCH_EXIT   ? DROPPED_EXITS
			      : user == SCRATCH_SUBMIT ? DROPPED_OPERATIONS
			      : user == SCRATCH_SWITCH ? DROPPED_SWITCHES
						       : DROPPED_TASK_EVENTS);
		return NULL;
	}
	return scratch_at(cpu * SCRATCHES_PER_CPU + user, cpu, traced);
}

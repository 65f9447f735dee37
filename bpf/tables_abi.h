/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The memory that the BPF programs and the recorder share: settings, tasks' states and tables. */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

#include "src/syscalls/fetch.h"
#include "src/syscalls/signal_info.h"

#define ASSERT_SIZE(name, bytes) _Static_assert(sizeof(struct name) == (bytes), #name)

#define PLAN_ARGS 6
#define PLAN_NUMBERS 512
#define WALK_MAX_FRAMES 512
#define KERNEL_MAX_FRAMES 127
#define STACK_COPY_BYTES (64 * 1024)
#define MAX_RECORD_BYTES (STACK_COPY_BYTES + 16 * 1024)
#define MAX_RINGS 64
#define TEXT_BYTES 4096 /* of a path, or of exec's arguments together */
#define MAX_TARGETS 4096

static inline __attribute__((always_inline)) __u64 mix(__u64 hash, __u64 value)
{
	return __builtin_bswap64((hash ^ value) * 0x9e3779b97f4a7c15ULL);
}

/* ---- Settings, fixed at load ---- */

enum target_kind {
	TARGET_ARMED,
	TARGET_LISTED,
	TARGET_DESCENDANTS, /* the listed processes, and all beneath them */
	TARGET_CGROUP,
	TARGET_ALL
};
enum walk_mode {
	WALK_WITH_RULES,
	WALK_COPY_ALL,
	WALK_NEVER
};

enum plan_flags {
	PLAN_DROPPED = 1 << 0,
	PLAN_FETCHES_FILES = 1 << 1,
	PLAN_FETCHES_AT_ENTRY = 1 << 2,
	PLAN_FETCHES_AT_EXIT = 1 << 3,
	PLAN_RETURNS_FD = 1 << 4,
	PLAN_EXEC = 1 << 5,
	PLAN_SIGRETURN = 1 << 6,
	PLAN_NO_RETURN = 1 << 7,
	/* Ways in which other code can come to lie at an address: */
	PLAN_CODE_IF_PROT_EXEC = 1 << 8,
	PLAN_MOVES_MEMORY = 1 << 9,
	PLAN_CODE_ALWAYS = 1 << 10,
	PLAN_NEW_ROOT = 1 << 11, /* the task may see other files afterwards */
	PLAN_WRITES_IF_POSITIVE = 1 << 12,
	PLAN_WRAPS = 1 << 13, /* restart_syscall and socketcall stand for another call */
	PLAN_RESUMABLE = 1 << 14,
	PLAN_AIO = 1 << 15,
};

struct plan {
	__u8 args[PLAN_ARGS]; /* rows of struct fetch_table */
	__u16 flags;
};
ASSERT_SIZE(plan, 8);

#define FETCH_ROWS 256
#define FETCH_VARIANTS 256

struct fetch_variant {
	__u32 command;
	__u32 row;
};

/* The methods up to FETCH_ARGV are their own rows. */
struct fetch_table {
	struct fetch rows[FETCH_ROWS];
	struct fetch_variant variants[FETCH_VARIANTS];
};
ASSERT_SIZE(fetch_table, 4096);

enum resumable {
	RESUMES_POLL,
	RESUMES_FUTEX,
	RESUMES_NANOSLEEP,
	RESUMES_CLOCK_NANOSLEEP,
	RESUMABLES
};

#define SOCKET_CALLS 24

/* The numbers of the calls that restart_syscall and socketcall can stand for. */
struct wrapped_calls {
	__s16 resumable[2][RESUMABLES]; /* native, then 32-bit */
	struct {
		__s16 number;
		__u16 arg_count; /* 0 for no call */
	} socket_calls[SOCKET_CALLS];
	__s32 socketcall;
	__u32 needs_both_kept; /* by -e; otherwise either name keeps the call */
};
ASSERT_SIZE(wrapped_calls, 120);

struct settings {
	__u64 slower_than_ns;
	__u64 newest_cgroup_id; /* while shared.cgroup_id is 0, newer cgroups are candidates */
	__u32 target;		/* enum target_kind */
	__u32 walk;		/* enum walk_mode */
	__u32 failed_only;
	__u32 summary;
	__u32 follows_switches;
	__u32 own_pid;
	__u32 pid_namespace; /* the recorder's, by inode number */
	__u32 cgroup_hierarchy;
	__s32 cgroup_controller;
	__u32 page_shift;
	__u32 ring_count;
	__u32 ring_bytes;
	__u32 wake_bytes;   /* what one program writes on one CPU before it wakes the recorder */
	__u32 cpu_count;    /* one more than the highest CPU online at the start */
	__u64 runtimes;	    /* a bit for each enum runtime_kind whose reader is loaded */
	__u32 hardirq_mask; /* in the preempt count */
	__s32 preempt_count_distance; /* from a CPU's run queue; 0 if unknown */
	__u32 lacks_call_hooks;	      /* nothing is attached to the syscalls */
	__u32 counts_work;
	__u64 sample_period_ns;
	__u64 defers_entries;
	/* Native, then 32-bit. The last row is for numbers out of range. */
	struct plan plans[2][PLAN_NUMBERS + 1];
	__u32 fetches_structures; /* also those that only people read */
	__u32 content_bytes;
	__u32 keeps_fatal_stacks; /* even with WALK_NEVER */
	__u32 padding_2;
	struct fetch_table fetches;
	struct wrapped_calls wrapped;
};
ASSERT_SIZE(settings, 112 + 2 * (PLAN_NUMBERS + 1) * 8 + 4232);

/*
 * The kernel never runs one program twice at once on a CPU, even when it is preempted, so each
 * program has a scratch area for each CPU. The task iterator has one more, after them all.
 */
enum scratch_user {
	SCRATCH_ENTER,
	SCRATCH_EXIT,
	SCRATCH_SAMPLE,
	SCRATCH_SWITCH,
	SCRATCH_EXEC,
	SCRATCH_END,
	SCRATCH_SUBMIT,
	SCRATCHES_PER_CPU
};

/* Keys of the `targets` map, whose values are an enum task_mode. */
#define TARGET_PROCESS(pid) ((__u64)(pid))
#define TARGET_THREAD(tid) (1ULL << 32 | (tid))

/* ---- A traced task's state. The recorder creates only a command's. ---- */

enum task_mode {
	TASK_OFF,
	TASK_BARRED, /* never to be traced: the recorder, an invisible task, one that is ending */
	TASK_ARMED,  /* traced from its next exec on */
	TASK_MUTED,  /* not traced, but it shares memory with a thread that is */
	TASK_TRACED,
};

struct current_call {
	__u64 start_ns;
	__u64 args[PLAN_ARGS];
	__u64 file_ids[PLAN_ARGS];
	__s32 number;
	__u8 state;
	__u8 flags;	     /* enum record_flags */
	__u8 unread_args;    /* a bit for each whose memory was not present at entry */
	__u8 is_unconfirmed; /* found while attaching: the task may be in a later call by now */
	struct plan plan;
	__u32 entry; /* enum entry_state, for CALL_DEFERRED */
	__u32 padding;
};

/* The values of the model's enum waker_kind. */
enum woken_by {
	WOKEN_BY_UNKNOWN,
	WOKEN_BY_THREAD,
	WOKEN_BY_OUTSIDER,
	WOKEN_BY_TIMER,
	WOKEN_BY_DISK,
	WOKEN_BY_NETWORK,
	WOKEN_BY_DEVICE,
	WOKEN_BY_KERNEL_THREAD,
};

struct waker_note {
	__u8 kind;	 /* enum woken_by */
	__u8 has_record; /* the thread has sent a struct wake_record */
	__u8 padding[2];
	__u32 tid;
	char name[16]; /* of a kernel thread */
};
ASSERT_SIZE(waker_note, 24);

/* A futex that a thread waits on. The ids are of the thread's own pid namespace. */
struct futex_note {
	__u64 address;
	__u32 owner_id; /* 0 unless it is a lock that records one */
	__u32 own_id;
};
ASSERT_SIZE(futex_note, 16);

/* Picks among one thread's short waits of one kind: see bpf/sampled.h. */
struct wait_sampler {
	__u32 passed_ns; /* of the current period */
	__u32 point_ns;	 /* in it; 0 before the first */
};

/* With --sampled, the wait that a thread is in. */
struct held_wait {
	__u32 state; /* enum held_state */
	__u32 task_state;
	__u64 since_ns;
	__u64 stack_id;
	__u64 blocked_ns; /* once it is woken: what it stands for, or 0 */
	__u64 walked_ns;  /* when a preemption last had its stack taken */
	__u64 owed_ns;	  /* for preemptions that had none */
	struct wait_sampler blocked, woken, preempted;
	struct futex_note futex;
	__u64 entry_bytes; /* 0 outside a call */
	__u64 entry[48];
};
ASSERT_SIZE(held_wait, 480);

struct traced_task {
	__u8 mode; /* enum task_mode */
	__u8 first_exit;
	__u8 is_away;
	__u8 has_ended; /* it is barred, and can still wake those who wait for its end */
	__u32 pid;
	__u32 tid;
	__u32 generation_slot;
	__u64 space_seed;
	__u64 go_g0; /* Go's record of its system stack, or 0 until one is seen */
	__u64 woken_ns;
	struct current_call call;
	__u64 candidate_id; /* its cgroup, if it joined while that was only a candidate */
	struct waker_note waker;
	__u64 run_queue; /* its cgroup's, while it waits for a CPU */
	__u64 throttled_before_ns;
	__u8 runs_our_code; /* a command before its exec, whose stack is the recorder's */
	__u8 padding[3];
	__s32 clone_number; /* of the call that made it */
	struct held_wait held;
};
ASSERT_SIZE(traced_task, 704);

/* ---- Unwind rules: (file, offset) -> how to reach the caller ---- */

enum walk_rule_kind {
	WALK_UNKNOWN,
	WALK_FROM_SP, /* the CFA is sp + cfa_offset */
	WALK_FROM_FP,
	WALK_SIGNAL, /* a 64-bit signal frame lies at sp */
	WALK_END,
	WALK_STOP, /* nothing says how to go on */
	WALK_ASK,  /* the recorder must finish it, from the leaf's registers */
	/* These move sp to another stack, and then act as WALK_FROM_SP. See enum stack_switch. */
	WALK_SWITCH_TO_SLOT,
	WALK_SWITCH_TO_FP,
	WALK_SWITCH_TO_GOROUTINE,
	WALK_SWITCH_TO_SYSTEM,
	WALK_SWITCH_TO_GROWER,
	WALK_SWITCH_NEVER,
};

/* For a switch, the bits of cfa_offset above these hold the offset of its slot. */
#define SWITCH_CFA_BITS 16

union walk_rule {
	__u64 bits;
	struct {
		__u32 kind : 4;
		__u32 cfa_offset : 28;
		__s16 return_offset; /* from the CFA; 0 for the link register */
		__s16 fp_offset;     /* from the CFA; 0 if it was not saved */
	};
};

/* `check` is the key xor the rule, so that half of an update matches no key. */
struct rule_slot {
	__u64 check;
	__u64 rule;
};

/*
 * The key of a file has its top bit set. Anonymous memory in the place of a program's code has this
 * bit instead, and offsets from the start of that code.
 */
#define KEY_OF_COPY (1ULL << 62)

#define RULE_WAYS 4
#define CALLER_RULE_SETS 16384
#define LEAF_RULE_SETS 4096 /* interrupted addresses rarely repeat, and stay apart */

static inline __attribute__((always_inline)) __u64 rule_key(__u64 file_key, __u64 offset)
{
	return mix(mix(file_key, offset), 0);
}

static inline __attribute__((always_inline)) __u64 rule_set(__u64 key, int is_exact)
{
	return is_exact ? CALLER_RULE_SETS + key % LEAF_RULE_SETS : key % CALLER_RULE_SETS;
}

/* ---- Sums. The recorder hands out the slots; counts only grow, and may wrap. ---- */

#define SUM_WAYS 4
#define SUM_SETS 4096
#define SUM_HISTOGRAM 40

struct sum_slot {
	__u64 total_ns;
	__u64 max_ns;
	__u32 errors;
	__u32 padding[3];
	__u32 histogram[SUM_HISTOGRAM];
};
ASSERT_SIZE(sum_slot, 192);

static inline __attribute__((always_inline)) __u64 sum_key(__u64 stack_id, __s32 number,
							   int is_compat)
{
	return mix(stack_id, (__u64)(__u32)number << 1 | !!is_compat) | 1ULL << 63;
}

static inline __attribute__((always_inline)) __u32 sum_bucket(__u64 duration_ns)
{
	__u32 bucket = 0;

	for (__u32 shift = 32; shift; shift /= 2) {
		__u32 step = duration_ns >> shift ? shift : 0;

		duration_ns >>= step;
		bucket += step;
	}
	return bucket < SUM_HISTOGRAM ? bucket : SUM_HISTOGRAM - 1;
}

/* ---- Memory that both sides map ---- */

enum dropped {
	DROPPED_CALLS,
	DROPPED_EXITS,
	DROPPED_SAMPLES,
	DROPPED_SWITCHES,
	DROPPED_TASK_EVENTS,
	DROPPED_THREADS,
	DROPPED_OPERATIONS,
	DROPPED_KINDS
};

/* Counted only for debugging, and for the tests of the fast path. */
enum work_kind {
	WORK_MEMO_HITS,
	WORK_WALKS,
	WORK_RULE_MISSES,
	WORK_STACK_COPIES,
	WORK_KINDS
};

enum phase {
	PHASE_IDLE,
	PHASE_RECORDING,
	PHASE_ENDED, /* the iterator now sends the calls that were being held back */
};

#define SENT_SLOTS 65536
#define VERDICT_SLOTS 1024

struct shared {
	__u64 phase;
	__u64 cgroup_id;
	__u64 verdict_epoch; /* raised to make the kernel judge every cgroup anew */
	__u64 has_runtimes;  /* some traced process has had a language runtime */
	__u64 code_epoch; /* with --sampled, the recorder raises it when code has been replaced */
	__u64 padding_1[3];
	__u64 wants_waking;
	__u64 dropped[DROPPED_KINDS];
	__u64 code_changes; /* execs and mappings of code in the scope */
	__u64 work[WORK_KINDS];
	__u64 padding_2[14 - DROPPED_KINDS - WORK_KINDS];
	struct rule_slot rules[CALLER_RULE_SETS + LEAF_RULE_SETS][RULE_WAYS];
	/* The ids of stacks and files that the recorder knows, at id % SENT_SLOTS. */
	__u64 sent[SENT_SLOTS];
	__u64 sum_keys[SUM_SETS][SUM_WAYS];
};

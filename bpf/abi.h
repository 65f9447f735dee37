/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/*
 * What the BPF programs and the recorder share: the tables, and these ring records. Each record
 * takes its time just before it is written.
 */
#pragma once

#include "bpf/tables_abi.h"

enum record_type {
	RECORD_ENTER,
	RECORD_EXIT,
	RECORD_ENTER_AND_EXIT, /* one after the other; the collector takes them apart */
	RECORD_CALL,
	RECORD_SAMPLE,
	RECORD_SWITCH_OUT,
	RECORD_SWITCH_IN,
	RECORD_STACK,
	RECORD_FILE,
	RECORD_CODE,
	RECORD_FORK,
	RECORD_JOIN,
	RECORD_EXEC,
	RECORD_NEW_ROOT,
	RECORD_END,
	RECORD_WAKE,
	RECORD_FUTEX,
	RECORD_FAULT,
	RECORD_SIGNAL,
	RECORD_OPERATION, /* see operation_abi.h */
	RECORD_MOVE,
	RECORD_PARK,
};

enum record_flags {
	RECORD_COMPAT = 1 << 0, /* `number` is of the 32-bit ABI */
	RECORD_BEFORE_ATTACH = 1 << 1,
	RECORD_SEEN_AT_EXIT = 1 << 2,
	RECORD_IN_CALL = 1 << 3,
	RECORD_PREEMPTED = 1 << 4,
	RECORD_PROCESS_ENDS = 1 << 5,
	RECORD_CUT = 1 << 6,
	RECORD_FAILED = 1 << 7,
	/* A call's own records use two of those bits to say how the program made it: */
	RECORD_RESUMED = RECORD_PROCESS_ENDS,
	RECORD_BY_SOCKETCALL = RECORD_CUT,
};

struct record_header {
	__u64 time_ns;
	__u32 pid;
	__u32 tid;
	__s32 number; /* of the syscall */
	__u16 cpu;
	__u8 type;
	__u8 flags;
};
ASSERT_SIZE(record_header, 24);

/* Stack ids that are not hashes. Hashes have their top bit set. */
enum {
	STACK_ID_NONE,
	STACK_ID_LOST,	  /* the ring had no room for it */
	STACK_ID_GONE,	  /* the call had replaced it by the time that it was kept */
	STACK_ID_OF_CALL, /* that of the thread's last entry */
	/* Good for one use by this thread. A sample or a switch can interrupt a call's program. */
	STACK_ID_ONCE_CALL,
	STACK_ID_ONCE_SAMPLE,
	STACK_ID_ONCE_SWITCH,
};
#define ID_IS_HASH (1ULL << 63)

#define ITEM_RESULT PLAN_ARGS
#define ITEM_AT_EXIT 8 /* added to the slot of memory that the call has written */

/* Any other type is an enum detail_type. */
enum item_type {
	ITEM_FILE, /* an id */
	ITEM_LISTED_FILE,
	ITEM_STRING,
	ITEM_STRINGS,
};

/* Its data follows, padded to 8 bytes. */
struct item {
	__u8 slot; /* an argument's index, or ITEM_RESULT */
	__u8 type;
	__u8 is_cut;
	__u8 padding;
	__u32 bytes;
};
ASSERT_SIZE(item, 8);

struct listed_file_item {
	__u64 id;
	__s32 fd; /* AT_FDCWD for the directory of a relative path */
	__u32 padding;
};
ASSERT_SIZE(listed_file_item, 16);

/* Items follow. */
struct enter_record {
	struct record_header header;
	union {
		__u64 start_ns;
		__u64 exit_offset; /* for RECORD_ENTER_AND_EXIT, which starts at the header's time
				    */
	};
	__u64 stack_id;
	__u64 goroutine;
	__u64 args[PLAN_ARGS];
};
ASSERT_SIZE(enter_record, 96);

/* Items follow. */
struct exit_record {
	struct record_header header;
	__s64 ret;
	__u64 end_ns;
};
ASSERT_SIZE(exit_record, 40);

/* With --summary, a whole call that has no slot among the sums. */
struct call_record {
	struct record_header header;
	__u64 stack_id;
	__u64 duration_ns;
};
ASSERT_SIZE(call_record, 40);

/* A timer sample or a switch out. */
struct sample_record {
	struct record_header header;
	__u64 call_start_ns; /* with --sampled, a wait's start, also outside a call */
	__u64 stack_id;
	__u32 task_state;
	__u32 kernel_count;
	__u64 kernel[];
};
ASSERT_SIZE(sample_record, 48);

struct switch_in_record {
	struct record_header header;
	__u64 woken_ns;	    /* 0 if nothing woke it, and `waker` is then stale */
	__u64 throttled_ns; /* may include time from before the wait */
	struct waker_note waker;
};
ASSERT_SIZE(switch_in_record, 64);

/* From the thread that wakes another. */
struct wake_record {
	struct record_header header;
	__u64 stack_id;
	__u32 woken_tid;
	__u32 padding;
};
ASSERT_SIZE(wake_record, 40);

/* See struct park_event. */
struct park_record {
	struct record_header header;
	__u64 stack_id;
	__u64 goroutine;
};
ASSERT_SIZE(park_record, 40);

/* After the switch out of a thread that waits on a futex. */
struct futex_record {
	struct record_header header;
	struct futex_note futex;
};
ASSERT_SIZE(futex_record, 40);

/* A major fault is over. */
struct fault_record {
	struct record_header header;
	__u64 file_id; /* 0 for memory that was swapped out */
};
ASSERT_SIZE(fault_record, 32);

/* See struct signal_event. */
struct signal_record {
	struct record_header header;
	__u64 stack_id;
	__u64 memory_limit_bytes;
	__u32 other_pid;
	__u32 other_tid;
	__u32 step;
	__u32 padding;
	struct signal_info info;
};
ASSERT_SIZE(signal_record, 104);

enum walk_result {
	WALKED_NOTHING,
	WALKED_WHOLE,
	WALKED_PART,
	WALKED_NO_ROOM, /* a part, because the ring had no room for a copy */
	WALKED_TO_MISS, /* a struct stack_copy follows the frames */
	WALKED_MEMORY,	/* no stack: only one more struct stack_copy for the miss that follows */
};

struct stack_record {
	struct record_header header;
	__u64 id;
	__u32 frame_count;
	__u8 result; /* enum walk_result */
	__u8 leaf_is_exact : 1;
	__u8 is_of_sleeper : 1;
	__u16 runtime_frame_count; /* see runtime_abi.h */
	__u64 frames[];
};
ASSERT_SIZE(stack_record, 40);

#define PT_REGS_WORDS 34

#define PIECE_BYTES 512
#define COPY_PIECES (STACK_COPY_BYTES / PIECE_BYTES)

#define LONG_STACK_COPIES 16 /* beyond the first, of one stack */

/* Where a Go thread's stacks go on. See struct go_position, whose fields these are. */
struct go_stacks {
	__u64 sp, pc, link;
	__u64 system_sp;
	__u64 is_in_scheduler;
};

/*
 * Where the walk stopped. That frame is not among the record's.
 *
 * Until the recorder has answered, a loop misses again and again on nearly the same stack. So each
 * scratch area keeps a shadow of the memory that it last sent, by address modulo STACK_COPY_BYTES,
 * the recorder keeps the same, and only the pieces that differ from it cross the ring.
 */
struct stack_copy {
	__u64 pc;
	__u64 sp;
	__u64 fp;
	__u64 link; /* 0 unless it holds the return address */
	struct go_stacks go;
	__u64 copies_before; /* how many WALKED_MEMORY records have been sent for this miss */
	__u64 file_key;	     /* with file_offset, what the kernel looked the rule up by; or 0 */
	__u64 file_offset;
	__u64 address;			     /* of the first piece; a multiple of PIECE_BYTES */
	__u64 leaf_registers[PT_REGS_WORDS]; /* the start of struct pt_regs */
	__u64 sent_pieces[COPY_PIECES / 64]; /* a bit for each that follows */
	__u32 shadow;			     /* the index of the scratch area */
	__u8 piece_count;
	__u8 is_exact;
	__u8 starts_at_leaf;
	__u8 is_32_bit;
	__u64 pieces[][PIECE_BYTES / 8];
};
ASSERT_SIZE(stack_copy, 400);

struct socket_ends {
	__u8 local[16];
	__u8 peer[16];
	struct socket_facts facts;
	__u32 local_port; /* or a netlink socket's id, or the length of a Unix socket's address */
	__u32 peer_port;
	__u32 interface; /* that it is bound to, or 0 */
	__u32 padding;
};

enum file_flags {
	FILE_DELETED = 1 << 0,
	FILE_CUT = 1 << 1,
	FILE_UNROOTED = 1 << 2, /* it lies in no folder, as a pipe or a memfd */
	FILE_READ_END = 1 << 3, /* of a pipe */
	FILE_WRITE_END = 1 << 4,
};

/* `name` holds a path's components, last first, each with a NUL. For sockets see sockets.h. */
struct file_record {
	struct record_header header;
	__u64 id;
	__u64 inode;
	__u32 magic;
	__u16 name_bytes;
	__u16 flags;
	struct socket_ends socket;
	char name[];
};
ASSERT_SIZE(file_record, 112);

/* An mremap of code. `to` is 0 if the kernel skipped our program for its exit. */
struct move_record {
	struct record_header header;
	__u64 from;
	__u64 former_size;
	__u64 to;
	__u64 size;
};
ASSERT_SIZE(move_record, 56);

/* In the `new_roots` ring: asks the recorder to open a task's root folder at once. */
struct catch_request {
	__u32 tid;
	__u32 wants_program;
};

/*
 * A fork, join, exec, new root or end. A join has RECORD_IN_CALL if the record of an exec that has
 * loaded its program will follow. An exec has its path in `argv`, then its arguments.
 */
struct task_record {
	struct record_header header;
	__u64 cgroup_id;
	union {
		__u32 parent_pid;
		__u32 program_key; /* for an exec: see runtime_abi.h */
	};
	__u32 parent_tid; /* for an exec, the thread's id before it */
	__u32 mount_namespace;
	union {
		__s32 wait_status;
		__u32 unread_args; /* of the call behind an exec */
	};
	__u32 inner_pid; /* as the process sees itself */
	__u32 uid;	 /* that owns the files that it makes */
	char comm[16];
	char argv[];
};
ASSERT_SIZE(task_record, 72);

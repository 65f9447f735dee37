/*
 * The kernel's records about tasks: MMAP, MMAP2, COMM, FORK and EXIT. They are the same in a
 * perf.data and in a live perf buffer.
 */
#pragma once

#include "base/cursor.h"
#include "model/event.h"

/* Every field as the record has it. Those that its type lacks are 0. */
struct task_record {
	uint32_t type;
	uint16_t misc;
	uint32_t pid;
	uint32_t tid;
	const char *text; /* a mapping's path, or a thread's name; it lies in the record */
	/* FORK and EXIT: */
	struct fork_event parent;
	uint64_t time_ns;
	/* MMAP and MMAP2: */
	uint64_t start;
	uint64_t size;
	uint64_t file_offset;
	/* MMAP2, which has either the build id or the four fields after it: */
	struct build_id build_id;
	uint32_t major;
	uint32_t minor;
	uint64_t inode;
	uint64_t generation;
	uint32_t protection;
	uint32_t flags;
};

/*
 * `body` is what lies between the record's header and its trailer, and keeps any overrun.
 * False for a record of another type.
 */
bool task_record_parse(uint32_t type, uint16_t misc, struct cursor *body, struct task_record *out);

/*
 * Parses a record into `out`, and leaves its time and CPU, which are in the trailer, as they are.
 * False for a record of another type, a damaged one, or memory that holds no code of this machine.
 */
bool task_record_event(uint32_t type, uint16_t misc, struct cursor *body, struct event *out);

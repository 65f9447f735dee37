/* Follows the live processes of a stream: their threads and their executable mappings. */
#pragma once

#include "base/intern.h"
#include "model/event.h"

/* A file, or another home of code. It lives as long as its table. */
struct module {
	struct module_id id;
	bool is_kernel;
	bool is_anonymous; /* JIT code: an address means something in one process only */
	void *data;	   /* for the table's owner */
};

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	struct module *module;
};

struct process {
	uint32_t pid;
	uint32_t thread_count;
	/* Changes whenever an address may have changed its meaning. No two processes share one. */
	uint64_t generation;
	VEC(struct mapping) mappings; /* by address, without overlap */
	uint32_t marks;		      /* for the table's owner; a child starts with its parent's */
};

/* All zeroes is an empty table. */
struct processes {
	struct map by_pid;
	struct map by_tid;
	struct intern modules;
	uint64_t generations;
};

void processes_deinit(struct processes *table);

/* Follows forks, comms, mmaps and thread ends, and ignores other events. */
int processes_apply(struct processes *table, const struct event *event, struct cb_error *err);

/* NULL if unknown. A process is freed when its last known thread ends. */
static inline struct process *processes_find(const struct processes *table, uint32_t pid)
{
	return map_get(&table->by_pid, pid);
}

/* The one module for an id, made on first use. NULL when out of memory. */
struct module *processes_module(struct processes *table, const struct module_id *id);

/* Whether it names memory without a file of its own, which holds JIT code. */
bool module_id_is_anonymous(const struct module_id *id);

struct build_id_text {
	char text[2 * BUILD_ID_MAX_BYTES + 1];
};

/* In hexadecimal; "" without one. */
struct build_id_text format_build_id(const struct module *module);

/* NULL if nothing is mapped there, or if `process` is NULL. */
const struct mapping *process_mapping(const struct process *process, uint64_t address);

/* The offset by which a frame at `address` is known: see struct name_event. */
static inline uint64_t mapping_offset(const struct mapping *mapping, uint64_t address)
{
	if (mapping->module->is_kernel || mapping->module->is_anonymous)
		return address;
	return address - mapping->start + mapping->file_offset;
}

/* The event that would make a mapping again. */
struct event mapping_event(const struct process *process, const struct mapping *mapping,
			   uint64_t time_ns);

/* Sends a process's mappings to a sink as events of its first thread. */
int process_replay_mappings(const struct process *process, uint64_t time_ns,
			    const struct sink *sink, struct cb_error *err);

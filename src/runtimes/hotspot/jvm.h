/* What the parts of the support for HotSpot share. */
#pragma once

#include "base/cursor.h"
#include "base/intern.h"
#include "bpf/readers/hotspot_frames.h"
#include "runtimes/runtime.h"
#include "unwind/machine.h"

#define TABLE_EXPORTS 11
#define MISSING UINT64_MAX /* a fact that the tables lack */

/*
 * What the JVM's tables say: a field's offset, a static field's address or a type's size.
 * tables.c has the JVM's name for each.
 */
struct jvm_facts {
	uint64_t version, heaps, call_stub_return, interpreter, threads;
	uint64_t list_length, list_items, heap_memory, heap_segment_map, heap_segment_shift;
	uint64_t space_start, space_end, queue_buffer, queue_limit, queue_end;
	uint64_t block_bytes, block_used;
	uint64_t blob_name, blob_size, blob_header_size, blob_frame_size, blob_frame_complete;
	uint64_t blob_code;
	uint64_t nmethod_bytes, nmethod_method, compile_id, deopt_handler, deopt_mh_handler;
	uint64_t original_pc, verified_entry, scope_pcs, scope_data;
	uint64_t method_const, method_access, const_bytes, const_pool, const_flags;
	uint64_t const_code_size, const_name;
	uint64_t pool_bytes, pool_holder, pool_length, pool_source_file, class_name;
	uint64_t symbol_length, symbol_body;
	uint64_t stack_base, stack_size, anchor, wrapper_anchor;
	uint64_t thread_count, thread_items, thread_os, thread_object, os_thread_id;
	uint64_t oop_base, oop_shift;
	/* Only some versions have those from here on. */
	uint64_t method_flags, metadata, dependencies;
	uint64_t immutable_data, immutable_bytes, mutable_data, mutable_bytes, relocation_bytes;
	uint64_t heap, collections, shenandoah_region, counters_start, counters_end;
};

/* What one frame on the stack stands for: some inlined methods, then the one that holds them. */
struct java_site {
	bool is_known_call; /* the JVM has a record of a call from here, so the frame is whole */
	bool rebuilds_callers;
	uint32_t count;
	struct source_location frames[];
};

/* Where a Thread object keeps its name. */
struct name_path {
	uint8_t reference_bytes, name_offset, value_offset;
};

/* A runtime_process's state. */
struct jvm {
	uint64_t exports[TABLE_EXPORTS]; /* the addresses of the variables that describe the tables
					  */
	struct jvm_facts facts;
	bool has_facts;
	bool awaits_counters;
	bool is_final; /* reading the tables again would tell no more */
	uint64_t tables_seen_ns;
	uint32_t version;
	struct map sites;
	struct intern strings;
	size_t cached_bytes;
	struct name_path name_path; /* all zeroes until a name has been found */
};

struct hotspot_memory {
	struct runtime_process *process;
	const struct snapshot *stack; /* NULL where no stack is read */
	__u64 hint;
};

INLINE struct runtime_process *process_of(struct hotspot_memory *memory)
{
	return memory->process;
}

INLINE void hop_to_block(struct hotspot_memory *memory, struct hotspot_cursor *at)
{
	for (int hops = 0; hops < MAX_SEGMENT_HOPS && hop_back(memory, at);)
		hops++;
}

INLINE __u64 peek_stack(struct hotspot_memory *memory, __u64 address)
{
	uint64_t word = 0;

	return memory->stack && frame_load(memory->stack, address, &word) ? word : 0;
}

INLINE __u64 *block_hint(struct hotspot_memory *memory, __u64 pc)
{
	memory->hint = 0;
	return &memory->hint;
}

static inline struct hotspot_layout *jvm_layout(struct runtime_process *process)
{
	return (struct hotspot_layout *)process->layout.words;
}

/* tables.c. False if libjvm lacks one of the variables. */
bool jvm_find_tables(struct jvm *jvm, const struct exports *exports, uint64_t bias);

/*
 * Whether the layout is whole. It is filled in and published once the JVM has generated its
 * interpreter. For an unknown version, the kernel is told to treat the JVM as any other program.
 */
bool jvm_read_layout(struct runtime_process *process);

/* counters.c. Completes the layout, and returns true, once the JVM has finished starting. */
bool jvm_find_counters(struct runtime_process *process);

/* methods.c. Sets `is_hidden` for a method that Java's own stack traces leave out. */
bool jvm_read_method(struct runtime_process *process, uint64_t method, uint32_t bytecode,
		     struct source_location *frame, bool *is_hidden);
bool jvm_method_is_native(struct runtime_process *process, uint64_t method);

/* A number in the JVM's UNSIGNED5 coding. */
uint32_t jvm_decode_number(const struct jvm *jvm, struct cursor *in);

/* The JVM's one copy of a string, until jvm_forget_sites(). NULL when out of memory. */
const char *jvm_keep_string(struct jvm *jvm, const char *string);

/* sites.c. NULL if the frame's code is gone. The result lasts until jvm_forget_sites(). */
const struct java_site *jvm_site(struct runtime_process *process,
				 const struct runtime_frame *frame);
void jvm_forget_sites(struct jvm *jvm);

/* unwind.c and threads.c; see struct runtime. */
enum frame_answer jvm_cross(struct runtime_process *process, struct crossing *crossing);
bool jvm_name_thread(struct runtime_process *process, uint32_t tid, const char *comm, char *name,
		     size_t size);

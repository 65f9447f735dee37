/* What the parts of the support for V8 share. Objects are given by their tagged references. */
#pragma once

#include "base/cursor.h"
#include "base/intern.h"
#include "bpf/readers/v8_frames.h"
#include "runtimes/runtime.h"

#define MAX_INLINED 32
#define MAX_BYTECODES 256
#define OPERAND_SCALES 3

/* An array has its length as a small integer after its map, and then its elements. */
#define ARRAY_LENGTH 8
#define ARRAY_ELEMENTS 16

/* What V8 tells debuggers. layout.c has its name for each. */
struct v8_constants {
	int32_t tagged_bytes, function_shared;
	int32_t shared_type, scope_type, script_type, debug_info_type, bytecode_type;
	int32_t code_type, instructions_type;
	int32_t bytecode_start, scope_local_count, scope_names;
	int32_t deopt_literals, deopt_inlinings;
};

/* Offsets that it does not tell. */
struct v8_version {
	int32_t major, minor;
	uint16_t shared_data, shared_name, shared_script, shared_literal_id, shared_unique_id;
	uint16_t bytecode_positions, code_data, code_positions, deopt_shared, code_size;
};

/* A function at one line. */
struct js_site {
	uint32_t count;
	bool lacks_inlined;
	struct source_location frames[]; /* inlined ones first */
};

/* A runtime_process's state. */
struct engine {
	struct v8_constants constants;
	const struct v8_version *version;
	struct binary *binary;
	uint64_t instructions_map; /* 0 until it has been seen */
	/* The size of each bytecode, at each width of its operands. */
	bool has_sought_sizes;
	uint32_t bytecode_count;
	uint8_t bytecode_sizes[OPERAND_SCALES * MAX_BYTECODES];
	struct map sites, scripts;
	struct map functions; /* the references of those that were named, by their bytecode's */
	bool is_above_v8; /* the walk over a copied stack has just crossed a frame of V8's code */
	struct intern strings;
	size_t cached_bytes;
};

static inline struct v8_layout *engine_layout(struct runtime_process *process)
{
	return (struct v8_layout *)process->layout.words;
}

static inline bool is_small_integer(uint64_t word)
{
	return !(uint32_t)word;
}

static inline uint32_t v8_integer(struct runtime_process *process, uint64_t object, uint64_t offset)
{
	return v8_field(process, object, offset) >> 32;
}

/* layout.c. False for an unknown version or build. */
bool engine_read_layout(struct runtime_process *process, const struct exports *exports,
			uint64_t bias);

/* False if the file does not have them. */
bool engine_find_bytecode_sizes(struct engine *engine);

/* functions.c. `position` is in characters from the script's start, or negative if unknown. */
bool v8_read_function(struct runtime_process *process, uint64_t shared, int64_t position,
		      struct source_location *location);
void v8_forget_scripts(struct engine *engine);

/* code.c. The Code object whose instructions hold an address in V8's heap, or 0. */
struct v8_code {
	uint64_t object, start;
};
struct v8_code v8_find_code(struct runtime_process *process, uint64_t pc);

/* A function's BytecodeArray, or 0. */
uint64_t v8_bytecode_of(struct runtime_process *process, uint64_t shared);

/* The function that optimised code was made for. 0 for other code. */
uint64_t v8_optimised_function(struct runtime_process *process, uint64_t code);

/* Where in the source a frame is. The last place is in the frame's own function. */
struct v8_places {
	uint32_t count;
	struct v8_place {
		uint64_t shared;
		int64_t position;
	} all[MAX_INLINED];
};

/* The position in its script of one of a function's bytecodes, or -1. */
int64_t v8_position(struct runtime_process *process, uint64_t shared, uint32_t offset);

/*
 * Refines `places`, which has the frame's function. False if functions that were inlined at a call
 * may be missing from it.
 */
bool v8_place_code(struct runtime_process *process, struct v8_code code, uint64_t pc, bool is_exact,
		   struct v8_places *places);

/* A copy of an array's bytes. It is empty if the array cannot be read. */
struct v8_table {
	uint8_t *bytes;
	struct cursor in;
};
struct v8_table v8_read_table(struct runtime_process *process, uint64_t array, uint64_t start);

static inline void cleanup_v8_table(struct v8_table *table)
{
	free(table->bytes);
}

uint64_t v8_take_number(struct cursor *in);

/* 0 past the array's end. */
uint64_t v8_element(struct runtime_process *process, uint64_t array, uint64_t index);

/* What optimised code's data says of one of its exits to the interpreter; or -1. */
enum exit_field {
	EXIT_BYTECODE,
	EXIT_TRANSLATION,
	EXIT_RETURN_OFFSET,
	EXIT_FIELDS
};
int64_t v8_exit_field(struct runtime_process *process, uint64_t data, int64_t exit,
		      enum exit_field field);

/* maglev.c. The second is as v8_place_code(). */
bool v8_is_maglev(struct runtime_process *process, uint64_t code);
bool v8_place_maglev(struct runtime_process *process, struct v8_code code, uint32_t return_offset,
		     struct v8_places *places);

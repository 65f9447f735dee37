/* What the file that holds V8 says about its objects and its builtins. */
#include "base/numbers.h"
#include "base/scoped.h"
#include "runtimes/function_index.h"
#include "runtimes/v8/engine.h"

#define MIN_BUILTINS_BYTES (512 * KIB)
#define MAX_CONSTANT_DATA_BYTES (256 * MIB)
#define SEARCH_STEP_BYTES (256 * KIB)

/* Those of Node 20, 22 and 24. */
static const struct v8_version versions[] = {
	{ 11, 3, .shared_data = 8, .shared_name = 16, .shared_script = 32, .shared_literal_id = 52,
	  .bytecode_positions = 32, .code_data = 16, .code_positions = 24, .deopt_shared = 6,
	  .code_size = 56 },
	{ 12, 4, .shared_unique_id = 56, .shared_data = 8, .shared_name = 16, .shared_script = 32,
	  .shared_literal_id = 52, .bytecode_positions = 24, .code_data = 8, .code_positions = 16,
	  .deopt_shared = 6, .code_size = 52 },
	{ 13, 6, .shared_unique_id = 64, .shared_data = 8, .shared_name = 24, .shared_script = 40,
	  .shared_literal_id = 60, .bytecode_positions = 24, .code_data = 8, .code_positions = 16,
	  .deopt_shared = 7, .code_size = 56 },
};

#define CONSTANT(member, name)                                       \
	{                                                            \
		"v8dbg_" name, offsetof(struct v8_constants, member) \
	}

static const struct {
	const char *name;
	size_t offset;
} constants[] = {
	CONSTANT(tagged_bytes, "TaggedSize"),
	CONSTANT(function_shared, "class_JSFunction__shared__SharedFunctionInfo"),
	CONSTANT(shared_type, "type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"),
	CONSTANT(scope_type, "type_ScopeInfo__SCOPE_INFO_TYPE"),
	CONSTANT(script_type, "type_Script__SCRIPT_TYPE"),
	CONSTANT(debug_info_type, "type_DebugInfo__DEBUG_INFO_TYPE"),
	CONSTANT(bytecode_type, "type_BytecodeArray__BYTECODE_ARRAY_TYPE"),
	CONSTANT(code_type, "type_Code__CODE_TYPE"),
	CONSTANT(instructions_type, "type_InstructionStream__INSTRUCTION_STREAM_TYPE"),
	CONSTANT(bytecode_start, "class_BytecodeArray__data__uintptr_t"),
	CONSTANT(scope_local_count, "scopeinfo_idx_ncontextlocals"),
	CONSTANT(scope_names, "scopeinfo_idx_first_vars"),
	CONSTANT(deopt_literals, "DeoptimizationDataLiteralArrayIndex"),
	CONSTANT(deopt_inlinings, "DeoptimizationDataInliningPositionsIndex"),
};

static const struct v8_version *find_version(const struct exports *exports)
{
	int32_t major, minor;

	if (!exports_read(exports, "_ZN2v88internal7Version6major_E", &major, sizeof(major)) ||
	    !exports_read(exports, "_ZN2v88internal7Version6minor_E", &minor, sizeof(minor)))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (versions[i].major == major && versions[i].minor == minor)
			return &versions[i];
	return NULL;
}

#define ENTRY_FUNCTION_SIZE 12

/* No exported symbol marks the builtins. They are the only long code without unwind entries. */
static bool find_builtins(const struct exports *exports, uint64_t bias, struct v8_layout *layout)
{
	const struct binary *binary = exports->sections.binary;
	uint64_t base;
	scoped(free) struct function_index *index = function_index_load(&exports->sections, &base);

	if (!index)
		return false;
	for (size_t i = 0; i + 1 < index->count; i++) {
		int64_t gap = (int64_t)index->functions[i + 1].start - index->functions[i].start;
		uint64_t start = base + index->functions[i].start;
		uint64_t entry, file_offset;
		uint32_t covered;

		if (gap < (int64_t)MIN_BUILTINS_BYTES ||
		    !binary_offset(binary, base + index->functions[i].frame, &entry) ||
		    !binary_read(binary, entry + ENTRY_FUNCTION_SIZE, &covered, sizeof(covered)) ||
		    gap - covered < (int64_t)max_u64(MIN_BUILTINS_BYTES, layout->builtins_size) ||
		    !binary_offset(binary, start + covered, &file_offset))
			continue;
		layout->builtins_start = bias + start + covered;
		layout->builtins_size = gap - covered;
		layout->builtins_file_offset = file_offset;
	}
	return layout->builtins_size;
}

bool engine_read_layout(struct runtime_process *process, const struct exports *exports,
			uint64_t bias)
{
	struct engine *engine = process->state;
	const struct v8_constants *known = &engine->constants;

	if (binary_machine(exports->sections.binary) != EM_X86_64 ||
	    !(engine->version = find_version(exports)))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(constants); i++)
		if (!exports_read(exports, constants[i].name, (char *)known + constants[i].offset,
				  sizeof(int32_t)))
			return false;
	*engine_layout(process) = (struct v8_layout){
		.bytecode_type = known->bytecode_type,
		.function_shared = known->function_shared,
		.shared_data = engine->version->shared_data,
		.shared_unique_id = engine->version->shared_unique_id,
		.shared_script = engine->version->shared_script,
		.shared_literal_id = engine->version->shared_literal_id,
	};
	engine->binary = binary_ref((struct binary *)exports->sections.binary);
	/* Builds with compressed pointers, as in Electron, lay everything out differently. */
	return known->tagged_bytes == 8 && find_builtins(exports, bias, engine_layout(process));
}

/* Each row starts with four prefixes, and then with breakpoints of 0, 1, 2 and 3 operands. */
static const uint8_t row_starts[OPERAND_SCALES][8] = {
	{ 1, 1, 1, 1, 1, 2, 3, 4 },
	{ 1, 1, 1, 1, 1, 3, 5, 7 },
	{ 1, 1, 1, 1, 1, 5, 9, 13 },
};

static bool take_sizes(struct engine *engine, const uint8_t *table)
{
	const uint8_t *second = memmem(table, MAX_BYTECODES + 8, row_starts[1], 8);
	size_t count = second ? second - table : 0;

	if (!count || memcmp(table + 2 * count, row_starts[2], 8) != 0 ||
	    memchr(table, 0, OPERAND_SCALES * count))
		return false;
	memcpy(engine->bytecode_sizes, table, OPERAND_SCALES * count);
	engine->bytecode_count = count;
	return true;
}

/* Not every build exports the table, so it is found by its contents. It is near the end. */
bool engine_find_bytecode_sizes(struct engine *engine)
{
	if (engine->has_sought_sizes)
		return engine->bytecode_count;
	engine->has_sought_sizes = true;

	size_t size = SEARCH_STEP_BYTES + sizeof(engine->bytecode_sizes) + 8;
	scoped(free) uint8_t *bytes = malloc(size);
	scoped(sections) struct sections sections = {};

	sections_init(&sections, engine->binary);

	const Elf64_Shdr *data = sections_find(&sections, ".rodata");
	uint64_t end = data && bytes ? min_u64(data->sh_size, MAX_CONSTANT_DATA_BYTES) : 0;

	for (uint64_t at = end / SEARCH_STEP_BYTES * SEARCH_STEP_BYTES;
	     at <= end && end && binary_read(engine->binary, data->sh_offset + at, bytes, size);
	     at -= SEARCH_STEP_BYTES) {
		const uint8_t *last = bytes + SEARCH_STEP_BYTES + 7;

		for (const uint8_t *found = bytes;
		     (found = memmem(found, last - found, row_starts[0], 8)); found++)
			if (take_sizes(engine, found))
				return true;
	}
	return false;
}

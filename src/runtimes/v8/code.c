/* From a place in bytecode or in machine code to places in the source. */
#include "base/numbers.h"
#include "base/scoped.h"
#include "runtimes/v8/engine.h"

#define MAX_TABLE_BYTES (4 * MIB)
#define MAX_CODE_BYTES (512 * KIB)
#define MAX_TRIED_OBJECTS 256
#define SHORT_STEP_BYTES 256
#define LONG_STEP_BYTES 4096

#define INSTRUCTIONS_CODE 8
#define CODE_INSTRUCTIONS 32
#define CODE_START 40
#define WRAPPED_OBJECT 8
#define WEAK_BIT 2
/* In optimised code's data, these follow the inlinings. Each exit is a `call [r13 + N]`. */
#define EXITS_START 1
#define FIRST_EXIT 4
#define EXIT_INSTRUCTION 0x55ff41
#define EXIT_BYTES 4
#define LAST_PREFIX 1 /* Wide is bytecode 0, and ExtraWide is 1 */

/* A source position has the character's index plus 1, and above it the inlining's number plus 1. */
#define POSITION_IS_EXTERNAL 1
#define POSITION_CHARACTER(position) ((int64_t)((position) >> 1 & 0x3fffffff) - 1)
#define POSITION_INLINING(position) ((position) >> 31 & 0xffff)

struct inlining {
	uint64_t call_position;
	int32_t literal; /* the index of the function; negative for the outermost one itself */
	uint32_t padding;
};

struct v8_table v8_read_table(struct runtime_process *process, uint64_t array, uint64_t start)
{
	uint16_t type = v8_type(process, array);
	size_t size = type == V8_NO_TYPE ? 0 : v8_integer(process, array, ARRAY_LENGTH);
	uint8_t *bytes = size && size <= MAX_TABLE_BYTES ? malloc(size) : NULL;
	bool is_read = bytes && process_read(process, array - V8_TAG + start, bytes, size) &&
		       v8_type(process, array) == type;

	return (struct v8_table){ bytes, cursor_over(bytes, is_read ? size : 0, 0, false) };
}

uint64_t v8_take_number(struct cursor *in)
{
	uint64_t number = 0;

	for (int shift = 0; shift < 64; shift += 7) {
		uint64_t byte = cursor_u8(in);

		number |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			break;
	}
	return number;
}

/*
 * The position of the last entry at or before `offset`, or 0. An entry is a step in the code and a
 * step in the source. Bit 0 of each is its sign, which for the first only marks an expression.
 */
static uint64_t find_position(struct runtime_process *process, uint64_t array, uint32_t offset)
{
	scoped(v8_table) struct v8_table table = v8_read_table(process, array, ARRAY_ELEMENTS);
	uint64_t position = 0;
	int64_t at = -1; /* the function's entry */

	while (cursor_left(&table.in)) {
		at += (uint32_t)v8_take_number(&table.in) >> 1;

		uint64_t step = v8_take_number(&table.in);

		if (at > offset)
			break;
		position += step >> 1 ^ -(step & 1);
	}
	return table.in.missing_bytes || position & POSITION_IS_EXTERNAL ? 0 : position;
}

uint64_t v8_bytecode_of(struct runtime_process *process, uint64_t shared)
{
	const struct engine *engine = process->state;
	const struct v8_constants *known = &engine->constants;
	uint64_t data = v8_field(process, shared, engine->version->shared_data);

	/* Baseline code stands in for it, and so does a function's own copy of the interpreter. */
	if (v8_type(process, data) == known->code_type)
		data = v8_field(process, data, engine->version->code_data);
	if (v8_type(process, data) != known->bytecode_type)
		data = v8_field(process, data, WRAPPED_OBJECT);
	return v8_type(process, data) == known->bytecode_type ? data : 0;
}

int64_t v8_position(struct runtime_process *process, uint64_t shared, uint32_t offset)
{
	const struct engine *engine = process->state;
	uint64_t bytecode = v8_bytecode_of(process, shared);
	uint64_t table = v8_field(process, bytecode, engine->version->bytecode_positions);

	if (!bytecode || offset >= v8_integer(process, bytecode, ARRAY_LENGTH))
		return -1;
	return POSITION_CHARACTER(find_position(process, table, offset));
}

/* Baseline code has a table of how many bytes its prologue took, and then each bytecode. */
static void place_baseline(struct runtime_process *process, uint64_t shared, uint64_t code,
			   uint32_t offset, struct v8_places *places)
{
	struct engine *engine = process->state;
	scoped(v8_table) struct v8_table sizes = v8_read_table(
		process, v8_field(process, code, engine->version->code_positions), ARRAY_ELEMENTS);
	scoped(v8_table) struct v8_table bytecodes = v8_read_table(
		process, v8_bytecode_of(process, shared), engine->constants.bytecode_start);
	uint64_t end = v8_take_number(&sizes.in);

	if (offset < end || !engine_find_bytecode_sizes(engine))
		return;
	while (cursor_left(&sizes.in) && cursor_left(&bytecodes.in)) {
		size_t at = bytecodes.in.position;
		size_t opcode = cursor_u8(&bytecodes.in), scale = 0;

		end += v8_take_number(&sizes.in);
		if (offset < end) {
			places->all[0].position = v8_position(process, shared, at);
			return;
		}
		if (opcode <= LAST_PREFIX) {
			scale = opcode + 1;
			opcode = cursor_u8(&bytecodes.in);
		}
		if (opcode >= engine->bytecode_count)
			return;
		cursor_take(&bytecodes.in,
			    engine->bytecode_sizes[scale * engine->bytecode_count + opcode] - 1);
	}
}

uint64_t v8_element(struct runtime_process *process, uint64_t array, uint64_t index)
{
	if (is_small_integer(array) || index >= v8_integer(process, array, ARRAY_LENGTH))
		return 0;
	return v8_field(process, array, ARRAY_ELEMENTS + 8 * index) & ~WEAK_BIT;
}

uint64_t v8_optimised_function(struct runtime_process *process, uint64_t code)
{
	const struct engine *engine = process->state;
	uint64_t data = v8_field(process, code, engine->version->code_data);

	if (v8_type(process, data) == engine->constants.bytecode_type)
		return 0;

	uint64_t shared = v8_element(process, data, engine->version->deopt_shared);

	if (v8_type(process, shared) != engine->constants.shared_type)
		shared = v8_field(process, shared, WRAPPED_OBJECT);
	return v8_type(process, shared) == engine->constants.shared_type ? shared : 0;
}

static bool place_optimised(struct runtime_process *process, uint64_t shared, uint64_t code,
			    uint32_t offset, struct v8_places *places)
{
	const struct engine *engine = process->state;
	uint64_t data = v8_field(process, code, engine->version->code_data);
	uint64_t literals = v8_element(process, data, engine->constants.deopt_literals);
	uint64_t position = find_position(
		process, v8_field(process, code, engine->version->code_positions), offset);
	scoped(v8_table) struct v8_table inlinings =
		v8_read_table(process, v8_element(process, data, engine->constants.deopt_inlinings),
			      ARRAY_ELEMENTS);
	struct v8_places found = {};

	for (; found.count < MAX_INLINED; found.count++) {
		size_t number = POSITION_INLINING(position);
		struct inlining inlining = { .literal = -1 };

		if (number * sizeof(inlining) > inlinings.in.size)
			return false;
		if (number)
			memcpy(&inlining, inlinings.bytes + (number - 1) * sizeof(inlining),
			       sizeof(inlining));
		found.all[found.count].position = POSITION_CHARACTER(position);
		found.all[found.count].shared =
			inlining.literal < 0 ? shared
					     : v8_element(process, literals, inlining.literal);
		position = inlining.call_position;
		if (!number) {
			found.count++;
			*places = found;
			return found.all[0].position >= 0 || !inlinings.in.size;
		}
	}
	return false;
}

int64_t v8_exit_field(struct runtime_process *process, uint64_t data, int64_t exit,
		      enum exit_field field)
{
	const struct engine *engine = process->state;
	uint64_t index =
		engine->constants.deopt_inlinings + FIRST_EXIT + exit * EXIT_FIELDS + field;

	if (exit < 0 || index >= v8_integer(process, data, ARRAY_LENGTH))
		return -1;
	return (int32_t)v8_integer(process, data, ARRAY_ELEMENTS + 8 * index);
}

/* A frame whose code has been deoptimised returns to an exit. This is where it would have. */
static int64_t original_return(struct runtime_process *process, uint64_t code, uint32_t offset)
{
	const struct engine *engine = process->state;
	uint64_t data = v8_field(process, code, engine->version->code_data);
	uint32_t exits =
		v8_element(process, data, engine->constants.deopt_inlinings + EXITS_START) >> 32;

	if (offset < exits)
		return offset;
	return v8_exit_field(process, data, (offset - exits) / EXIT_BYTES, EXIT_RETURN_OFFSET);
}

bool v8_place_code(struct runtime_process *process, struct v8_code code, uint64_t pc, bool is_exact,
		   struct v8_places *places)
{
	const struct engine *engine = process->state;
	uint64_t shared = places->all[0].shared;
	int64_t offset = (uint32_t)(pc - code.start);

	if (v8_optimised_function(process, code.object) != shared) {
		if (v8_field(process, shared, engine->version->shared_data) == code.object)
			place_baseline(process, shared, code.object, offset - !is_exact, places);
		return true;
	}
	if (v8_is_maglev(process, code.object))
		return is_exact || v8_place_maglev(process, code, offset, places);
	if (!is_exact && (peek_word(process, pc) & 0xffffff) == EXIT_INSTRUCTION)
		offset = original_return(process, code.object, offset);
	return (offset > 0 &&
		place_optimised(process, shared, code.object, offset - !is_exact, places)) ||
	       is_exact;
}

/* Whether an InstructionStream starts at `address`. It and its Code refer to each other. */
static struct v8_code try_instructions(struct runtime_process *process, uint64_t address)
{
	const struct v8_constants *known = &((struct engine *)process->state)->constants;
	uint64_t object = address + V8_TAG;
	uint64_t code = v8_field(process, object, INSTRUCTIONS_CODE);

	if (v8_type(process, code) != known->code_type ||
	    v8_field(process, code, CODE_INSTRUCTIONS) != object ||
	    v8_type(process, object) != known->instructions_type)
		return (struct v8_code){};
	return (struct v8_code){ code, v8_field(process, code, CODE_START) };
}

/* Where code has moved or been freed, the search goes on to the object before it. */
static bool holds_address(struct runtime_process *process, struct v8_code code, uint64_t pc)
{
	const struct v8_version *version = ((struct engine *)process->state)->version;

	return pc - code.start <= process_u32(process, code.object - V8_TAG + version->code_size);
}

/*
 * Nothing leads from an address to its object, so this searches backwards for the object's map.
 * Most objects start nearby, and stacks can share short reads. Farther off, it reads whole pages.
 */
struct v8_code v8_find_code(struct runtime_process *process, uint64_t pc)
{
	struct engine *engine = process->state;
	uint64_t words[LONG_STEP_BYTES / 8];
	size_t tries = 0;

	for (uint64_t step = SHORT_STEP_BYTES, chunk = pc & -step;
	     pc - chunk < MAX_CODE_BYTES && process_read(process, chunk, words, step);
	     step = chunk % LONG_STEP_BYTES ? SHORT_STEP_BYTES : LONG_STEP_BYTES, chunk -= step) {
		for (size_t i = min_u64(pc - chunk, step) / 8; i-- > 0;) {
			uint64_t map = words[i];

			if (engine->instructions_map
				    ? map != engine->instructions_map
				    : (map & 7) != V8_TAG || map >> 47 || !(map >> 32))
				continue;

			struct v8_code code = try_instructions(process, chunk + 8 * i);

			if (code.object) {
				engine->instructions_map = map;
				return holds_address(process, code, pc) ? code : (struct v8_code){};
			}
			if (++tries == MAX_TRIED_OBJECTS)
				return code;
		}
	}
	return (struct v8_code){};
}

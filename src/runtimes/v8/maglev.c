/*
 * Maglev, V8's middle compiler, keeps no table of source positions. But for each call it says how
 * to rebuild the interpreter's frames, which names the inlined functions and their bytecodes. The
 * layouts here are those of V8 13.6, the first known version that uses Maglev by default.
 */
#include "base/numbers.h"
#include "base/scoped.h"
#include "runtimes/v8/engine.h"

#define CODE_FLAGS 52
#define CODE_SIZE 56
#define CODE_KIND_MASK 15
#define KIND_MAGLEV 11
#define MAX_SAFEPOINTS 65536

/* A translation is a list of steps. Each is one of these bytes, followed by its operands. */
enum opcode {
	LAST_INTERPRETED_FRAME = 1, /* the bytecode's offset, the function's literal, ... */
	LAST_FUNCTION_FRAME = 3,    /* those up to here are of builtins */
	BEGIN = 14,		    /* the distance back to its basis, frames, functions' frames */
	BEGIN_WITH_FEEDBACK = 15,
	COPY = 44 /* so many steps are the basis's. A higher byte includes the count. */
};

static const uint8_t operand_counts[COPY] = {
	6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3, 3, 1, 1, 1, 0, 1, 1,
	1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2,
};

struct step {
	uint8_t opcode;
	uint64_t operands[6];
};

/* A translation, and the earlier one that it is told apart from. They advance together. */
struct translation {
	struct cursor own, basis;
	uint64_t to_copy;
};

bool v8_is_maglev(struct runtime_process *process, uint64_t code)
{
	const struct engine *engine = process->state;

	return engine->version->major == 13 &&
	       (v8_field(process, code, CODE_FLAGS) & CODE_KIND_MASK) == KIND_MAGLEV;
}

static uint32_t take_bytes(struct cursor *in, size_t count)
{
	uint32_t number = 0;

	for (size_t i = 0; i < count; i++)
		number |= (uint32_t)cursor_u8(in) << 8 * i % 32;
	return number;
}

/* The safepoints follow the instructions. Returns the number of the call's exit, or -1. */
static int64_t find_exit(struct runtime_process *process, struct v8_code code,
			 uint32_t return_offset)
{
	uint64_t table = code.start + (uint32_t)v8_field(process, code.object, CODE_SIZE);
	struct {
		uint32_t stack_slots, count, widths, tagged_slots;
	} head;

	if (!process_read(process, table, &head, sizeof(head)) || !(head.widths & 1) ||
	    head.count > MAX_SAFEPOINTS)
		return -1;

	size_t rest_bytes = 1 + (head.widths >> 1 & 7);
	size_t pc_bytes = head.widths >> 4 & 7, exit_bytes = head.widths >> 7 & 7;
	size_t size = head.count * (2 * pc_bytes + exit_bytes + rest_bytes);
	scoped(free) uint8_t *bytes = malloc(size + 1);
	struct cursor in = cursor_over(bytes, size, 0, false);

	if (!bytes || !process_read(process, table + sizeof(head), bytes, size))
		return -1;
	while (cursor_left(&in)) {
		uint32_t pc = take_bytes(&in, pc_bytes);
		int64_t exit = take_bytes(&in, exit_bytes) - 1LL;
		uint32_t deoptimised_pc = take_bytes(&in, pc_bytes) - 1;

		if (pc == return_offset || deoptimised_pc == return_offset)
			return exit;
		cursor_take(&in, rest_bytes);
	}
	return -1;
}

static bool take_step(struct cursor *in, struct step *step)
{
	step->opcode = cursor_u8(in);
	for (size_t i = 0; step->opcode < COPY && i < operand_counts[step->opcode]; i++)
		step->operands[i] = v8_take_number(in);
	return step->opcode < COPY && !in->missing_bytes;
}

static bool next_step(struct translation *in, struct step *step)
{
	struct step replaced;

	if (!in->to_copy && cursor_left(&in->own) && in->own.bytes[in->own.position] >= COPY) {
		uint8_t byte = cursor_u8(&in->own);

		in->to_copy = byte == COPY ? v8_take_number(&in->own) : byte - COPY - 1ULL;
	}
	if (in->to_copy) {
		in->to_copy--;
		return take_step(&in->basis, step);
	}
	take_step(&in->basis, &replaced);
	return take_step(&in->own, step);
}

/* Signed operands have their sign in bit 0. Frames come outermost first. */
bool v8_place_maglev(struct runtime_process *process, struct v8_code code, uint32_t return_offset,
		     struct v8_places *places)
{
	const struct engine *engine = process->state;
	uint64_t data = v8_field(process, code.object, engine->version->code_data);
	uint64_t literals = v8_element(process, data, engine->constants.deopt_literals);
	int64_t start = v8_exit_field(process, data, find_exit(process, code, return_offset),
				      EXIT_TRANSLATION);
	scoped(v8_table) struct v8_table all =
		v8_read_table(process, v8_element(process, data, 0), ARRAY_ELEMENTS);
	struct translation in = { all.in, all.in };
	struct step step = {};

	if (start < 0 || !cursor_take(&in.own, start) || !take_step(&in.own, &step) ||
	    (step.opcode != BEGIN && step.opcode != BEGIN_WITH_FEEDBACK))
		return false;

	struct v8_places found = { min_u64(step.operands[2] >> 1, MAX_INLINED + 1) };

	if (!found.count || found.count > MAX_INLINED ||
	    !cursor_take(&in.basis, start - step.operands[0]) || !take_step(&in.basis, &step))
		return false;
	for (size_t left = found.count; left;) {
		if (!next_step(&in, &step) || step.opcode == BEGIN ||
		    step.opcode == BEGIN_WITH_FEEDBACK)
			return false;
		if (step.opcode > LAST_FUNCTION_FRAME)
			continue;

		uint64_t shared = v8_element(process, literals, step.operands[1] >> 1);
		bool has_bytecode =
			step.opcode <= LAST_INTERPRETED_FRAME && !(step.operands[0] & 1);

		found.all[--left] = (struct v8_place){
			shared,
			has_bytecode ? v8_position(process, shared, step.operands[0] >> 1) : -1
		};
	}
	if (found.all[found.count - 1].shared != places->all[0].shared)
		return false;
	*places = found;
	return true;
}

#include "unwind/expression.h"

#include <dwarf.h>

#define MAX_DEPTH 16

struct operands {
	uint64_t values[MAX_DEPTH];
	size_t count;
};

static bool push(struct operands *stack, uint64_t value)
{
	if (stack->count == MAX_DEPTH)
		return false;
	stack->values[stack->count++] = value;
	return true;
}

static bool pop(struct operands *stack, uint64_t *value)
{
	if (!stack->count)
		return false;
	*value = stack->values[--stack->count];
	return true;
}

static bool apply_binary(struct operands *stack, uint8_t atom)
{
	uint64_t a, b;

	if (!pop(stack, &b) || !pop(stack, &a))
		return false;
	switch (atom) {
	case DW_OP_plus:
		return push(stack, a + b);
	case DW_OP_minus:
		return push(stack, a - b);
	case DW_OP_mul:
		return push(stack, a * b);
	case DW_OP_and:
		return push(stack, a & b);
	case DW_OP_or:
		return push(stack, a | b);
	case DW_OP_shl:
		return push(stack, b < 64 ? a << b : 0);
	case DW_OP_shr:
		return push(stack, b < 64 ? a >> b : 0);
	case DW_OP_ge:
		return push(stack, (int64_t)a >= (int64_t)b);
	case DW_OP_lt:
		return push(stack, (int64_t)a < (int64_t)b);
	default:
		return false;
	}
}

/* A PLT stub's CFA depends on the pc, which has the return column's number on x86. */
static bool read_register(const struct snapshot *frame, uint64_t number, uint64_t *value)
{
	const struct machine *machine = machine_for(frame->abi);

	*value = frame->pc;
	return (number == machine->return_column && !machine->has_link_register) ||
	       frame_get(frame, number, value);
}

static bool apply(struct operands *stack, const Dwarf_Op *op, const struct snapshot *frame,
		  const uint64_t *cfa)
{
	uint64_t value;

	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(stack, op->atom - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_consts:
		return push(stack, op->number);
	case DW_OP_breg0 ... DW_OP_breg31:
		return read_register(frame, op->atom - DW_OP_breg0, &value) &&
		       push(stack, value + op->number);
	case DW_OP_bregx:
		return read_register(frame, op->number, &value) && push(stack, value + op->number2);
	case DW_OP_call_frame_cfa:
		return cfa && push(stack, *cfa);
	case DW_OP_plus_uconst:
		return pop(stack, &value) && push(stack, value + op->number);
	case DW_OP_deref:
		return pop(stack, &value) && frame_load(frame, value, &value) && push(stack, value);
	case DW_OP_dup:
		return pop(stack, &value) && push(stack, value) && push(stack, value);
	case DW_OP_drop:
		return pop(stack, &value);
	default:
		return apply_binary(stack, op->atom);
	}
}

bool expression_evaluate(const Dwarf_Op *ops, size_t count, const struct snapshot *frame,
			 const uint64_t *cfa, uint64_t *result)
{
	struct operands stack = {};
	bool ends_in_value = count && ops[count - 1].atom == DW_OP_stack_value;

	if (count == 1 && ops[0].atom == DW_OP_regx)
		return read_register(frame, ops[0].number, result);
	for (size_t i = 0; i < count - ends_in_value; i++)
		if (!apply(&stack, &ops[i], frame, cfa))
			return false;
	if (!pop(&stack, result))
		return false;
	if (machine_for(frame->abi)->word_bytes == 4)
		*result &= UINT32_MAX;
	return !cfa || ends_in_value || frame_load(frame, *result, result);
}

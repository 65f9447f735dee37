#include "unwind/x86_epilogue.h"

#include "base/numbers.h"
#include "unwind/x86_decode.h"

#define MAX_STEPS 4096
#define MAX_PENDING 64
#define MAX_TARGETS 256
#define MAX_FRAME_BYTES (1 << 24)
#define WORD 8
#define NO_CALL INT64_MIN

/* rbp, rbx and r12 to r15, in the order of struct machine. */
static const uint8_t preserved[] = { X86_RBP, 3, 12, 13, 14, 15 };

/* One way through the code. Stack positions count from the frame's own rsp, or from its rbp. */
struct path {
	uint64_t offset;
	bool is_from_rbp;
	int64_t sp;
	int64_t untouched; /* from here up the stack is as the frame has it now */
	int64_t highest_call;
	uint32_t calls;
	/* A bit for each register. */
	uint16_t overwritten;
	uint16_t restored;
	int64_t restored_from[X86_REGISTERS];
};

struct search {
	const struct binary *binary;
	struct path pending[MAX_PENDING];
	size_t pending_count;
	uint64_t targets[MAX_TARGETS];
	size_t target_count;
	uint64_t window_offset;
	size_t window_size;
	uint8_t window[512];
};

enum outcome {
	GOES_ON,
	ENDS,
	RETURNS
};

static bool fetch(struct search *search, struct path *path, struct x86_instruction *instruction)
{
	uint64_t size = binary_size(search->binary);
	uint64_t at = path->offset - search->window_offset;

	if (at >= search->window_size || search->window_size - at < X86_MAX_INSTRUCTION_BYTES) {
		at = 0;
		search->window_offset = path->offset;
		search->window_size =
			min_u64(sizeof(search->window), less_or_zero(size, path->offset));
		if (!binary_read(search->binary, path->offset, search->window, search->window_size))
			search->window_size = 0;
	}

	struct cursor in = cursor_over(search->window + at, search->window_size - at, 0, false);

	if (!x86_decode(&in, instruction))
		return false;
	path->offset += in.position;
	return true;
}

static void postpone(struct search *search, const struct path *path, int64_t distance)
{
	uint64_t target = path->offset + distance;

	for (size_t i = 0; i < search->target_count; i++)
		if (search->targets[i] == target)
			return;
	if (search->target_count == MAX_TARGETS || search->pending_count == MAX_PENDING)
		return;
	search->targets[search->target_count++] = target;
	search->pending[search->pending_count] = *path;
	search->pending[search->pending_count++].offset = target;
}

/* A call may never return, and what follows it is then another function's code. */
static struct path take_path_with_fewest_calls(struct search *search)
{
	struct path *best = search->pending;

	for (size_t i = 0; i < search->pending_count; i++)
		if (search->pending[i].calls <= best->calls)
			best = &search->pending[i];

	struct path path = *best;

	*best = search->pending[--search->pending_count];
	return path;
}

static enum outcome move_sp(struct path *path, int64_t bytes)
{
	path->sp += bytes;
	if (path->sp > path->untouched)
		path->untouched = path->sp;
	return GOES_ON;
}

/* A slot that this path has pushed gives back the value that the register had before. */
static enum outcome pop(struct path *path, uint8_t reg)
{
	if (path->sp == path->untouched) {
		path->restored |= 1 << reg;
		path->restored_from[reg] = path->sp;
	}
	path->overwritten &= ~(1 << reg);
	move_sp(path, WORD);
	return reg == X86_RSP ? ENDS : GOES_ON;
}

static enum outcome load_sp_from_rbp(struct path *path, int64_t displacement)
{
	if ((path->overwritten | path->restored) >> X86_RBP & 1)
		return ENDS;
	*path = (struct path){ .offset = path->offset,
			       .is_from_rbp = true,
			       .sp = displacement,
			       .untouched = displacement,
			       .highest_call = NO_CALL,
			       .calls = path->calls,
			       .overwritten = path->overwritten | path->restored };
	return GOES_ON;
}

static enum outcome write_sp(struct path *path, const struct x86_instruction *instruction)
{
	bool is_arithmetic = instruction->opcode == 0x81 || instruction->opcode == 0x83;

	if (!instruction->is_64_bit)
		return ENDS;
	if (is_arithmetic && instruction->extension == 0) /* add */
		return move_sp(path, instruction->immediate);
	if (is_arithmetic && instruction->extension == 5) /* sub */
		return move_sp(path, -instruction->immediate);
	if (instruction->opcode == 0x8d && instruction->base == X86_RSP) /* lea */
		return move_sp(path, instruction->displacement);
	if (instruction->opcode == 0x8d && instruction->base == X86_RBP)
		return load_sp_from_rbp(path, instruction->displacement);
	if (instruction->opcode == 0x89 && instruction->reg == X86_RBP) /* mov */
		return load_sp_from_rbp(path, 0);
	return ENDS;
}

static enum outcome call(struct search *search, struct path *path)
{
	/* If one with arguments on the stack never returns, no later check would notice. */
	path->calls += path->sp < 0 ? MAX_TARGETS : 1;
	if (path->sp > path->highest_call)
		path->highest_call = path->sp;
	postpone(search, path, 0);
	return ENDS;
}

static enum outcome step(struct search *search, struct path *path)
{
	struct x86_instruction instruction;

	if (!fetch(search, path, &instruction))
		return ENDS;
	switch (instruction.opcode) {
	case 0xc3:
		return RETURNS;
	case 0x50 ... 0x57: /* push */
	case 0x68:
	case 0x6a:
		return move_sp(path, -WORD);
	case 0x58 ... 0x5f:
		return pop(path, instruction.reg);
	case 0xc9: /* leave */
		return load_sp_from_rbp(path, 0) == ENDS ? ENDS : pop(path, X86_RBP);
	case 0x70 ... 0x7f: /* conditional jumps */
	case 0xe3:
	case X86_ESCAPE + 0x80 ... X86_ESCAPE + 0x8f:
		postpone(search, path, instruction.immediate);
		return GOES_ON;
	case 0xe9: /* jmp */
	case 0xeb:
		postpone(search, path, instruction.immediate);
		return ENDS;
	case 0xe8:
		return call(search, path);
	case 0xff: /* inc, dec, call, jmp and push */
		if (instruction.extension == 2)
			return call(search, path);
		if (instruction.extension == 6)
			return move_sp(path, -WORD);
		return instruction.extension < 2 ? GOES_ON : ENDS;
	default:
		break;
	}

	uint8_t destination = x86_destination(&instruction);

	if (destination == X86_RSP)
		return write_sp(path, &instruction);
	if (destination != X86_NO_REGISTER)
		path->overwritten |= 1 << destination;
	return GOES_ON;
}

/*
 * A path that has run on into the next function returns with the stack as it was at the call. A
 * true one returns from higher up, and the ABI has the stack aligned at each call.
 */
static bool to_rule(const struct path *path, struct frame_rule *rule)
{
	const struct machine *machine = machine_for(ABI_X86_64);
	int64_t cfa = path->sp + WORD;

	if (path->sp != path->untouched || cfa <= 0 || cfa > MAX_FRAME_BYTES ||
	    (path->highest_call != NO_CALL && (cfa - path->highest_call) % 16))
		return false;
	*rule = (struct frame_rule){ .kind = FRAME_PLAIN,
				     .is_inferred = true,
				     .cfa_register = path->is_from_rbp ? machine->preserved[0]
								       : machine->sp,
				     .cfa_offset = cfa,
				     .return_offset = -WORD };
	for (size_t i = 0; i < ARRAY_SIZE(preserved); i++) {
		int64_t from = path->restored >> preserved[i] & 1
				       ? path->restored_from[preserved[i]] - cfa
				       : 0;

		if (path->overwritten >> preserved[i] & 1 || from < INT16_MIN)
			return false;
		rule->saved_at[i] = from;
	}
	return true;
}

struct frame_rule x86_epilogue_rule(const struct binary *binary, uint64_t pc_offset,
				    bool is_in_call)
{
	struct search search = { .binary = binary };
	struct frame_rule rule;
	size_t steps = 0;

	postpone(&search,
		 &(struct path){ .offset = pc_offset, .highest_call = is_in_call ? 0 : NO_CALL },
		 0);
	while (search.pending_count) {
		struct path path = take_path_with_fewest_calls(&search);
		enum outcome outcome = GOES_ON;

		while (outcome == GOES_ON && steps++ < MAX_STEPS)
			outcome = step(&search, &path);
		if (outcome == RETURNS && to_rule(&path, &rule))
			return rule;
	}
	return (struct frame_rule){ .kind = FRAME_UNDESCRIBED };
}

#include "unwind/arm64_epilogue.h"

#define LINK 30
#define SP 31
#define MAX_PENDING 32
#define MAX_FRAME_BYTES 4096

/* Where a register's value came from, unless from the stack at that offset from the first sp. */
#define UNCHANGED INT32_MIN
#define LOST (INT32_MIN + 1)

struct register_state {
	int32_t source;
	int32_t stored_at; /* by this path, or UNCHANGED */
	int32_t stored_source;
};

struct path {
	size_t next;
	int32_t sp;
	struct register_state registers[32];
};

enum outcome {
	GOES_ON,
	FORKS,
	RETURNS,
	GIVES_UP
};

static int32_t field(uint32_t instruction, int low, int bits)
{
	return instruction >> low & ((1U << bits) - 1);
}

static int32_t signed_field(uint32_t instruction, int low, int bits)
{
	return (int32_t)(instruction << (32 - low - bits)) >> (32 - bits);
}

static void transfer(struct register_state *state, bool is_load, int32_t address)
{
	if (!is_load)
		*state = (struct register_state){ state->source, address, state->source };
	else
		state->source = address == state->stored_at ? state->stored_source : address;
}

/* ldp, stp, ldr and str of 64-bit registers, relative to sp. */
static void access_stack(struct path *path, uint32_t instruction)
{
	bool is_pair = (instruction & 0xfe000000) == 0xa8000000;
	bool is_indexed = (instruction & 0xffa00400) == 0xf8000400;
	bool is_plain = (instruction & 0xff800000) == 0xf9000000;

	if (field(instruction, 5, 5) != SP || !(is_pair || is_indexed || is_plain))
		return;

	int32_t offset = is_pair      ? 8 * signed_field(instruction, 15, 7)
			 : is_indexed ? signed_field(instruction, 12, 9)
				      : 8 * field(instruction, 10, 12);
	bool moves_sp = is_pair ? field(instruction, 23, 1) : is_indexed;
	bool moves_after = moves_sp && !field(instruction, is_pair ? 24 : 11, 1);
	int32_t address = path->sp + (moves_after ? 0 : offset);
	bool is_load = field(instruction, 22, 1);

	transfer(&path->registers[field(instruction, 0, 5)], is_load, address);
	if (is_pair)
		transfer(&path->registers[field(instruction, 10, 5)], is_load, address + 8);
	if (moves_sp)
		path->sp += offset;
}

/* An add or a sub, of a constant or of a register. */
static bool computes_sp(uint32_t instruction)
{
	return (instruction & 0x3f80001f) == 0x1100001f || (instruction & 0x3fe0001f) == 0x0b20001f;
}

/* With FORKS, `*target` is the other way to go on. */
static enum outcome step(struct path *path, uint32_t instruction, size_t *target)
{
	size_t here = path->next++;

	if ((instruction & 0xfffff000) == 0xd65f0000) /* ret, retaa, retab */
		return RETURNS;
	if (!instruction || (instruction & 0xfeff0000) == 0xd61f0000 ||
	    (instruction & 0xffe0001f) == 0xd4200000) /* udf, br, brk */
		return GIVES_UP;
	if ((instruction & 0xff000000) == 0x54000000 || (instruction & 0x7c000000) == 0x34000000) {
		bool tests_bit = (instruction & 0x7e000000) == 0x36000000; /* else b.cond or cbz */

		*target = here + signed_field(instruction, 5, tests_bit ? 14 : 19);
		return FORKS;
	}
	if (instruction >> 26 == 0x05) /* b */
		path->next = here + signed_field(instruction, 0, 26);
	else if (instruction >> 26 == 0x25 ||
		 (instruction & 0xfeff0000) == 0xd63f0000) /* bl, blr */
		path->registers[LINK].source = LOST;
	else if ((instruction & 0xbfc003ff) == 0x910003ff) /* add or sub sp, sp, #constant */
		path->sp += (field(instruction, 30, 1) ? -1 : 1) * field(instruction, 10, 12);
	else if (computes_sp(instruction))
		return GIVES_UP;
	else
		access_stack(path, instruction);
	return GOES_ON;
}

static bool to_offset(const struct path *path, int number, int16_t *from_cfa)
{
	int32_t source = path->registers[number].source;

	if (source != UNCHANGED && (source < 0 || source >= path->sp))
		return false;
	*from_cfa = source == UNCHANGED ? 0 : source - path->sp;
	return true;
}

static bool to_rule(const struct path *path, struct frame_rule *rule)
{
	const struct machine *machine = machine_for(ABI_ARM64);

	*rule = (struct frame_rule){
		.kind = FRAME_PLAIN, .is_inferred = true, .cfa_register = SP, .cfa_offset = path->sp
	};
	if (path->sp < 0 || path->sp > MAX_FRAME_BYTES)
		return false;
	for (size_t i = 0; i < machine->preserved_count; i++)
		if (!to_offset(path, machine->preserved[i], &rule->saved_at[i]))
			return false;
	return to_offset(path, LINK, &rule->return_offset);
}

struct frame_rule arm64_epilogue_rule(const uint32_t *image, size_t count, size_t next)
{
	bool is_visited[ARM64_IMAGE_WORDS] = {};
	struct path pending[MAX_PENDING];
	size_t pending_count = 1;
	struct frame_rule rule;

	pending[0] = (struct path){ .next = next };
	for (int number = 0; number <= SP; number++)
		pending[0].registers[number] = (struct register_state){ UNCHANGED, UNCHANGED };
	while (pending_count) {
		struct path path = pending[--pending_count];
		enum outcome outcome = GOES_ON;
		size_t target;

		while (outcome <= FORKS && path.next < count && !is_visited[path.next]) {
			is_visited[path.next] = true;
			outcome = step(&path, image[path.next], &target);
			if (outcome == FORKS && pending_count < MAX_PENDING) {
				pending[pending_count] = path;
				pending[pending_count++].next = target;
			}
		}
		if (outcome == RETURNS && to_rule(&path, &rule))
			return rule;
	}
	return (struct frame_rule){ .kind = FRAME_UNDESCRIBED };
}

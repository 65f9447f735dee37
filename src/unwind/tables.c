#include "unwind/tables.h"

#include <dwarf.h>

#include "base/numbers.h"
#include "binary/vdso.h"
#include "unwind/arm64_epilogue.h"
#include "unwind/cfi.h"
#include "unwind/expression.h"
#include "unwind/go_rules.h"
#include "unwind/x86_epilogue.h"

/* ld.so's entry code has no unwind entry, and calls the constructors from within this reach. */
#define ENTRY_CODE_BYTES 0x60

struct tables {
	const struct binary *binary;
	struct go_table *go; /* NULL unless it is a Go program */
	struct parsed_file cfi;
	/* The last row that was found. A frame that no rule can express needs it each time. */
	bool has_row;
	uint64_t row_offset;
	struct cfi_row row;
};

struct tables *tables_open(struct binary *binary, struct sandbox *sandbox)
{
	struct tables *tables = binary_is_unchanged(binary) ? calloc(1, sizeof(*tables)) : NULL;

	if (!tables)
		return NULL;

	scoped(sections) struct sections sections;

	sections_init(&sections, binary);
	tables->binary = binary;
	tables->go = go_table_open(&sections);
	tables->cfi = cfi_open(binary, sandbox);
	return tables;
}

void tables_close(struct tables *tables)
{
	if (!tables)
		return;
	go_table_close(tables->go);
	parsed_file_close(&tables->cfi);
	free(tables);
}

uint64_t tables_bytes(const struct tables *tables)
{
	return sizeof(*tables) + tables->row.table_bytes +
	       (tables->go ? go_table_bytes(tables->go) : 0);
}

/* NULL if no entry covers the offset. The result lasts until the next call. */
static const struct cfi_row *find_row(struct tables *tables, uint64_t offset)
{
	uint64_t address;

	if (!tables->has_row || tables->row_offset != offset)
		tables->has_row = binary_address(tables->binary, offset, &address) &&
				  cfi_find(&tables->cfi, address, &tables->row);
	tables->row_offset = offset;
	return tables->has_row ? &tables->row : NULL;
}

static bool is_unchanged(const struct cfi_place *place)
{
	/* libdw calls some registers undefined that the ABI preserves. */
	return place->kind == PLACE_NOT_SAVED || place->kind == PLACE_UNDEFINED;
}

/* The caller's sp is the CFA, except in code that switches stacks, as longjmp does. */
static bool sp_is_cfa(const struct cfi_row *row, const struct cfi_place *sp)
{
	const Dwarf_Op *ops = row->ops + sp->first_op;

	return is_unchanged(sp) || (sp->op_count == 2 && ops[0].atom == DW_OP_call_frame_cfa &&
				    ops[1].atom == DW_OP_stack_value);
}

/* False unless the CFA is a register plus an offset, or a stack slot plus one, as in OCaml. */
static bool condense_cfa(const struct cfi_row *row, const struct machine *machine,
			 struct frame_rule *rule)
{
	const Dwarf_Op *ops = row->ops + row->cfa.first_op;
	size_t count = row->cfa.op_count;

	if (count == 1 && ops->atom == DW_OP_bregx && ops->number < SNAPSHOT_REGISTERS &&
	    ops->number2 <= INT32_MAX) {
		rule->cfa_register = ops->number;
		rule->cfa_offset = ops->number2;
		return true;
	}
	if (count != 3 || ops[0].atom != DW_OP_breg0 + machine->sp || ops[0].number > UINT16_MAX ||
	    ops[1].atom != DW_OP_deref || ops[2].atom != DW_OP_plus_uconst ||
	    ops[2].number > INT32_MAX)
		return false;
	rule->stack_switch = SWITCH_TO_SLOT;
	rule->slot_offset = ops[0].number;
	rule->cfa_register = machine->sp;
	rule->cfa_offset = ops[2].number;
	return true;
}

static struct frame_rule condense(const struct cfi_row *row, const struct machine *machine)
{
	const struct cfi_place *return_place = &row->registers[row->return_column];
	struct frame_rule complex = { .kind = FRAME_COMPLEX, .is_signal = row->is_signal };
	struct frame_rule rule = { .kind = FRAME_PLAIN, .return_offset = return_place->offset };

	if (return_place->kind == PLACE_UNDEFINED)
		return (struct frame_rule){ .kind = FRAME_END };
	if (return_place->kind == PLACE_ELSEWHERE || row->return_column != machine->return_column ||
	    !condense_cfa(row, machine, &rule) || !sp_is_cfa(row, &row->registers[machine->sp]))
		return complex;
	/* OCaml marks a switch as a signal frame, only so that gdb lets the stack go backwards. */
	if (row->is_signal && !rule.stack_switch)
		return complex;
	for (size_t i = 0; i < machine->preserved_count; i++) {
		const struct cfi_place *place = &row->registers[machine->preserved[i]];

		if (place->kind == PLACE_ELSEWHERE)
			return complex;
		rule.saved_at[i] = place->offset;
	}
	return rule;
}

/* musl's and Go's trampolines, and the arm64 vDSO's, have no unwind entry to say what they are. */
static bool is_trampoline(const struct tables *tables, const struct machine *machine,
			  uint64_t pc_offset)
{
	size_t size = machine->trampoline_bytes;
	uint8_t code[32];

	return size && pc_offset >= size &&
	       binary_read(tables->binary, pc_offset - size, code, 2 * size) &&
	       memmem(code, 2 * size, machine->trampoline, size);
}

/*
 * A handler returns to the very start of a 32-bit trampoline, so the byte before it has no entry,
 * or another's. Gives the offset whose entry describes the frame.
 */
static uint64_t skip_to_i386_trampoline(const struct tables *tables, const struct machine *machine,
					uint64_t offset)
{
	uint8_t code[8];

	if (machine != machine_for(ABI_I386) ||
	    !binary_read(tables->binary, offset + 1, code, sizeof(code)))
		return offset;
	/* pop %eax; mov $119,%eax; int $0x80. And the same with rt_sigreturn, without the pop. */
	if (!memcmp(code, "\x58\xb8\x77\0\0\0\xcd\x80", 8) ||
	    !memcmp(code, "\xb8\xad\0\0\0\xcd\x80", 7))
		return offset + 1;
	return offset;
}

static bool follows_x86_syscall(const struct tables *tables, uint64_t pc_offset)
{
	uint8_t code[2];

	return pc_offset > sizeof(code) &&
	       binary_read(tables->binary, pc_offset - sizeof(code), code, sizeof(code)) &&
	       (!memcmp(code, "\x0f\x05", 2) || !memcmp(code, "\xcd\x80", 2));
}

static bool is_entry_code(struct tables *tables, uint64_t offset)
{
	uint64_t entry = binary_entry(tables->binary);
	uint64_t address;

	if (!entry || !binary_address(tables->binary, offset, &address) ||
	    address - entry >= ENTRY_CODE_BYTES)
		return false;

	return !find_row(tables, offset - (address - entry));
}

/* In musl's clone, a new thread starts with: xor %ebp,%ebp; pop %rdi; call *%r9. */
static bool follows_musl_thread_start(const struct tables *tables, uint64_t pc_offset)
{
	uint8_t code[6];

	return pc_offset > sizeof(code) &&
	       binary_read(tables->binary, pc_offset - sizeof(code), code, sizeof(code)) &&
	       !memcmp(code, "\x31\xed\x5f\x41\xff\xd1", sizeof(code));
}

static struct frame_rule arm64_vdso_rule(const struct binary *vdso, uint64_t pc_offset)
{
	uint32_t image[ARM64_IMAGE_WORDS];
	size_t count = min_u64(binary_size(vdso) / sizeof(*image), ARM64_IMAGE_WORDS);

	if (!binary_read(vdso, 0, image, count * sizeof(*image)))
		count = 0;
	return arm64_epilogue_rule(image, count, pc_offset / sizeof(*image));
}

static struct frame_rule rule_without_entry(struct tables *tables, const struct machine *machine,
					    uint64_t offset, bool is_exact)
{
	uint64_t pc_offset = offset + !is_exact;

	if (is_entry_code(tables, offset))
		return (struct frame_rule){ .kind = FRAME_END };
	if (machine == machine_for(ABI_ARM64) && !strcmp(binary_path(tables->binary), VDSO_PATH))
		return arm64_vdso_rule(tables->binary, pc_offset);
	if (machine != machine_for(ABI_X86_64))
		return (struct frame_rule){ .kind = FRAME_UNDESCRIBED };
	if (follows_musl_thread_start(tables, pc_offset))
		return (struct frame_rule){ .kind = FRAME_END };
	return x86_epilogue_rule(tables->binary, pc_offset,
				 !is_exact && !follows_x86_syscall(tables, pc_offset));
}

struct frame_rule tables_rule(struct tables *tables, const struct machine *machine, uint64_t offset,
			      bool is_exact)
{
	struct frame_rule rule;

	if (is_trampoline(tables, machine, offset + !is_exact))
		return (struct frame_rule){ .kind = FRAME_SIGNAL, .is_signal = true };
	if (go_rule(tables->go, tables->binary, machine, offset, is_exact, &rule))
		return rule;

	const struct cfi_row *row = find_row(
		tables, is_exact ? offset : skip_to_i386_trampoline(tables, machine, offset));

	/* glibc's clone ends its entry just before the syscall, as it is untrue for the child. */
	if (!row && !is_exact && !machine->has_link_register &&
	    follows_x86_syscall(tables, offset + 1))
		row = find_row(tables, offset - 2);
	if (row)
		return condense(row, machine);
	/* Without its tables, nothing says that the code has no entry. */
	if (tables->cfi.has_failed)
		return (struct frame_rule){ .kind = FRAME_STOP };
	return rule_without_entry(tables, machine, offset, is_exact);
}

static bool is_preserved(const struct machine *machine, int number)
{
	return memchr(machine->preserved, number, machine->preserved_count) ||
	       (machine->has_link_register && number == machine->return_column);
}

bool tables_cross(struct tables *tables, uint64_t offset, bool is_exact,
		  const struct snapshot *frame, struct snapshot *caller)
{
	const struct machine *machine = machine_for(frame->abi);
	struct frame_rule rule;

	if (go_rule(tables->go, tables->binary, machine, offset, false, &rule))
		return go_cross(frame, caller);

	const struct cfi_row *row = find_row(
		tables, is_exact ? offset : skip_to_i386_trampoline(tables, machine, offset));
	uint64_t cfa, value;

	if (!row || !expression_evaluate(row->ops + row->cfa.first_op, row->cfa.op_count, frame,
					 NULL, &cfa))
		return false;
	frame_set(caller, machine->sp, cfa);
	for (int number = 0; number < SNAPSHOT_REGISTERS; number++) {
		const struct cfi_place *place = &row->registers[number];

		if (is_unchanged(place)
			    ? is_preserved(machine, number) && frame_get(frame, number, &value)
			    : expression_evaluate(row->ops + place->first_op, place->op_count,
						  frame, &cfa, &value))
			frame_set(caller, number, value);
	}
	return frame_get(caller, row->return_column, &caller->pc);
}

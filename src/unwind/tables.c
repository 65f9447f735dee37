#include "unwind/tables.h"

#include <dwarf.h>
#include <gelf.h>

#include "base/numbers.h"
#include "binary/vdso.h"
#include "unwind/arm64_epilogue.h"
#include "unwind/expression.h"
#include "unwind/go_rules.h"
#include "unwind/x86_epilogue.h"

/* libdw reads a section whole, and for .debug_frame all the other debug sections too. */
#define MAX_TABLE_BYTES (64 * MIB)
#define BYTES_PER_LOOKUP 128 /* libdw keeps each entry that it has found */
/* ld.so's entry code has no unwind entry, and calls the constructors from within this reach. */
#define ENTRY_CODE_BYTES 0x60

struct tables {
	const struct binary *binary;
	Elf *elf;
	struct go_table *go; /* NULL unless it is a Go program */
	Dwarf_CFI *eh_frame;
	Dwarf *dwarf; /* opened when .eh_frame first fails */
	uint64_t bytes;
	uint64_t debug_bytes; /* 0 if there is no .debug_frame left to try */
};

static bool is_debug_section(const char *name, const char *rest)
{
	name += *name == '.';
	name += *name == 'z';
	return !strncmp(name, "debug_", 6) && (!rest || !strcmp(name + 6, rest));
}

static void measure_sections(struct tables *tables)
{
	bool has_debug_frame = false;
	size_t names;

	if (elf_getshdrstrndx(tables->elf, &names))
		return;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(tables->elf, section));) {
		GElf_Shdr header;
		const char *name = gelf_getshdr(section, &header)
					   ? elf_strptr(tables->elf, names, header.sh_name)
					   : NULL;

		if (!name)
			continue;

		uint64_t size = min_u64(header.sh_size, 2 * MAX_TABLE_BYTES);

		if (!strncmp(name, ".eh_frame", 9))
			tables->bytes += size;
		else if (is_debug_section(name, NULL))
			tables->debug_bytes += header.sh_flags & SHF_COMPRESSED ? 4 * size : size;
		has_debug_frame |= is_debug_section(name, "frame");
	}
	if (!has_debug_frame || tables->debug_bytes > MAX_TABLE_BYTES)
		tables->debug_bytes = 0;
}

static void open_go_table(struct tables *tables)
{
	scoped(sections) struct sections sections;

	sections_init(&sections, tables->binary);
	tables->go = go_table_open(&sections);
	if (tables->go)
		tables->bytes += go_table_bytes(tables->go);
}

struct tables *tables_open(const struct binary *binary)
{
	scoped(free) struct tables *tables = calloc(1, sizeof(*tables));

	if (!tables || !(tables->elf = binary_begin_elf(binary)))
		return NULL;
	tables->binary = binary;
	measure_sections(tables);
	if (tables->bytes <= MAX_TABLE_BYTES)
		tables->eh_frame = dwarf_getcfi_elf(tables->elf);
	else
		tables->bytes = 0;
	open_go_table(tables);
	return move(tables);
}

void tables_close(struct tables *tables)
{
	if (!tables)
		return;
	go_table_close(tables->go);
	dwarf_cfi_end(tables->eh_frame);
	dwarf_end(tables->dwarf);
	elf_end(tables->elf);
	free(tables);
}

uint64_t tables_bytes(const struct tables *tables)
{
	return tables->bytes;
}

/* The caller frees the result. */
static Dwarf_Frame *find_row(struct tables *tables, uint64_t offset)
{
	Dwarf_Frame *row;
	uint64_t address;

	if (!binary_address(tables->binary, offset, &address))
		return NULL;
	if (tables->eh_frame && dwarf_cfi_addrframe(tables->eh_frame, address, &row) == 0)
		return row;
	if (tables->debug_bytes) {
		tables->dwarf = dwarf_begin_elf(tables->elf, DWARF_C_READ, NULL);
		tables->bytes += tables->debug_bytes;
		tables->debug_bytes = 0;
	}

	Dwarf_CFI *debug_frame = tables->dwarf ? dwarf_getcfi(tables->dwarf) : NULL;

	return debug_frame && dwarf_cfi_addrframe(debug_frame, address, &row) == 0 ? row : NULL;
}

struct location {
	enum {
		NOT_SAVED,
		UNDEFINED,
		AT_CFA_OFFSET,
		ELSEWHERE
	} kind;
	int16_t offset;
	Dwarf_Op *ops;
	size_t count;
	Dwarf_Op storage[3];
};

static void locate(Dwarf_Frame *row, int number, struct location *out)
{
	*out = (struct location){ .kind = ELSEWHERE };
	if (dwarf_frame_register(row, number, out->storage, &out->ops, &out->count)) {
		out->count = 0;
	} else if (!out->count) {
		out->kind = out->ops ? UNDEFINED : NOT_SAVED;
	} else if (out->count == 2 && out->ops[0].atom == DW_OP_call_frame_cfa &&
		   out->ops[1].atom == DW_OP_plus_uconst) {
		out->offset = (int16_t)out->ops[1].number;
		if (out->offset && out->offset == (int64_t)out->ops[1].number)
			out->kind = AT_CFA_OFFSET;
	}
}

/* The caller's sp is the CFA, except in code that switches stacks, as longjmp does. */
static bool sp_is_cfa(const struct location *sp)
{
	return sp->kind == NOT_SAVED || sp->kind == UNDEFINED ||
	       (sp->count == 2 && sp->ops[0].atom == DW_OP_call_frame_cfa &&
		sp->ops[1].atom == DW_OP_stack_value);
}

/* False unless the CFA is a register plus an offset, or a word of the stack plus one, as in OCaml.
 */
static bool condense_cfa(Dwarf_Frame *row, const struct machine *machine, struct frame_rule *rule)
{
	Dwarf_Op *ops;
	size_t count;

	if (dwarf_frame_cfa(row, &ops, &count))
		return false;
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

static struct frame_rule condense(Dwarf_Frame *row, const struct machine *machine)
{
	struct frame_rule complex = { .kind = FRAME_COMPLEX };
	int return_column = dwarf_frame_info(row, NULL, NULL, &complex.is_signal);
	struct frame_rule rule = { .kind = FRAME_PLAIN };
	struct location where;

	locate(row, return_column, &where);
	if (where.kind == UNDEFINED)
		return (struct frame_rule){ .kind = FRAME_END };
	if (where.kind == ELSEWHERE || return_column != machine->return_column ||
	    !condense_cfa(row, machine, &rule))
		return complex;
	/* OCaml marks a switch as a signal frame, only so that gdb lets the stack go backwards. */
	if (complex.is_signal && !rule.stack_switch)
		return complex;
	rule.return_offset = where.offset;
	locate(row, machine->sp, &where);
	if (!sp_is_cfa(&where))
		return complex;
	/* libdw calls some registers undefined that the ABI preserves, so that means unchanged. */
	for (size_t i = 0; i < machine->preserved_count; i++) {
		locate(row, machine->preserved[i], &where);
		if (where.kind == ELSEWHERE)
			return complex;
		rule.saved_at[i] = where.offset;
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

	scoped(free) Dwarf_Frame *entry_row = find_row(tables, offset - (address - entry));

	return !entry_row;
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

	scoped(free) Dwarf_Frame *row = find_row(
		tables, is_exact ? offset : skip_to_i386_trampoline(tables, machine, offset));

	tables->bytes += BYTES_PER_LOOKUP;
	/* glibc's clone ends its entry just before the syscall, as it is untrue for the child. */
	if (!row && !is_exact && !machine->has_link_register &&
	    follows_x86_syscall(tables, offset + 1))
		row = find_row(tables, offset - 2);
	if (row)
		return condense(row, machine);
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

	scoped(free) Dwarf_Frame *row = find_row(
		tables, is_exact ? offset : skip_to_i386_trampoline(tables, machine, offset));
	uint64_t cfa, value;
	Dwarf_Op *ops;
	size_t count;

	if (!row || dwarf_frame_cfa(row, &ops, &count) ||
	    !expression_evaluate(ops, count, frame, NULL, &cfa))
		return false;
	frame_set(caller, machine->sp, cfa);
	for (int number = 0; number < SNAPSHOT_REGISTERS; number++) {
		struct location where;

		locate(row, number, &where);
		if (where.kind == NOT_SAVED || where.kind == UNDEFINED
			    ? is_preserved(machine, number) && frame_get(frame, number, &value)
			    : expression_evaluate(where.ops, where.count, frame, &cfa, &value))
			frame_set(caller, number, value);
	}
	return frame_get(caller, dwarf_frame_info(row, NULL, NULL, NULL), &caller->pc);
}

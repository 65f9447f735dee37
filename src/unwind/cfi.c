#include "unwind/cfi.h"

#include <dwarf.h>
#include <string.h>

#include "binary/dwarf_image.h"
#include "binary/sections.h"

#define MAX_TABLE_BYTES (64 * MIB)
#define BYTES_PER_LOOKUP 128 /* libdw keeps each entry that it has found */

struct cfi {
	const struct binary *binary;
	Elf *elf;
	Dwarf_CFI *eh_frame;
	bool tried_debug_frame; /* it is opened when .eh_frame first fails */
	struct dwarf_image debug_frame;
	uint64_t bytes;
};

static void *open_cfi(struct binary *binary, struct binary *unused, uint64_t max_bytes)
{
	scoped(free) struct cfi *cfi = calloc(1, sizeof(*cfi));
	scoped(sections) struct sections sections;

	sections_init(&sections, binary);

	const Elf64_Shdr *section = sections_find(&sections, ".eh_frame");
	uint64_t size = section ? section->sh_size : 0;

	if (!cfi || !(cfi->elf = binary_begin_elf(binary)))
		return NULL;
	cfi->binary = binary;
	if (size <= max_bytes) {
		cfi->eh_frame = dwarf_getcfi_elf(cfi->elf);
		cfi->bytes = size;
	}
	return move(cfi);
}

static void close_cfi(void *state)
{
	struct cfi *cfi = state;

	dwarf_cfi_end(cfi->eh_frame);
	dwarf_image_deinit(&cfi->debug_frame);
	elf_end(cfi->elf);
	free(cfi);
}

/* The caller frees the result. */
static Dwarf_Frame *find_frame(struct cfi *cfi, uint64_t address)
{
	Dwarf_Frame *frame;

	cfi->bytes += BYTES_PER_LOOKUP;
	if (cfi->eh_frame && dwarf_cfi_addrframe(cfi->eh_frame, address, &frame) == 0)
		return frame;
	if (!cfi->tried_debug_frame) {
		cfi->tried_debug_frame = true;
		if (!dwarf_image_init_frames(&cfi->debug_frame, cfi->binary, MAX_TABLE_BYTES))
			dwarf_image_deinit(&cfi->debug_frame);
		cfi->bytes += cfi->debug_frame.copied_bytes;
	}

	Dwarf_CFI *table = cfi->debug_frame.dwarf ? dwarf_getcfi(cfi->debug_frame.dwarf) : NULL;

	return table && dwarf_cfi_addrframe(table, address, &frame) == 0 ? frame : NULL;
}

/* `used` counts the row's operations. */
static struct cfi_place add_expression(struct cfi_row *row, size_t *used, const Dwarf_Op *ops,
				       size_t count)
{
	struct cfi_place place = { PLACE_ELSEWHERE };

	if (count && count <= CFI_ROW_OPS - *used) {
		memcpy(row->ops + *used, ops, count * sizeof(*ops));
		place.first_op = *used;
		place.op_count = count;
		*used += count;
	}
	return place;
}

static struct cfi_place locate(Dwarf_Frame *frame, int number, struct cfi_row *row, size_t *used)
{
	Dwarf_Op storage[3], *ops;
	size_t count;

	if (dwarf_frame_register(frame, number, storage, &ops, &count))
		return (struct cfi_place){ PLACE_ELSEWHERE };
	if (!count)
		return (struct cfi_place){ ops ? PLACE_UNDEFINED : PLACE_NOT_SAVED };

	struct cfi_place place = add_expression(row, used, ops, count);

	if (count == 2 && ops[0].atom == DW_OP_call_frame_cfa && ops[1].atom == DW_OP_plus_uconst &&
	    ops[1].number && (int16_t)ops[1].number == (int64_t)ops[1].number) {
		place.kind = PLACE_AT_CFA_OFFSET;
		place.offset = (int16_t)ops[1].number;
	}
	return place;
}

static size_t answer_row(void *state, uint64_t address, struct binary *unused, void *answer)
{
	struct cfi *cfi = state;
	scoped(free) Dwarf_Frame *frame = find_frame(cfi, address);
	struct cfi_row *row = memset(answer, 0, offsetof(struct cfi_row, ops));
	bool is_signal = false;
	int return_column = frame ? dwarf_frame_info(frame, NULL, NULL, &is_signal) : -1;
	size_t used = 0, count;
	Dwarf_Op *ops;

	row->table_bytes = cfi->bytes;
	row->is_found = return_column >= 0 && return_column < SNAPSHOT_REGISTERS;
	row->is_signal = is_signal;
	row->return_column = return_column;
	if (row->is_found && dwarf_frame_cfa(frame, &ops, &count) == 0)
		row->cfa = add_expression(row, &used, ops, count);
	for (int number = 0; row->is_found && number < SNAPSHOT_REGISTERS; number++)
		row->registers[number] = locate(frame, number, row, &used);
	return offsetof(struct cfi_row, ops) + used * sizeof(*ops);
}

static const struct parser cfi_parser = { open_cfi, answer_row, close_cfi };

struct parsed_file cfi_open(struct binary *binary, struct sandbox *sandbox)
{
	return (struct parsed_file){ sandbox, &cfi_parser, binary, NULL, MAX_TABLE_BYTES };
}

bool cfi_find(struct parsed_file *cfi, uint64_t address, struct cfi_row *out)
{
	size_t size = parsed_file_ask(cfi, address, NULL, out, sizeof(*out));

	if (size < offsetof(struct cfi_row, ops)) {
		out->table_bytes = 0;
		return false;
	}

	int op_count = (size - offsetof(struct cfi_row, ops)) / sizeof(*out->ops);
	bool is_sound = out->return_column < SNAPSHOT_REGISTERS &&
			out->cfa.first_op + out->cfa.op_count <= op_count;

	for (size_t i = 0; i < SNAPSHOT_REGISTERS; i++)
		is_sound &= out->registers[i].first_op + out->registers[i].op_count <= op_count;
	return is_sound && out->is_found;
}

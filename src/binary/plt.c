#include "binary/plt.h"

#include "base/cursor.h"
#include "base/numbers.h"

#define STUB_BYTES 16
#define SHORT_STUB_BYTES 8

static void skip_if(struct cursor *in, const char *bytes)
{
	size_t size = strlen(bytes);

	if (cursor_left(in) >= size && memcmp(in->bytes + in->position, bytes, size) == 0)
		cursor_take(in, size);
}

/* The slot of the global offset table that a stub jumps through, or 0. */
static uint64_t slot_of_stub(const struct sections *sections, const Elf64_Shdr *plt,
			     uint64_t address)
{
	size_t size = plt->sh_entsize == SHORT_STUB_BYTES ? SHORT_STUB_BYTES : STUB_BYTES;
	uint64_t start = (address - plt->sh_addr) / size * size;
	uint8_t stub[STUB_BYTES];
	struct cursor in = cursor_over(stub, size, 0, false);

	if (!binary_read(sections->binary, plt->sh_offset + start, stub, size))
		return 0;
	skip_if(&in, "\xf3\x0f\x1e\xfa"); /* endbr64 */
	skip_if(&in, "\xf2");		  /* bnd */
	if (cursor_u16(&in) != 0x25ff)	  /* jmp *distance(%rip) */
		return 0;

	int32_t distance = cursor_u32(&in);

	return in.missing_bytes ? 0 : plt->sh_addr + start + in.position + distance;
}

struct slot {
	uint64_t address;
	uint64_t symbol_index;
};

static bool match_slot(void *context, const void *entry)
{
	struct slot *slot = context;
	const Elf64_Rela *relocation = entry;

	if (relocation->r_offset == slot->address)
		slot->symbol_index = ELF64_R_SYM(relocation->r_info);
	return relocation->r_offset != slot->address;
}

static bool name_slot(const struct sections *sections, const char *relocations, uint64_t address,
		      char name[MAX_NAME_BYTES])
{
	const Elf64_Shdr *table = sections_find_type(sections, SHT_DYNSYM);
	const Elf64_Shdr *names = table ? sections_at(sections, table->sh_link) : NULL;
	struct slot slot = { .address = address };
	Elf64_Sym symbol;

	if (!names || !address)
		return false;
	sections_scan(sections, sections_find(sections, relocations), sizeof(Elf64_Rela),
		      match_slot, &slot);
	return slot.symbol_index &&
	       binary_read(sections->binary, table->sh_offset + slot.symbol_index * sizeof(symbol),
			   &symbol, sizeof(symbol)) &&
	       binary_read_string(sections->binary, names->sh_offset + symbol.st_name, name,
				  MAX_NAME_BYTES);
}

bool plt_find(const struct sections *sections, uint64_t address, char name[MAX_NAME_BYTES])
{
	static const struct {
		const char *stubs;
		const char *relocations;
	} kinds[] = {
		{ ".plt", ".rela.plt" },
		{ ".plt.sec", ".rela.plt" },
		{ ".plt.got", ".rela.dyn" },
	};

	if (binary_machine(sections->binary) != EM_X86_64 || binary_is_32_bit(sections->binary))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		const Elf64_Shdr *plt = sections_find(sections, kinds[i].stubs);

		if (plt && address - plt->sh_addr < plt->sh_size)
			return name_slot(sections, kinds[i].relocations,
					 slot_of_stub(sections, plt, address), name);
	}
	return false;
}

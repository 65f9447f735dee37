#include "formats/xray/map.h"

#include <gelf.h>

#include "base/cursor.h"
#include "base/map.h"
#include "base/scoped.h"

#define SLEDS_SECTION "xray_instr_map"
#define FIRST_RELATIVE_VERSION 2
#define TEXT_ADDRESS 0x1000
#define FUNCTION_BYTES 16
#define MAX_SYMBOL_BYTES 4096

DEFINE_SCOPED(elf, Elf *, elf_end)

/* A place where a 64-bit program can be patched. Each function has a run of them. */
struct sled {
	uint64_t address;
	uint64_t function;
	uint8_t kind;
	uint8_t always_instrument;
	uint8_t version;
	uint8_t padding[13];
};

static void cleanup_map(struct map *map)
{
	map_deinit(map, NULL);
}

static bool add_symbols(Elf *elf, Elf_Scn *section, const GElf_Shdr *header, struct map *symbols)
{
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym symbol;

	for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
		char *name = elf_strptr(elf, header->sh_link, symbol.st_name);

		if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && name && *name &&
		    !map_put(symbols, symbol.st_value, name))
			return false;
	}
	return true;
}

static bool add_name(struct xray_map *map, const char *symbol)
{
	if (!vec_push(&map->names, NULL))
		return false;
	return !symbol ||
	       (map->names.items[map->names.count - 1] = strndup(symbol, MAX_SYMBOL_BYTES));
}

static int read_sleds(struct xray_map *map, struct cursor in, const GElf_Shdr *header,
		      const struct map *symbols, struct cb_error *err)
{
	uint64_t previous = 0;

	while (cursor_left(&in)) {
		uint64_t field_address = header->sh_addr + in.position + sizeof(uint64_t);
		struct cursor sled = cursor_split(&in, sizeof(struct sled));

		TRY(cursor_check(&in, SLEDS_SECTION, err));
		cursor_u64(&sled);
		uint64_t function = cursor_u64(&sled);
		cursor_u16(&sled);
		if (cursor_u8(&sled) >= FIRST_RELATIVE_VERSION)
			function += field_address;
		if (function != previous && !add_name(map, map_get(symbols, function)))
			return error_no_memory(err);
		previous = function;
	}
	return 0;
}

int xray_map_read(struct xray_map *map, void *bytes, size_t size, struct cb_error *err)
{
	elf_version(EV_CURRENT);

	scoped(elf) Elf *elf = elf_memory(bytes, size);
	scoped(map) struct map symbols = {};
	Elf_Data *sleds = NULL;
	GElf_Shdr sleds_header;
	size_t section_names;

	if (!elf || gelf_getclass(elf) != ELFCLASS64 || elf_getshdrstrndx(elf, &section_names) < 0)
		return error_set(err, -ENOEXEC, "not a 64-bit ELF file");
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;

		if (!gelf_getshdr(section, &header))
			continue;

		const char *name = elf_strptr(elf, section_names, header.sh_name);

		if ((header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM) &&
		    !add_symbols(elf, section, &header, &symbols))
			return error_no_memory(err);
		if (name && !strcmp(name, SLEDS_SECTION)) {
			sleds = elf_rawdata(section, NULL);
			sleds_header = header;
		}
	}
	if (!sleds || !sleds->d_buf)
		return error_set(err, -ENOEXEC,
				 "no section " SLEDS_SECTION
				 ": the program was not built with -fxray-instrument");
	return read_sleds(map,
			  cursor_over(sleds->d_buf, sleds->d_size, sleds_header.sh_offset, false),
			  &sleds_header, &symbols, err);
}

void xray_map_deinit(struct xray_map *map)
{
	vec_for_each(name, &map->names)
		free(*name);
	vec_deinit(&map->names);
}

enum {
	TEXT = 1,
	SLEDS,
	SYMBOLS,
	STRINGS,
	SECTIONS
};

static const char *const section_names[SECTIONS] = { "", ".text", SLEDS_SECTION, ".symtab",
						     ".strtab" };

static uint64_t strings_size(const char *const *strings, size_t count)
{
	uint64_t size = 0;

	for (size_t i = 0; i < count; i++)
		size += strlen(strings[i]) + 1;
	return size;
}

static void write_strings(FILE *out, const char *const *strings, size_t count)
{
	for (size_t i = 0; i < count; i++)
		fwrite(strings[i], 1, strlen(strings[i]) + 1, out);
}

static void write_headers(FILE *out, const char *const *names, size_t count)
{
	Elf64_Ehdr file = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
			     EV_CURRENT },
		.e_type = ET_EXEC,
		.e_machine = EM_X86_64, /* there is no code, and every llvm-xray accepts this one */
		.e_version = EV_CURRENT,
		.e_shoff = sizeof(file),
		.e_ehsize = sizeof(file),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = SECTIONS,
		.e_shstrndx = STRINGS,
	};
	Elf64_Shdr sections[SECTIONS] = {
		[TEXT] = { .sh_type = SHT_NOBITS,
			   .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
			   .sh_addr = TEXT_ADDRESS,
			   .sh_size = count * FUNCTION_BYTES },
		[SLEDS] = { .sh_type = SHT_PROGBITS, .sh_size = count * sizeof(struct sled) },
		[SYMBOLS] = { .sh_type = SHT_SYMTAB,
			      .sh_size = (count + 1) * sizeof(Elf64_Sym),
			      .sh_link = STRINGS,
			      .sh_info = 1,
			      .sh_entsize = sizeof(Elf64_Sym) },
		[STRINGS] = { .sh_type = SHT_STRTAB,
			      .sh_size = strings_size(section_names, SECTIONS) +
					 strings_size(names, count) },
	};
	uint64_t offset = sizeof(file) + sizeof(sections);

	for (int i = TEXT; i < SECTIONS; i++) {
		sections[i].sh_name = strings_size(section_names, i);
		sections[i].sh_offset = offset;
		offset += i == TEXT ? 0 : sections[i].sh_size;
	}
	fwrite(&file, sizeof(file), 1, out);
	fwrite(sections, sizeof(sections), 1, out);
}

void xray_map_write(FILE *out, const char *const *names, size_t count)
{
	uint64_t name_offset = strings_size(section_names, SECTIONS);

	write_headers(out, names, count);
	for (size_t i = 0; i < count; i++) {
		uint64_t address = TEXT_ADDRESS + i * FUNCTION_BYTES;

		fwrite(&(struct sled){ address, address, .always_instrument = 1 },
		       sizeof(struct sled), 1, out);
	}
	fwrite(&(Elf64_Sym){}, sizeof(Elf64_Sym), 1, out);
	for (size_t i = 0; i < count; i++) {
		Elf64_Sym symbol = {
			.st_name = name_offset,
			.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
			.st_shndx = TEXT,
			.st_value = TEXT_ADDRESS + i * FUNCTION_BYTES,
			.st_size = FUNCTION_BYTES,
		};

		fwrite(&symbol, sizeof(symbol), 1, out);
		name_offset += strlen(names[i]) + 1;
	}
	write_strings(out, section_names, SECTIONS);
	write_strings(out, names, count);
}

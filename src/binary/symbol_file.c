#include "binary/symbol_file.h"

#ifdef __x86_64__
#define MACHINE EM_X86_64
#else
#define MACHINE EM_AARCH64
#endif

enum section {
	SECTION_NONE,
	SECTION_TEXT,
	SECTION_NOTE,
	SECTION_SYMBOLS,
	SECTION_NAMES,
	SECTIONS
};

static const char section_names[SECTIONS][24] = { "", ".text", ".note.gnu.build-id", ".symtab",
						  ".strtab" };

/* The symbols follow it, and then the names, of which the sections' come first. */
struct head {
	Elf64_Ehdr file;
	Elf64_Phdr code, notes;
	Elf64_Shdr sections[SECTIONS];
	struct {
		Elf64_Nhdr header;
		char owner[4];
		uint8_t build_id[BUILD_ID_MAX_BYTES];
	} note;
	Elf64_Sym no_symbol;
};

void cleanup_symbol_file(struct symbol_file *file)
{
	vec_deinit(&file->symbols);
	vec_deinit(&file->names);
}

bool symbol_file_add(struct symbol_file *file, const char *name, uint64_t address, uint64_t size)
{
	Elf64_Sym symbol = { .st_name = sizeof(section_names) + file->names.count,
			     .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
			     .st_shndx = SECTION_TEXT,
			     .st_value = address,
			     .st_size = size };

	return vec_append(&file->names, name, strlen(name) + 1) && vec_push(&file->symbols, symbol);
}

static void describe_sections(struct head *head, const struct symbol_file *file, uint64_t size)
{
	size_t symbol_bytes = file->symbols.count * sizeof(Elf64_Sym);
	Elf64_Shdr *sections = head->sections;

	sections[SECTION_TEXT] = (Elf64_Shdr){ .sh_type = SHT_NOBITS,
					       .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
					       .sh_size = size };
	sections[SECTION_NOTE] = (Elf64_Shdr){ .sh_type = SHT_NOTE,
					       .sh_offset = offsetof(struct head, note),
					       .sh_size = sizeof(head->note),
					       .sh_addralign = 4 };
	sections[SECTION_SYMBOLS] = (Elf64_Shdr){ .sh_type = SHT_SYMTAB,
						  .sh_offset = offsetof(struct head, no_symbol),
						  .sh_size = sizeof(Elf64_Sym) + symbol_bytes,
						  .sh_link = SECTION_NAMES,
						  .sh_info = 1,
						  .sh_addralign = 8,
						  .sh_entsize = sizeof(Elf64_Sym) };
	sections[SECTION_NAMES] =
		(Elf64_Shdr){ .sh_type = SHT_STRTAB,
			      .sh_offset = sizeof(*head) + symbol_bytes,
			      .sh_size = sizeof(section_names) + file->names.count };
	for (size_t i = 0; i < SECTIONS; i++)
		sections[i].sh_name = i * sizeof(*section_names);
}

struct binary *symbol_file_finish(const struct symbol_file *file, const struct module_id *id,
				  uint64_t size)
{
	scoped(vec) VEC(char) bytes = {};
	struct head head = {
		.file = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				       EV_CURRENT },
			  .e_type = ET_DYN,
			  .e_machine = MACHINE,
			  .e_version = EV_CURRENT,
			  .e_phoff = offsetof(struct head, code),
			  .e_shoff = offsetof(struct head, sections),
			  .e_ehsize = sizeof(Elf64_Ehdr),
			  .e_phentsize = sizeof(Elf64_Phdr),
			  .e_phnum = 2,
			  .e_shentsize = sizeof(Elf64_Shdr),
			  .e_shnum = SECTIONS,
			  .e_shstrndx = SECTION_NAMES },
		.code = { PT_LOAD, PF_R | PF_X, .p_memsz = size },
		.notes = { PT_NOTE, PF_R, offsetof(struct head, note),
			   .p_filesz = sizeof(head.note), .p_align = 4 },
		.note = { { 4, BUILD_ID_MAX_BYTES, NT_GNU_BUILD_ID }, "GNU" },
	};

	memcpy(head.note.build_id, id->build_id.bytes, BUILD_ID_MAX_BYTES);
	describe_sections(&head, file, size);
	if (!vec_append(&bytes, &head, sizeof(head)) ||
	    !vec_append(&bytes, file->symbols.items, file->symbols.count * sizeof(Elf64_Sym)) ||
	    !vec_append(&bytes, section_names, sizeof(section_names)) ||
	    !vec_append(&bytes, file->names.items, file->names.count))
		return NULL;
	return binary_from_bytes(bytes.items, bytes.count, id->path);
}

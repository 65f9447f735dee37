#include "binary/sections.h"

#include <string.h>

#include "base/numbers.h"

#define MAX_NAMES_BYTES (4 * MIB)
#define MAX_TABLE_BYTES (256 * MIB)
#define USUAL_STRING_BYTES 256

static Elf64_Shdr widen(const Elf32_Shdr *narrow)
{
	return (Elf64_Shdr){ .sh_name = narrow->sh_name,
			     .sh_type = narrow->sh_type,
			     .sh_flags = narrow->sh_flags,
			     .sh_addr = narrow->sh_addr,
			     .sh_offset = narrow->sh_offset,
			     .sh_size = narrow->sh_size,
			     .sh_link = narrow->sh_link,
			     .sh_entsize = narrow->sh_entsize };
}

void sections_init(struct sections *sections, const struct binary *binary)
{
	const Elf64_Ehdr *file = binary_header(binary);
	bool is_narrow = binary_is_32_bit(binary);
	size_t size = file->e_shnum * (is_narrow ? sizeof(Elf32_Shdr) : sizeof(Elf64_Shdr));

	*sections = (struct sections){ .binary = binary };
	if (!size || size > binary_size(binary))
		return;
	sections->headers = calloc(file->e_shnum, sizeof(Elf64_Shdr));
	if (!sections->headers || !binary_read(binary, file->e_shoff, sections->headers, size))
		return;
	sections->count = file->e_shnum;
	/* In place, so from the end. */
	for (size_t i = sections->count; is_narrow && i-- > 0;) {
		Elf32_Shdr narrow;

		memcpy(&narrow, (char *)sections->headers + i * sizeof(narrow), sizeof(narrow));
		sections->headers[i] = widen(&narrow);
	}

	const Elf64_Shdr *names = sections_at(sections, file->e_shstrndx);

	sections->names = sections_load(sections, names, MAX_NAMES_BYTES);
	if (sections->names)
		sections->names_size = names->sh_size;
}

void sections_deinit(struct sections *sections)
{
	free(sections->headers);
	free(sections->names);
	*sections = (struct sections){};
}

const Elf64_Shdr *sections_at(const struct sections *sections, size_t index)
{
	if (index >= sections->count)
		return NULL;

	const Elf64_Shdr *section = &sections->headers[index];
	uint64_t file_size = binary_size(sections->binary);

	if (section->sh_type == SHT_NOBITS || !section->sh_size || section->sh_offset > file_size ||
	    section->sh_size > file_size - section->sh_offset)
		return NULL;
	return section;
}

const Elf64_Shdr *sections_find(const struct sections *sections, const char *name)
{
	for (size_t i = 0; i < sections->count; i++) {
		uint32_t at = sections->headers[i].sh_name;

		if (at < sections->names_size && strcmp(sections->names + at, name) == 0)
			return sections_at(sections, i);
	}
	return NULL;
}

const Elf64_Shdr *sections_find_type(const struct sections *sections, uint32_t type)
{
	for (size_t i = 0; i < sections->count; i++)
		if (sections->headers[i].sh_type == type)
			return sections_at(sections, i);
	return NULL;
}

void *sections_load(const struct sections *sections, const Elf64_Shdr *section, uint64_t max_bytes)
{
	if (!section || section->sh_size > max_bytes)
		return NULL;

	scoped(free) char *bytes = malloc(section->sh_size + 1);

	if (!bytes || !binary_read(sections->binary, section->sh_offset, bytes, section->sh_size))
		return NULL;
	bytes[section->sh_size] = '\0';
	return move(bytes);
}

void sections_scan(const struct sections *sections, const Elf64_Shdr *section, size_t entry_size,
		   bool (*visit)(void *context, const void *entry), void *context)
{
	_Alignas(uint64_t) char chunk[32 * KIB];
	uint64_t total = section ? min_u64(section->sh_size, MAX_TABLE_BYTES) : 0;

	for (uint64_t done = 0; entry_size && total - done >= entry_size;) {
		size_t size = min_u64(total - done, sizeof(chunk)) / entry_size * entry_size;

		if (!binary_read(sections->binary, section->sh_offset + done, chunk, size))
			return;
		for (size_t at = 0; at < size; at += entry_size)
			if (!visit(context, chunk + at))
				return;
		done += size;
	}
}

bool binary_read_string(const struct binary *binary, uint64_t offset, char *text, size_t size)
{
	if (offset >= binary_size(binary))
		return false;

	size_t most = min_u64(size - 1, binary_size(binary) - offset);
	size_t first = min_u64(most, USUAL_STRING_BYTES);

	text[most] = '\0';
	if (!binary_read(binary, offset, text, first) || !text[0])
		return false;
	return memchr(text, '\0', first) ||
	       binary_read(binary, offset + first, text + first, most - first);
}

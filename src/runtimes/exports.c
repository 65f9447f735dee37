#include "runtimes/exports.h"

#include <fnmatch.h>
#include <string.h>

#include "base/numbers.h"

#define MAX_NAMES_BYTES (32 * MIB)

void exports_init(struct exports *exports, const struct binary *binary)
{
	*exports = (struct exports){};
	sections_init(&exports->sections, binary);
	if (binary_is_32_bit(binary) ||
	    !(exports->table = sections_find_type(&exports->sections, SHT_DYNSYM)))
		return;

	const Elf64_Shdr *names = sections_at(&exports->sections, exports->table->sh_link);

	if ((exports->names = sections_load(&exports->sections, names, MAX_NAMES_BYTES)))
		exports->names_bytes = names->sh_size;
}

void exports_deinit(struct exports *exports)
{
	sections_deinit(&exports->sections);
	free(exports->names);
}

struct search {
	const struct exports *exports;
	const char *name;
	Elf64_Sym found;
};

static bool compare_symbol(void *context, const void *entry)
{
	struct search *search = context;
	Elf64_Sym symbol;

	memcpy(&symbol, entry, sizeof(symbol));
	if (symbol.st_shndx == SHN_UNDEF || symbol.st_name >= search->exports->names_bytes ||
	    strcmp(search->exports->names + symbol.st_name, search->name) != 0)
		return true;
	search->found = symbol;
	return false;
}

bool exports_find(const struct exports *exports, const char *name, Elf64_Sym *symbol)
{
	struct search search = { exports, name };

	/* Most files lack the name, and their symbols are then never read. */
	if (exports->names && memmem(exports->names, exports->names_bytes, name, strlen(name) + 1))
		sections_scan(&exports->sections, exports->table, sizeof(Elf64_Sym), compare_symbol,
			      &search);
	if (symbol)
		*symbol = search.found;
	return search.found.st_shndx != SHN_UNDEF;
}

bool exports_mention(const struct exports *exports, const char *pattern)
{
	for (size_t at = 0; at < exports->names_bytes; at += strlen(exports->names + at) + 1)
		if (fnmatch(pattern, exports->names + at, FNM_EXTMATCH) == 0)
			return true;
	return false;
}

bool exports_read(const struct exports *exports, const char *name, void *bytes, size_t size)
{
	const struct binary *binary = exports->sections.binary;
	Elf64_Sym symbol;
	uint64_t offset;

	return exports_find(exports, name, &symbol) && size <= symbol.st_size &&
	       binary_offset(binary, symbol.st_value, &offset) &&
	       binary_read(binary, offset, bytes, size);
}

#include "runtimes/exports.h"

#include <fnmatch.h>
#include <string.h>

#include "base/numbers.h"
#include "binary/location.h"

#define MAX_NAMES_BYTES (32 * MIB)
#define MAX_BUCKET_SYMBOLS 4096ULL

void exports_init(struct exports *exports, const struct binary *binary)
{
	*exports = (struct exports){};
	sections_init(&exports->sections, binary);
	if (binary_is_32_bit(binary) ||
	    !(exports->table = sections_find_type(&exports->sections, SHT_DYNSYM)))
		return;
	exports->names = sections_at(&exports->sections, exports->table->sh_link);
	exports->hashes = sections_find_type(&exports->sections, SHT_GNU_HASH);
}

void exports_deinit(struct exports *exports)
{
	sections_deinit(&exports->sections);
}

static bool read_in(const struct exports *exports, const Elf64_Shdr *section, uint64_t offset,
		    void *bytes, size_t size)
{
	return section && offset <= section->sh_size && size <= section->sh_size - offset &&
	       binary_read(exports->sections.binary, section->sh_offset + offset, bytes, size);
}

static bool defines(const struct exports *exports, uint64_t index, const char *name,
		    Elf64_Sym *symbol)
{
	char text[MAX_NAME_BYTES];
	size_t size = strlen(name) + 1;

	return size <= sizeof(text) &&
	       read_in(exports, exports->table, index * sizeof(*symbol), symbol, sizeof(*symbol)) &&
	       symbol->st_shndx != SHN_UNDEF &&
	       read_in(exports, exports->names, symbol->st_name, text, size) &&
	       memcmp(text, name, size) == 0;
}

/*
 * As the dynamic linker does: Node exports 70,000 symbols. After a filter, the table has the first
 * symbol of each bucket, and then each symbol's hash, whose lowest bit ends a bucket.
 */
static bool find_by_hash(const struct exports *exports, const char *name, Elf64_Sym *symbol)
{
	struct {
		uint32_t bucket_count, first_symbol, filter_words, filter_shift;
	} head;
	uint32_t wanted = elf_gnu_hash(name), first, hash = 0;

	if (!read_in(exports, exports->hashes, 0, &head, sizeof(head)) || !head.bucket_count)
		return false;

	uint64_t buckets = sizeof(head) + 8ULL * head.filter_words;
	uint64_t hashes = buckets + 4ULL * head.bucket_count;

	if (!read_in(exports, exports->hashes, buckets + 4ULL * (wanted % head.bucket_count),
		     &first, 4))
		return false;
	for (uint64_t i = first;
	     first && i < first + MAX_BUCKET_SYMBOLS && !(hash & 1) &&
	     read_in(exports, exports->hashes, hashes + 4 * (i - head.first_symbol), &hash, 4);
	     i++)
		if ((hash ^ wanted) <= 1 && defines(exports, i, name, symbol))
			return true;
	return false;
}

struct search {
	const char *names;
	size_t names_bytes;
	const char *name;
	Elf64_Sym found;
};

static bool compare_symbol(void *context, const void *entry)
{
	struct search *search = context;
	Elf64_Sym symbol;

	memcpy(&symbol, entry, sizeof(symbol));
	if (symbol.st_shndx == SHN_UNDEF || symbol.st_name >= search->names_bytes ||
	    strcmp(search->names + symbol.st_name, search->name) != 0)
		return true;
	search->found = symbol;
	return false;
}

/* For the few files that were linked with only the older kind of hash table. */
static bool find_by_scan(const struct exports *exports, const char *name, Elf64_Sym *symbol)
{
	scoped(free) char *names =
		sections_load(&exports->sections, exports->names, MAX_NAMES_BYTES);
	struct search search = { names, names ? exports->names->sh_size : 0, name };

	if (names && memmem(names, search.names_bytes, name, strlen(name) + 1))
		sections_scan(&exports->sections, exports->table, sizeof(Elf64_Sym), compare_symbol,
			      &search);
	*symbol = search.found;
	return search.found.st_shndx != SHN_UNDEF;
}

bool exports_find(const struct exports *exports, const char *name, Elf64_Sym *symbol)
{
	Elf64_Sym found = {};
	bool is_found = (exports->hashes ? find_by_hash : find_by_scan)(exports, name, &found);

	if (symbol)
		*symbol = is_found ? found : (Elf64_Sym){};
	return is_found;
}

bool exports_mention(const struct exports *exports, const char *pattern)
{
	scoped(free) char *names =
		sections_load(&exports->sections, exports->names, MAX_NAMES_BYTES);

	for (size_t at = 0; names && at < exports->names->sh_size; at += strlen(names + at) + 1)
		if (fnmatch(pattern, names + at, FNM_EXTMATCH) == 0)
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

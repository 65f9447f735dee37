#include "binary/symbols.h"

#include "base/numbers.h"
#include "base/sorted.h"

#define MAX_SYMBOLS (2 * MIB)
#define MAX_SYMBOL_BYTES (GIB - 1)
/* How many symbols before an address are tried: aliases, and labels within a function. */
#define MAX_CANDIDATES 256

static Elf64_Sym read_symbol(const struct binary *binary, const void *entry)
{
	const Elf32_Sym *narrow = entry;

	if (!binary_is_32_bit(binary))
		return *(const Elf64_Sym *)entry;
	return (Elf64_Sym){ .st_name = narrow->st_name,
			    .st_info = narrow->st_info,
			    .st_shndx = narrow->st_shndx,
			    .st_value = narrow->st_value,
			    .st_size = narrow->st_size };
}

static bool add_symbol(void *context, const void *entry)
{
	struct symbols *symbols = context;
	Elf64_Sym raw = read_symbol(symbols->binary, entry);
	int type = ELF64_ST_TYPE(raw.st_info);
	bool is_code =
		type == STT_FUNC || type == STT_GNU_IFUNC || (type == STT_NOTYPE && raw.st_size);
	struct symbol symbol = { .address = raw.st_value,
				 .size = raw.st_size,
				 .is_local = ELF64_ST_BIND(raw.st_info) == STB_LOCAL,
				 .is_resolver = type == STT_GNU_IFUNC,
				 .name = raw.st_name };

	bool is_wanted = symbols->are_variables ? type == STT_OBJECT : is_code;

	if (!is_wanted || !raw.st_name || raw.st_shndx == SHN_UNDEF || raw.st_shndx == SHN_ABS ||
	    raw.st_size > MAX_SYMBOL_BYTES)
		return true;
	return vec_push(&symbols->all, symbol) && symbols->all.count < MAX_SYMBOLS;
}

/* Of those at one address the shortest comes last, so that a backward search meets it first. */
static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left;
	const struct symbol *b = right;

	return compare_u64(a->address, b->address) ?: compare_u64(b->size - 1U, a->size - 1U);
}

bool symbols_load(struct symbols *symbols, const struct sections *sections, uint32_t type)
{
	const Elf64_Shdr *table = sections_find_type(sections, type);
	const Elf64_Shdr *names = table ? sections_at(sections, table->sh_link) : NULL;

	if (!names)
		return false;
	symbols->binary = sections->binary;
	symbols->names_offset = names->sh_offset;
	sections_scan(sections, table,
		      binary_is_32_bit(sections->binary) ? sizeof(Elf32_Sym) : sizeof(Elf64_Sym),
		      add_symbol, symbols);
	vec_sort(&symbols->all, compare_symbols);
	return symbols->all.count;
}

void symbols_deinit(struct symbols *symbols)
{
	vec_deinit(&symbols->all);
}

/* A function without a size is known to hold its first byte only. */
static bool covers(const struct symbol *symbol, uint64_t address)
{
	return address - symbol->address < max_u64(symbol->size, 1);
}

/* Cuts the version off `name`. The lower the result, the more public the alias. */
static uint64_t rank_alias(const struct symbol *symbol, char *name)
{
	char *version = strchrnul(name + 1, '@');
	bool is_old_version = version[0] && version[1] != '@';

	*version = '\0';
	return (uint64_t)symbol->is_resolver << 40 | (uint64_t)symbol->is_local << 39 |
	       (uint64_t)strspn(name, "_") << 20 | (uint64_t)is_old_version << 19 | strlen(name);
}

const struct symbol *symbols_find(const struct symbols *symbols, uint64_t address,
				  char name[MAX_NAME_BYTES])
{
	size_t end = count_up_to(&symbols->all, address, address);
	const struct symbol *best = NULL;
	uint64_t best_rank = UINT64_MAX;
	char alias[MAX_NAME_BYTES];

	for (size_t i = end; i-- > 0 && end - i <= MAX_CANDIDATES;) {
		const struct symbol *symbol = &symbols->all.items[i];

		if (best && (symbol->address != best->address || symbol->size != best->size))
			break;
		if (!covers(symbol, address) ||
		    !binary_read_string(symbols->binary, symbols->names_offset + symbol->name,
					alias, sizeof(alias)))
			continue;

		uint64_t rank = rank_alias(symbol, alias);

		if (!best || rank < best_rank || (rank == best_rank && strcmp(alias, name) < 0)) {
			best = symbol;
			best_rank = rank;
			memcpy(name, alias, strlen(alias) + 1);
		}
	}
	return best;
}

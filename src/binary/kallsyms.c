#include "binary/kallsyms.h"

#include "base/numbers.h"
#include "base/scoped.h"
#include "base/sorted.h"
#include "base/text.h"
#include "base/vec.h"
#include "binary/hex.h"

#define MAX_SYMBOLS MIB
#define MAX_NAMES_BYTES (32 * MIB)
/* BPF programs lie apart, so the next symbol may be far beyond the end of one. */
#define MAX_PROGRAM_BYTES (64 * KIB)
/* _text is among the first symbols; before Linux 6.15 on x86, after the per-CPU variables. */
#define MAX_LINES_BEFORE_TEXT 8192

enum owner {
	OWNER_NONE, /* not a function: it only ends the one before it */
	OWNER_KERNEL,
	OWNER_MODULE,
	OWNER_BPF,
};

struct kernel_symbol {
	uint64_t address;
	uint32_t name;
	enum owner owner;
};

struct kallsyms {
	FILE *list;
	char *line;
	size_t line_capacity;
	size_t lines_read;
	uint64_t text_address;
	bool is_unsorted; /* the kernel's own symbols come first and in order, the rest do not */
	VEC(struct kernel_symbol) symbols;
	VEC(char) names;
};

struct kallsyms *kallsyms_create(FILE *list)
{
	scoped(file) FILE *owned = list;
	struct kallsyms *kallsyms = calloc(1, sizeof(*kallsyms));

	if (kallsyms)
		kallsyms->list = move(owned);
	return kallsyms;
}

void kallsyms_destroy(struct kallsyms *kallsyms)
{
	if (!kallsyms)
		return;
	cleanup_file(&kallsyms->list);
	vec_deinit(&kallsyms->symbols);
	vec_deinit(&kallsyms->names);
	free(kallsyms->line);
	free(kallsyms);
}

static bool is_named(const char *name, size_t length, const char *wanted)
{
	return length == strlen(wanted) && memcmp(name, wanted, length) == 0;
}

static enum owner owner_of(char type, const char *name, size_t length)
{
	bool is_code = (type | 0x20) == 't' || (type | 0x20) == 'w';

	if (!is_code || is_named(name, length, "_etext") || is_named(name, length, "_einittext"))
		return OWNER_NONE;
	if (name[length] != '\t')
		return OWNER_KERNEL;
	return starts_with(name + length, "\t[bpf]") ? OWNER_BPF : OWNER_MODULE;
}

/* "ffffffff81000000 T name", then "\t[module]" where there is one. False when full. */
static bool add_line(struct kallsyms *kallsyms, const char *line)
{
	struct kernel_symbol symbol = { .name = kallsyms->names.count };

	if (!take_hex_field(&line, &symbol.address) || !symbol.address || !line[0] ||
	    line[1] != ' ')
		return true;

	const char *name = line + 2;
	size_t length = strcspn(name, "\t\n");
	size_t count = kallsyms->symbols.count;
	uint64_t previous = count ? kallsyms->symbols.items[count - 1].address : 0;

	if (is_named(name, length, "_text") ||
	    (!kallsyms->text_address && is_named(name, length, "_stext")))
		kallsyms->text_address = symbol.address;
	/* Of aliases the kernel lists first the one that it prints itself. __pfx_ marks padding. */
	if (symbol.address == previous || starts_with(name, "__pfx_"))
		return true;
	symbol.owner = owner_of(line[0], name, length);
	kallsyms->is_unsorted |= symbol.address < previous || name[length] == '\t';
	if (symbol.owner != OWNER_NONE &&
	    !(vec_append(&kallsyms->names, name, length) && vec_push(&kallsyms->names, '\0')))
		return false;
	return vec_push(&kallsyms->symbols, symbol) && count < MAX_SYMBOLS &&
	       kallsyms->names.count < MAX_NAMES_BYTES;
}

static int compare_symbols(const void *left, const void *right)
{
	const struct kernel_symbol *a = left;
	const struct kernel_symbol *b = right;

	return compare_u64(a->address, b->address);
}

static void read_line(struct kallsyms *kallsyms)
{
	kallsyms->lines_read++;
	if (getline(&kallsyms->line, &kallsyms->line_capacity, kallsyms->list) > 0 &&
	    add_line(kallsyms, kallsyms->line))
		return;
	fclose(move(kallsyms->list));
	if (kallsyms->is_unsorted)
		vec_sort(&kallsyms->symbols, compare_symbols);
}

uint64_t kallsyms_text_address(struct kallsyms *kallsyms)
{
	while (kallsyms->list && !kallsyms->text_address &&
	       kallsyms->lines_read < MAX_LINES_BEFORE_TEXT)
		read_line(kallsyms);
	return kallsyms->text_address;
}

static bool has_read_enough(const struct kallsyms *kallsyms, uint64_t address)
{
	size_t count = kallsyms->symbols.count;

	return !kallsyms->list ||
	       (count && !kallsyms->is_unsorted && address >= kallsyms->text_address &&
		address < kallsyms->symbols.items[count - 1].address);
}

static bool holds(const struct kernel_symbol *symbol, uint64_t address, uint64_t module_start)
{
	if (module_start)
		return symbol->owner == OWNER_MODULE && symbol->address >= module_start;
	if (symbol->owner == OWNER_BPF)
		return address - symbol->address < MAX_PROGRAM_BYTES;
	return symbol->owner == OWNER_KERNEL;
}

const char *kallsyms_find(struct kallsyms *kallsyms, uint64_t address, uint64_t module_start)
{
	if (!kallsyms_text_address(kallsyms))
		return NULL;
	while (!has_read_enough(kallsyms, address))
		read_line(kallsyms);

	size_t count = count_up_to(&kallsyms->symbols, address, address);

	if (!count || !holds(&kallsyms->symbols.items[count - 1], address, module_start))
		return NULL;
	return kallsyms->names.items + kallsyms->symbols.items[count - 1].name;
}

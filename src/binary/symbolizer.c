#include "binary/symbolizer.h"

#include <inttypes.h>
#include <stdio.h>

#include "binary/debug_file.h"
#include "binary/demangle.h"
#include "binary/go_table.h"
#include "binary/line_parser.h"
#include "binary/mini_debug.h"
#include "binary/plt.h"
#include "binary/symbols.h"

#define PLT_SUFFIX "@plt"

struct symbolizer {
	struct binary *binary;
	struct sections sections;
	struct go_table *go;
	struct sandbox *sandbox;
	struct debuginfod *debuginfod;
	/* Each of these is read once, when it is first needed. */
	bool tried_debug_file;
	struct binary *debug_file;
	struct sections debug_sections;
	bool tried_symbols;
	struct symbols symbols;
	struct binary *mini_file;
	struct symbols mini_symbols;
	bool tried_variables;
	struct symbols variables;
	bool tried_lines;
	struct line_parser lines;
};

struct symbolizer *symbolizer_create(struct binary *binary, struct sandbox *sandbox,
				     struct debuginfod *debuginfod)
{
	struct symbolizer *symbolizer = calloc(1, sizeof(*symbolizer));

	if (!symbolizer)
		return NULL;
	symbolizer->binary = binary_ref(binary);
	symbolizer->sandbox = sandbox;
	symbolizer->debuginfod = debuginfod;
	sections_init(&symbolizer->sections, binary);
	symbolizer->go = go_table_open(&symbolizer->sections);
	return symbolizer;
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	line_parser_close(&symbolizer->lines);
	symbols_deinit(&symbolizer->symbols);
	symbols_deinit(&symbolizer->mini_symbols);
	symbols_deinit(&symbolizer->variables);
	binary_unref(symbolizer->mini_file);
	go_table_close(symbolizer->go);
	sections_deinit(&symbolizer->debug_sections);
	sections_deinit(&symbolizer->sections);
	binary_unref(symbolizer->debug_file);
	binary_unref(symbolizer->binary);
	free(symbolizer);
}

/* Empty if there is no debug file. */
static const struct sections *debug_sections(struct symbolizer *symbolizer)
{
	if (!symbolizer->tried_debug_file) {
		symbolizer->tried_debug_file = true;
		symbolizer->debug_file =
			debug_file_find(&symbolizer->sections, symbolizer->debuginfod);
		if (symbolizer->debug_file)
			sections_init(&symbolizer->debug_sections, symbolizer->debug_file);
	}
	return &symbolizer->debug_sections;
}

static void load_symbols(struct symbolizer *symbolizer)
{
	scoped(sections) struct sections packed = {};

	symbolizer->tried_symbols = true;
	if (symbols_load(&symbolizer->symbols, &symbolizer->sections, SHT_SYMTAB) ||
	    symbols_load(&symbolizer->symbols, debug_sections(symbolizer), SHT_SYMTAB))
		return;
	symbols_load(&symbolizer->symbols, &symbolizer->sections, SHT_DYNSYM);
	symbolizer->mini_file = mini_debug_open(&symbolizer->sections);
	if (!symbolizer->mini_file)
		return;
	sections_init(&packed, symbolizer->mini_file);
	symbols_load(&symbolizer->mini_symbols, &packed, SHT_SYMTAB);
}

static bool find_symbol(struct symbolizer *symbolizer, uint64_t address, char name[MAX_NAME_BYTES])
{
	if (!symbolizer->tried_symbols)
		load_symbols(symbolizer);
	if (symbolizer->debug_file && !binary_is_unchanged(symbolizer->debug_file))
		return false;
	if (!symbols_find(&symbolizer->symbols, address, name) &&
	    !symbols_find(&symbolizer->mini_symbols, address, name))
		return false;
	demangle(name);
	return true;
}

static bool find_stub(struct symbolizer *symbolizer, uint64_t address, char name[MAX_NAME_BYTES])
{
	if (!plt_find(&symbolizer->sections, address, name))
		return false;
	demangle(name);
	memcpy(name + strnlen(name, MAX_NAME_BYTES - sizeof(PLT_SUFFIX)), PLT_SUFFIX,
	       sizeof(PLT_SUFFIX));
	return true;
}

static struct line_parser *lines_of(struct symbolizer *symbolizer, uint64_t max_bytes)
{
	if (!symbolizer->tried_lines) {
		bool has_own = sections_find(&symbolizer->sections, ".debug_info");

		symbolizer->tried_lines = true;
		line_parser_open(&symbolizer->lines,
				 has_own ? &symbolizer->sections : debug_sections(symbolizer),
				 max_bytes, symbolizer->sandbox, symbolizer->debuginfod);
	}
	return &symbolizer->lines;
}

void symbolizer_find(struct symbolizer *symbolizer, uint64_t offset, uint64_t max_dwarf_bytes,
		     struct code_locations *out)
{
	struct go_table *go = symbolizer->go;
	struct go_function function;
	char name[MAX_NAME_BYTES];
	uint64_t address;
	bool has_name;

	locations_clear(out);
	if (!binary_address(symbolizer->binary, offset, &address) ||
	    !binary_is_unchanged(symbolizer->binary))
		return;
	if (go && go_table_function(go, address, &function)) {
		if (max_dwarf_bytes && go_function_locations(go, &function, address, out))
			return;
		has_name = go_function_name(go, &function, name);
	} else {
		bool is_stub = find_stub(symbolizer, address, name);

		has_name = is_stub || find_symbol(symbolizer, address, name);
		if (!is_stub && max_dwarf_bytes &&
		    line_parser_find(lines_of(symbolizer, max_dwarf_bytes), address,
				     has_name ? name : NULL, out))
			return;
	}
	locations_clear(out);
	if (has_name)
		locations_add(out, name, "", 0);
}

/* A mapping starts at a page, which may be before its segment does: so sections are asked. */
static bool find_data_address(const struct sections *sections, uint64_t offset, uint64_t distance,
			      uint64_t *address)
{
	const Elf64_Shdr *end = sections->headers + sections->count;
	const Elf64_Shdr *section = sections->headers;

	while (section < end && (!(section->sh_flags & SHF_EXECINSTR) ||
				 section->sh_offset + section->sh_size <= offset))
		section++;
	if (section == end)
		return false;
	*address = section->sh_addr - section->sh_offset + offset + distance;
	for (section = sections->headers; section < end; section++)
		if (section->sh_flags & SHF_WRITE && *address - section->sh_addr < section->sh_size)
			return true;
	return false;
}

void symbolizer_find_variable(struct symbolizer *symbolizer, uint64_t offset, uint64_t distance,
			      char name[MAX_NAME_BYTES])
{
	struct symbols *variables = &symbolizer->variables;
	uint64_t address;

	if (!symbolizer->sections.count || !binary_is_unchanged(symbolizer->binary) ||
	    !find_data_address(&symbolizer->sections, offset, distance, &address))
		return;
	variables->are_variables = true;
	if (!symbolizer->tried_variables &&
	    !symbols_load(variables, &symbolizer->sections, SHT_SYMTAB) &&
	    !symbols_load(variables, debug_sections(symbolizer), SHT_SYMTAB))
		symbols_load(variables, &symbolizer->sections, SHT_DYNSYM);
	symbolizer->tried_variables = true;

	const struct symbol *symbol = variables->all.count && binary_is_unchanged(variables->binary)
					      ? symbols_find(variables, address, name)
					      : NULL;

	if (!symbol)
		return;
	demangle(name);

	size_t length = strlen(name);

	if (address != symbol->address)
		snprintf(name + length, MAX_NAME_BYTES - length, "+0x%" PRIx64,
			 address - symbol->address);
}

struct binary *symbolizer_debug_file(const struct symbolizer *symbolizer)
{
	return symbolizer->debug_file;
}

size_t symbolizer_dwarf_bytes(const struct symbolizer *symbolizer)
{
	return symbolizer->lines.bytes;
}

size_t symbolizer_bytes(const struct symbolizer *symbolizer)
{
	return (symbolizer->symbols.all.count + symbolizer->mini_symbols.all.count +
		symbolizer->variables.all.count) *
		       sizeof(struct symbol) +
	       (symbolizer->mini_file ? binary_size(symbolizer->mini_file) : 0) +
	       (symbolizer->sections.count + symbolizer->debug_sections.count) *
		       sizeof(Elf64_Shdr) +
	       symbolizer->sections.names_size + symbolizer->debug_sections.names_size +
	       (symbolizer->go ? go_table_bytes(symbolizer->go) : 0) +
	       symbolizer_dwarf_bytes(symbolizer);
}

void symbolizer_drop_dwarf(struct symbolizer *symbolizer)
{
	line_parser_close(&symbolizer->lines);
	symbolizer->tried_lines = false;
}

#include "binary/lines.h"

#include <dwarf.h>

#include "base/map.h"
#include "base/numbers.h"
#include "base/vec.h"
#include "binary/debug_file.h"
#include "binary/demangle.h"
#include "binary/dwarf_image.h"
#include "binary/sorted.h"

#define MAX_NESTING 128
#define MAX_RANGES (512 * KIB)
#define STEPS_PER_TRIM 64
/* What libdw keeps, roughly: for a unit that it has met, for one in use, and for a line. */
#define UNIT_BYTES 1200
#define PARSED_UNIT_BYTES (16 * KIB)
#define LINE_BYTES 56

/* The code of a unit or of a function. */
struct range {
	uint64_t start;
	uint64_t end;
	Dwarf_Off die;
};

struct ranges {
	VEC(struct range) all; /* by start */
};

struct lines {
	const struct binary *binary;
	struct dwarf_image image;
	struct binary *shared_file;
	struct dwarf_image shared_image;
	bool has_units;
	struct ranges units;
	struct map functions; /* struct ranges, by the offset of their unit */
	size_t parsed_bytes;
	unsigned int steps;
};

static void open_shared(struct lines *lines, const struct sections *sections, uint64_t max_bytes,
			struct debuginfod *debuginfod)
{
	scoped(sections) struct sections shared = {};

	lines->shared_file = debug_file_find_shared(sections, debuginfod);
	if (!lines->shared_file)
		return;
	sections_init(&shared, lines->shared_file);
	if (dwarf_image_init(&lines->shared_image, &shared, max_bytes))
		dwarf_setalt(lines->image.dwarf, lines->shared_image.dwarf);
	else
		dwarf_image_deinit(&lines->shared_image);
}

struct lines *lines_open(const struct sections *sections, uint64_t max_bytes,
			 struct debuginfod *debuginfod)
{
	struct lines *lines =
		sections_find(sections, ".debug_info") ? calloc(1, sizeof(*lines)) : NULL;

	if (!lines)
		return NULL;
	lines->binary = sections->binary;
	if (!dwarf_image_init(&lines->image, sections, max_bytes)) {
		lines_close(lines);
		return NULL;
	}
	open_shared(lines, sections, max_bytes - min_u64(max_bytes, lines->image.copied_bytes),
		    debuginfod);
	return lines;
}

static void destroy_ranges(void *value)
{
	struct ranges *ranges = value;

	vec_deinit(&ranges->all);
	free(ranges);
}

void lines_close(struct lines *lines)
{
	if (!lines)
		return;
	map_deinit(&lines->functions, destroy_ranges);
	vec_deinit(&lines->units.all);
	dwarf_image_deinit(&lines->image);
	dwarf_image_deinit(&lines->shared_image);
	binary_unref(lines->shared_file);
	free(lines);
}

size_t lines_bytes(const struct lines *lines)
{
	return lines->image.copied_bytes + lines->shared_image.copied_bytes + lines->parsed_bytes;
}

static void take_step(struct lines *lines)
{
	if (++lines->steps % STEPS_PER_TRIM == 0) {
		dwarf_image_trim(&lines->image);
		dwarf_image_trim(&lines->shared_image);
	}
}

/* The linker leaves the code that it dropped at address 0 or 1. */
static void add_ranges(struct ranges *ranges, Dwarf_Die *die)
{
	struct range range = { .die = dwarf_dieoffset(die) };
	Dwarf_Addr base;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &range.start, &range.end)) > 0;)
		if (ranges->all.count == MAX_RANGES ||
		    (range.start > 1 && range.start < range.end && !vec_push(&ranges->all, range)))
			return;
}

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left;
	const struct range *b = right;

	return compare_u64(a->start, b->start) ?: compare_u64(b->die, a->die);
}

static bool find_in_ranges(struct lines *lines, const struct ranges *ranges, uint64_t address,
			   Dwarf_Die *die)
{
	size_t low = count_up_to(&ranges->all, start, address);

	return low && address < ranges->all.items[low - 1].end &&
	       dwarf_offdie(lines->image.dwarf, ranges->all.items[low - 1].die, die);
}

/* For the skeleton of a split unit, libdw would open a path that the file names. */
static bool is_whole_unit(Dwarf_Die *unit)
{
	uint8_t type;

	return dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, NULL, NULL, NULL) == 0 &&
	       type == DW_UT_compile;
}

static void list_units(struct lines *lines)
{
	Dwarf *dwarf = lines->image.dwarf;
	Dwarf_Off next;
	size_t header_size;
	Dwarf_Die unit;

	lines->has_units = true;
	for (Dwarf_Off at = 0; dwarf_nextcu(dwarf, at, &next, &header_size, NULL, NULL, NULL) == 0;
	     at = next) {
		if (dwarf_offdie(dwarf, at + header_size, &unit) && is_whole_unit(&unit))
			add_ranges(&lines->units, &unit);
		lines->parsed_bytes += UNIT_BYTES;
		take_step(lines);
	}
	vec_sort(&lines->units.all, compare_ranges);
}

/*
 * .debug_aranges is quicker than a list of all units. But clang writes none, so a function that is
 * not in it may still have a unit; and libdw's use of it cannot be trimmed.
 */
static bool find_unit(struct lines *lines, uint64_t address, bool is_function, Dwarf_Die *unit)
{
	bool is_mapped = dwarf_image_is_mapped(&lines->image);

	if (!is_mapped && dwarf_addrdie(lines->image.dwarf, address, unit))
		return is_whole_unit(unit);
	if (!lines->has_units && is_function)
		list_units(lines);
	return find_in_ranges(lines, &lines->units, address, unit);
}

static bool may_hold_functions(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
	       tag == DW_TAG_lexical_block || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_class_type || tag == DW_TAG_union_type ||
	       tag == DW_TAG_enumeration_type;
}

static void list_functions(struct ranges *functions, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;

	if (depth == MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram && dwarf_hasattr(&die, DW_AT_declaration))
			continue;
		if (tag == DW_TAG_subprogram)
			add_ranges(functions, &die);
		if (may_hold_functions(tag))
			list_functions(functions, &die, depth + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

static const struct ranges *functions_of(struct lines *lines, Dwarf_Die *unit)
{
	struct ranges *functions = map_get(&lines->functions, dwarf_dieoffset(unit));
	Dwarf_Lines *table;
	size_t line_count = 0;

	if (functions)
		return functions;
	functions = calloc(1, sizeof(*functions));
	if (!functions || !map_put(&lines->functions, dwarf_dieoffset(unit), functions)) {
		free(functions);
		return NULL;
	}
	list_functions(functions, unit, 0);
	vec_sort(&functions->all, compare_ranges);
	dwarf_getsrclines(unit, &table, &line_count);
	lines->parsed_bytes += PARSED_UNIT_BYTES + line_count * LINE_BYTES +
			       functions->all.capacity * sizeof(struct range);
	dwarf_image_trim(&lines->image);
	return functions;
}

/* The function that is inlined into `parent` at `address`. A block need not state its code. */
static bool find_inlined(Dwarf_Die *parent, uint64_t address, int depth, Dwarf_Die *out)
{
	Dwarf_Die die;

	if (depth == MAX_NESTING || dwarf_child(parent, &die) != 0)
		return false;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&die, address) > 0) {
			*out = die;
			return true;
		}
		if (tag == DW_TAG_lexical_block && find_inlined(&die, address, depth + 1, out))
			return true;
	} while (dwarf_siblingof(&die, &die) == 0);
	return false;
}

static const char *string_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static uint64_t number_of(Dwarf_Die *die, unsigned int name, uint64_t otherwise)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : otherwise;
}

/* A mangled name has the namespaces. In C a linkage name is an internal alias: __GI_abort. */
static bool name_function(Dwarf_Die *function, char name[MAX_NAME_BYTES])
{
	const char *linked = string_of(function, DW_AT_linkage_name)
				     ?: string_of(function, DW_AT_MIPS_linkage_name);
	const char *plain = string_of(function, DW_AT_name);

	if (linked) {
		snprintf(name, MAX_NAME_BYTES, "%s", linked);
		demangle(name);
		if (!plain || strcmp(name, linked) != 0)
			return true;
	}
	return plain && snprintf(name, MAX_NAME_BYTES, "%s", plain) > 0;
}

struct place {
	const char *file;
	int line;
};

static struct place place_of_code(Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(unit, address);
	struct place place = { .file = dwarf_linesrc(row, NULL, NULL) };

	dwarf_lineno(row, &place.line);
	return place;
}

static struct place place_of_call(Dwarf_Die *unit, Dwarf_Die *inlined)
{
	struct place place = { .line = number_of(inlined, DW_AT_call_line, 0) };
	Dwarf_Files *files;

	if (dwarf_getsrcfiles(unit, &files, NULL) == 0)
		place.file = dwarf_filesrc(files, number_of(inlined, DW_AT_call_file, UINT64_MAX),
					   NULL, NULL);
	return place;
}

/* A relative path is completed with the folder of the build, where that is a real one. */
static bool add_location(struct code_locations *out, Dwarf_Die *unit, const char *function,
			 struct place place)
{
	const char *folder = string_of(unit, DW_AT_comp_dir);
	char path[MAX_NAME_BYTES];

	if (!place.file || place.line <= 0)
		return locations_add(out, function, "", 0);
	if (place.file[0] == '/' || !folder || folder[0] != '/')
		return locations_add(out, function, place.file, place.line);
	snprintf(path, sizeof(path), "%s/%s", folder, place.file);
	return locations_add(out, function, path, place.line);
}

static bool is_readable(const struct dwarf_image *image, const struct binary *binary)
{
	return !dwarf_image_is_mapped(image) || binary_is_unchanged(binary);
}

bool lines_find(struct lines *lines, uint64_t address, const char *symbol,
		struct code_locations *out)
{
	Dwarf_Die unit;
	Dwarf_Die nest[MAX_LOCATIONS];
	char name[MAX_NAME_BYTES];
	size_t depth = 0;

	take_step(lines);
	if (!is_readable(&lines->image, lines->binary) ||
	    !is_readable(&lines->shared_image, lines->shared_file) ||
	    !find_unit(lines, address, symbol, &unit))
		return false;

	const struct ranges *functions = functions_of(lines, &unit);
	struct place place = place_of_code(&unit, address);

	if (!functions || !find_in_ranges(lines, functions, address, &nest[0]))
		return symbol && add_location(out, &unit, symbol, place);
	while (find_inlined(&nest[depth], address, 0, &nest[depth + 1]))
		if (++depth == MAX_LOCATIONS - 1)
			return false;
	for (; depth; depth--) {
		if (name_function(&nest[depth], name) && !add_location(out, &unit, name, place))
			return false;
		place = place_of_call(&unit, &nest[depth]);
	}
	return (symbol || name_function(&nest[0], name)) &&
	       add_location(out, &unit, symbol ?: name, place);
}

#include "binary/lines.h"

#include <dwarf.h>

#include "base/map.h"
#include "base/numbers.h"
#include "base/sorted.h"
#include "base/vec.h"
#include "binary/demangle.h"
#include "binary/dwarf_image.h"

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

/* A unit that an address has hit. */
struct unit {
	bool is_parsed;
	struct ranges functions;
	/* If its functions are in a .dwo file: */
	bool has_asked;
	struct dwarf_image split;
	Dwarf_Die split_die;
	uint64_t split_base; /* the address that its ranges start from, which libdw cannot know */
};

struct lines {
	const struct binary *binary;
	const struct binary *shared_file;
	uint64_t max_bytes;
	struct dwarf_image image;
	struct dwarf_image shared_image;
	bool has_units;
	struct ranges units;
	struct map used_units; /* struct unit, by its offset */
	size_t parsed_bytes;
	unsigned int steps;
};

static uint64_t bytes_left(const struct lines *lines)
{
	return less_or_zero(lines->max_bytes, lines_bytes(lines));
}

struct lines *lines_open(const struct binary *binary, const struct binary *shared,
			 uint64_t max_bytes)
{
	struct lines *lines = calloc(1, sizeof(*lines));

	if (!lines)
		return NULL;
	*lines = (struct lines){ binary, shared, max_bytes };
	if (!dwarf_image_init(&lines->image, binary, max_bytes)) {
		lines_close(lines);
		return NULL;
	}
	if (shared && dwarf_image_init(&lines->shared_image, shared, bytes_left(lines)))
		dwarf_setalt(lines->image.dwarf, lines->shared_image.dwarf);
	else
		dwarf_image_deinit(&lines->shared_image);
	return lines;
}

static void destroy_unit(void *value)
{
	struct unit *unit = value;

	vec_deinit(&unit->functions.all);
	dwarf_image_deinit(&unit->split);
	free(unit);
}

void lines_close(struct lines *lines)
{
	if (!lines)
		return;
	map_deinit(&lines->used_units, destroy_unit);
	vec_deinit(&lines->units.all);
	dwarf_image_deinit(&lines->image);
	dwarf_image_deinit(&lines->shared_image);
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

/* As dwarf_ranges(), in a unit whose split_base is given. */
static ptrdiff_t next_range(Dwarf_Die *die, ptrdiff_t at, uint64_t split_base, Dwarf_Addr *base,
			    struct range *out)
{
	at = dwarf_ranges(die, at, base, &out->start, &out->end);
	if (at > 0 && split_base && !*base && dwarf_hasattr(die, DW_AT_ranges)) {
		out->start += split_base;
		out->end += split_base;
	}
	return at;
}

static bool has_address(Dwarf_Die *die, uint64_t split_base, uint64_t address)
{
	struct range range;
	Dwarf_Addr base = 0;

	for (ptrdiff_t at = 0; (at = next_range(die, at, split_base, &base, &range)) > 0;)
		if (range.start <= address && address < range.end)
			return true;
	return false;
}

/* The linker leaves the code that it dropped at address 0 or 1. */
static void add_ranges(struct ranges *ranges, Dwarf_Die *die, uint64_t split_base)
{
	struct range range = { .die = dwarf_dieoffset(die) };
	Dwarf_Addr base = 0;

	for (ptrdiff_t at = 0; (at = next_range(die, at, split_base, &base, &range)) > 0;)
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

static bool find_in_ranges(Dwarf *dwarf, const struct ranges *ranges, uint64_t address,
			   Dwarf_Die *die)
{
	size_t low = count_up_to(&ranges->all, start, address);

	return low && address < ranges->all.items[low - 1].end &&
	       dwarf_offdie(dwarf, ranges->all.items[low - 1].die, die);
}

/* 0 on failure. `id` is what a skeleton and its split unit have in common. */
static uint8_t type_of_unit(Dwarf_Die *unit, uint64_t *id)
{
	uint8_t type;

	return dwarf_cu_info(unit->cu, NULL, &type, NULL, NULL, id, NULL, NULL) == 0 ? type : 0;
}

static bool has_code(Dwarf_Die *unit)
{
	uint8_t type = type_of_unit(unit, NULL);

	return type == DW_UT_compile || type == DW_UT_skeleton;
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
		if (dwarf_offdie(dwarf, at + header_size, &unit) && has_code(&unit))
			add_ranges(&lines->units, &unit, 0);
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
		return has_code(unit);
	if (!lines->has_units && is_function)
		list_units(lines);
	return find_in_ranges(lines->image.dwarf, &lines->units, address, unit);
}

static bool may_hold_functions(int tag)
{
	return tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
	       tag == DW_TAG_lexical_block || tag == DW_TAG_structure_type ||
	       tag == DW_TAG_class_type || tag == DW_TAG_union_type ||
	       tag == DW_TAG_enumeration_type;
}

static void list_functions(struct unit *unit, Dwarf_Die *parent, int depth)
{
	Dwarf_Die die;

	if (depth == MAX_NESTING || dwarf_child(parent, &die) != 0)
		return;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram && dwarf_hasattr(&die, DW_AT_declaration))
			continue;
		if (tag == DW_TAG_subprogram)
			add_ranges(&unit->functions, &die, unit->split_base);
		if (may_hold_functions(tag))
			list_functions(unit, &die, depth + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

static struct unit *use_unit(struct lines *lines, Dwarf_Die *die)
{
	return map_get_or_add(&lines->used_units, dwarf_dieoffset(die), sizeof(struct unit));
}

static void parse_unit(struct lines *lines, struct unit *unit, Dwarf_Die *die)
{
	Dwarf_Lines *table;
	size_t line_count = 0;

	unit->is_parsed = true;
	list_functions(unit, unit->split.dwarf ? &unit->split_die : die, 0);
	vec_sort(&unit->functions.all, compare_ranges);
	dwarf_getsrclines(die, &table, &line_count);
	lines->parsed_bytes += PARSED_UNIT_BYTES + line_count * LINE_BYTES +
			       unit->functions.all.capacity * sizeof(struct range) +
			       unit->split.copied_bytes;
	dwarf_image_trim(&lines->image);
}

/* The function that is inlined into `parent` at `address`. A block need not state its code. */
static bool find_inlined(const struct unit *unit, Dwarf_Die *parent, uint64_t address, int depth,
			 Dwarf_Die *out)
{
	Dwarf_Die die;

	if (depth == MAX_NESTING || dwarf_child(parent, &die) != 0)
		return false;
	do {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_inlined_subroutine &&
		    has_address(&die, unit->split_base, address)) {
			*out = die;
			return true;
		}
		if (tag == DW_TAG_lexical_block &&
		    find_inlined(unit, &die, address, depth + 1, out))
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

static bool open_split_unit(struct lines *lines, struct unit *unit, Dwarf_Die *skeleton,
			    const struct binary *file)
{
	uint64_t address_base = number_of(skeleton, DW_AT_addr_base, 0);
	uint64_t wanted_id, id;
	Dwarf_CU *cu = NULL;

	if (!type_of_unit(skeleton, &wanted_id) ||
	    !dwarf_image_init_split(&unit->split, file, &lines->image, address_base,
				    bytes_left(lines)))
		return false;
	while (dwarf_get_units(unit->split.dwarf, cu, &cu, NULL, NULL, &unit->split_die, NULL) ==
	       0) {
		if (type_of_unit(&unit->split_die, &id) == DW_UT_split_compile && id == wanted_id) {
			dwarf_lowpc(skeleton, &unit->split_base);
			return true;
		}
	}
	return false;
}

bool lines_want_split_file(struct lines *lines, uint64_t address, bool is_function,
			   const struct binary *split_file, struct code_locations *out)
{
	Dwarf_Die skeleton;

	if (!is_readable(&lines->image, lines->binary) ||
	    !find_unit(lines, address, is_function, &skeleton) ||
	    type_of_unit(&skeleton, NULL) != DW_UT_skeleton)
		return false;

	struct unit *unit = use_unit(lines, &skeleton);
	const char *name = string_of(&skeleton, DW_AT_dwo_name);

	if (!unit || unit->is_parsed || !name)
		return false;
	if (!unit->has_asked) {
		unit->has_asked = true;
		return locations_add(out, string_of(&skeleton, DW_AT_comp_dir) ?: "", name, 0);
	}
	if (split_file && !open_split_unit(lines, unit, &skeleton, split_file))
		dwarf_image_deinit(&unit->split);
	parse_unit(lines, unit, &skeleton);
	return false;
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

	struct unit *used = use_unit(lines, &unit);

	if (used && !used->is_parsed)
		parse_unit(lines, used, &unit);

	struct place place = place_of_code(&unit, address);

	if (!used || !find_in_ranges(used->split.dwarf ?: lines->image.dwarf, &used->functions,
				     address, &nest[0]))
		return symbol && add_location(out, &unit, symbol, place);
	while (find_inlined(used, &nest[depth], address, 0, &nest[depth + 1]))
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

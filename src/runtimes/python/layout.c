#include "runtimes/python/layout.h"

#include <string.h>

#include "base/numbers.h"
#include "runtimes/python/cold_part.h"

#define OLDEST_MINOR 9
#define FREE_THREADED_EXTRA_BYTES 16 /* in the header of every object */
#define TYPE_BASIC_SIZE 32

/* From each version's headers. The fields are in the order of struct python_layout. */
static const struct python_layout versions[] = {
	{ .minor_version = 9,
	  .thread = { 176, 24 },
	  .frame = { 0, 112, 24, 32, 104, .position_scale = 1 },
	  .code = { 176, 112, 104, 120, 40, 56 } },
	{ .minor_version = 10,
	  .thread = { 176, 24 },
	  .frame = { 0, 104, 24, 32, 96, .position_scale = 2 },
	  .code = { 176, 112, 104, 120, 40, 56 } },
	{ .minor_version = 11,
	  .thread = { 152, 56, true, 8 },
	  .frame = { 2040, 72, 48, 32, 56, .mark = 68, .entry_mark = 1 },
	  .code = { 184, 128, 112, 136, 72, 24 } },
	{ .minor_version = 12,
	  .thread = { 136, 56, true, 0 },
	  .frame = { 2040, 72, 8, 0, 56, .mark = 70, .entry_mark = 3, true },
	  .code = { 192, 128, 112, 136, 68, 24, 92 } },
	{ .minor_version = 13,
	  .thread = { 152, 72 },
	  .frame = { 2040, 72, 8, 0, 56, .mark = 70, .entry_mark = 3, true },
	  .code = { 200, 128, 112, 136, 68, 24, 92 } },
	{ .minor_version = 14,
	  .thread = { 152, 72 },
	  .frame = { 2040, 80, 8, 0, 56, .mark = 74, .entry_mark = 3, true },
	  .code = { 208, 128, 112, 136, 68, 24, 92 } },
};

/* Before 3.11 only the functions that a version added tell it apart. */
static unsigned minor_version(const struct exports *exports)
{
	uint32_t version;

	if (exports_read(exports, "Py_Version", &version, sizeof(version)))
		return version >> 24 == 3 ? version >> 16 & 0xff : 0;
	if (exports_find(exports, "Py_NewRef", NULL))
		return 10;
	return exports_find(exports, "PyFrame_GetCode", NULL) ? 9 : 0;
}

static void add_objects(struct python_layout *layout)
{
	bool has_wide_copy = layout->minor_version < 12;

	layout->object.size = 16;
	layout->object.bytes_data = 32;
	layout->string.flags_shift = 2;
	layout->string.ascii_data = has_wide_copy ? 48 : 40;
	layout->string.wide_data = has_wide_copy ? 72 : 56;
}

static void make_free_threaded(struct python_layout *layout)
{
	uint8_t *const in_objects[] = {
		&layout->code.header_bytes, &layout->code.name,	       &layout->code.file,
		&layout->code.lines,	    &layout->code.first_line,  &layout->code.constants,
		&layout->code.version,	    &layout->object.size,      &layout->object.bytes_data,
		&layout->string.ascii_data, &layout->string.wide_data,
	};

	for (size_t i = 0; i < ARRAY_SIZE(in_objects); i++)
		*in_objects[i] += FREE_THREADED_EXTRA_BYTES;
	if (layout->minor_version < 14)
		return;
	layout->code.copies = layout->code.header_bytes;
	layout->code.header_bytes += 8;
	layout->frame.copy_index = 72;
	layout->frame.mark += 4;
	layout->string.flags_shift = 8;
}

/* From 3.13, _PyRuntime starts with offsets for debuggers, in groups that move with the version. */
static bool agrees_with_debug_offsets(const struct exports *exports,
				      const struct python_layout *layout)
{
	uint64_t words[48];

	if (!exports_read(exports, "_PyRuntime", words, sizeof(words)) ||
	    memcmp(words, "xdebugpy", 8) != 0)
		return false;

	const uint64_t *thread = words + (layout->minor_version == 13 ? 19 : 22);
	const uint64_t *frame = words + (layout->minor_version == 13 ? 28 : 31);
	const uint64_t *code = words + (layout->minor_version == 13 ? 34 : 39);

	return thread[4] == layout->thread.frame && thread[5] == layout->thread.id &&
	       frame[1] == layout->frame.previous && frame[2] == layout->frame.code &&
	       frame[3] == layout->frame.position && frame[5] == layout->frame.mark &&
	       code[1] == layout->code.file && code[3] == layout->code.name &&
	       code[4] == layout->code.lines && code[5] == layout->code.first_line;
}

bool python_find_layout(const struct exports *exports, uint64_t bias, struct python_layout *layout)
{
	unsigned index = minor_version(exports) - OLDEST_MINOR;
	bool is_free_threaded = exports_find(exports, "_Py_MergeZeroLocalRefcount", NULL);
	size_t size_word =
		(TYPE_BASIC_SIZE + (is_free_threaded ? FREE_THREADED_EXTRA_BYTES : 0)) / 8;
	uint64_t code_type[8];
	Elf64_Sym loop;

	if (index >= ARRAY_SIZE(versions) || !exports_find(exports, PYTHON_LOOP, &loop))
		return false;
	*layout = versions[index];
	add_objects(layout);
	if (is_free_threaded)
		make_free_threaded(layout);
	/* This refuses builds with other objects, such as those configured --with-trace-refs. */
	if (!exports_read(exports, "PyCode_Type", code_type, sizeof(code_type)) ||
	    code_type[size_word] != layout->code.header_bytes ||
	    (layout->minor_version >= 13 && !agrees_with_debug_offsets(exports, layout)))
		return false;

	struct address_range cold = find_cold_part(&exports->sections, &loop);

	layout->loop[0].start = loop.st_value + bias;
	layout->loop[0].size = loop.st_size;
	layout->loop[1].start = cold.start + bias;
	layout->loop[1].size = cold.size;
	return true;
}

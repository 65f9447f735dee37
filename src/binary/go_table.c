#include "binary/go_table.h"

#include "base/cursor.h"
#include "base/numbers.h"
#include "base/sorted.h"
#include "binary/go_module.h"

#define MAX_FUNCTIONS (2 * MIB)
#define MAX_PC_TABLE_BYTES MIB
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3

struct index_entry {
	uint32_t text_offset;
	uint32_t record_offset;
};

struct go_table {
	const struct binary *binary;
	struct go_module module;
	struct index_entry index[]; /* by address, with one more for the end of the last */
};

static size_t index_bytes(const struct go_module *module)
{
	return module->function_count * sizeof(struct index_entry) + sizeof(uint32_t);
}

struct go_table *go_table_open(const struct sections *sections)
{
	struct go_module module;

	if (!go_module_find(sections, &module) || module.function_count > MAX_FUNCTIONS ||
	    index_bytes(&module) > binary_size(sections->binary))
		return NULL;

	scoped(free) struct go_table *table =
		malloc(sizeof(*table) + (module.function_count + 1) * sizeof(struct index_entry));

	if (!table ||
	    !binary_read(sections->binary, module.functions, table->index, index_bytes(&module)))
		return NULL;
	table->binary = sections->binary;
	table->module = module;
	return move(table);
}

void go_table_close(struct go_table *table)
{
	free(table);
}

size_t go_table_bytes(const struct go_table *table)
{
	return index_bytes(&table->module);
}

/* Reads runtime._func. */
static bool read_function(const struct go_table *table, const struct index_entry *entry,
			  struct go_function *out)
{
	uint8_t bytes[11 * sizeof(uint32_t)];
	size_t size = sizeof(bytes) - (table->module.is_since_1_20 ? 0 : sizeof(uint32_t));
	uint64_t offset = table->module.functions + entry->record_offset;
	struct cursor in = cursor_over(bytes, size, offset, false);

	if (!binary_read(table->binary, offset, bytes, size) ||
	    cursor_u32(&in) != entry->text_offset)
		return false;
	out->entry = table->module.text_address + entry[0].text_offset;
	out->end = table->module.text_address + entry[1].text_offset;
	out->name = cursor_u32(&in);
	cursor_take_array(&in, 2, sizeof(uint32_t)); /* arguments, deferreturn */
	out->sp_table = cursor_u32(&in);
	out->file_table = cursor_u32(&in);
	out->line_table = cursor_u32(&in);
	out->pcdata_count = cursor_u32(&in);
	out->first_file = cursor_u32(&in);
	if (table->module.is_since_1_20)
		cursor_u32(&in); /* the first line */
	cursor_u8(&in);		 /* an id whose values change with each release */
	out->flags = cursor_u8(&in);
	cursor_u8(&in);
	out->funcdata_count = cursor_u8(&in);
	out->pcdata_offset = cursor_offset(&in);
	return true;
}

bool go_table_function(const struct go_table *table, uint64_t address, struct go_function *out)
{
	uint64_t wanted = address - table->module.text_address;
	size_t low =
		count_up_to_in(table->index, table->module.function_count + 1, text_offset, wanted);

	/* The linker lists C code that it placed among Go's too, without any table. */
	return low && low <= table->module.function_count &&
	       read_function(table, &table->index[low - 1], out) && out->sp_table;
}

static bool read_name(const struct go_table *table, uint32_t name, char text[MAX_NAME_BYTES])
{
	return binary_read_string(table->binary, table->module.names + name, text, MAX_NAME_BYTES);
}

bool go_function_name(const struct go_table *table, const struct go_function *function,
		      char name[MAX_NAME_BYTES])
{
	return read_name(table, function->name, name);
}

/* A table of unknown length, read from the file piece by piece. */
struct stream {
	const struct binary *binary;
	uint64_t end;
	struct cursor in;
	uint8_t piece[512];
};

static bool read_varint(struct stream *stream, uint32_t *value)
{
	*value = 0;
	for (int shift = 0; shift < 32; shift += 7) {
		if (!cursor_left(&stream->in)) {
			uint64_t offset = cursor_offset(&stream->in);
			size_t size = min_u64(sizeof(stream->piece), stream->end - offset);

			if (offset >= stream->end ||
			    !binary_read(stream->binary, offset, stream->piece, size))
				return false;
			stream->in = cursor_over(stream->piece, size, offset, false);
		}

		uint8_t byte = cursor_u8(&stream->in);

		*value |= (uint32_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return true;
	}
	return false;
}

/* A table is pairs of a zigzag change of the value and the length of code that has it. */
static int32_t value_at(const struct go_table *table, const struct go_function *function,
			uint32_t pc_table, uint64_t address)
{
	uint64_t offset = table->module.pc_tables + pc_table;
	struct stream stream = {
		.binary = table->binary,
		.end = min_u64(offset + MAX_PC_TABLE_BYTES, binary_size(table->binary)),
		.in = cursor_over(NULL, 0, offset, false),
	};
	uint64_t pc = function->entry;
	uint32_t value = -1;
	uint32_t change;
	uint32_t steps;

	while (pc_table && read_varint(&stream, &change) && (change || pc == function->entry) &&
	       read_varint(&stream, &steps)) {
		value += -(change & 1) ^ (change >> 1);
		pc += (uint64_t)steps * table->module.pc_step;
		if (address < pc)
			return value;
	}
	return -1;
}

int32_t go_function_frame_bytes(const struct go_table *table, const struct go_function *function,
				uint64_t address)
{
	return value_at(table, function, function->sp_table, address);
}

static uint32_t read_u32(const struct go_table *table, uint64_t array, uint64_t index)
{
	uint32_t value;

	if (!binary_read(table->binary, array + index * sizeof(value), &value, sizeof(value)))
		return UINT32_MAX;
	return value;
}

static bool add_location(const struct go_table *table, const struct go_function *function,
			 uint32_t name, uint64_t address, struct code_locations *out)
{
	int32_t file = value_at(table, function, function->file_table, address);
	int32_t line = value_at(table, function, function->line_table, address);
	uint32_t file_name = UINT32_MAX;
	char text[MAX_NAME_BYTES];
	char path[MAX_NAME_BYTES];

	if (!read_name(table, name, text))
		return false;
	if (file >= 0 && line > 0)
		file_name = read_u32(table, table->module.unit_files,
				     (uint64_t)function->first_file + file);
	if (file_name == UINT32_MAX ||
	    !binary_read_string(table->binary, table->module.file_names + file_name, path,
				sizeof(path)))
		return locations_add(out, text, "", 0);
	return locations_add(out, text, path, line);
}

/* The part of runtime.inlinedCall that we need. */
struct inlined_call {
	uint32_t name;
	uint32_t caller_pc; /* from the entry: an instruction that has the call's own line */
};

static bool read_inlined_call(const struct go_table *table, const struct go_function *function,
			      uint64_t index, struct inlined_call *call)
{
	uint64_t tree = read_u32(table, function->pcdata_offset,
				 (uint64_t)function->pcdata_count + FUNCDATA_INLINE_TREE);
	uint64_t at = table->module.is_since_1_20 ? index * 16 + 4 : index * 20 + 12;

	return table->module.funcdata && function->funcdata_count > FUNCDATA_INLINE_TREE &&
	       tree != UINT32_MAX &&
	       binary_read(table->binary, table->module.funcdata + tree + at, call, sizeof(*call));
}

bool go_function_locations(const struct go_table *table, const struct go_function *function,
			   uint64_t address, struct code_locations *out)
{
	uint32_t inline_table = 0;
	struct inlined_call call;
	int32_t index;

	if (function->pcdata_count > PCDATA_INLINE_INDEX)
		inline_table = read_u32(table, function->pcdata_offset, PCDATA_INLINE_INDEX);
	while ((index = value_at(table, function, inline_table, address)) >= 0) {
		if (!read_inlined_call(table, function, index, &call) ||
		    !add_location(table, function, call.name, address, out))
			return false;
		address = function->entry + call.caller_pc;
	}
	return add_location(table, function, function->name, address, out);
}

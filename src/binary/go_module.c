#include "binary/go_module.h"

#include "base/cursor.h"
#include "base/numbers.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define MAX_DATA_BYTES (32 * MIB)
#define MAX_HEADER_BYTES 256
#define MAX_SLICE_LENGTH 256 /* of the list of text sections */
#define MAX_CANDIDATES 4096

/* The record's fields, in words. */
enum {
	FIELD_HEADER = 0,
	FIELD_NAMES = 1, /* a slice: address, length, capacity */
	FIELD_TEXT = 22,
	FIELD_FUNCDATA_1_18 = 38,
	FIELD_FUNCDATA_1_20 = 40,
	FIELD_FUNCDATA_1_27 = 43,
};

struct data {
	const struct binary *binary;
	uint8_t *bytes;
	uint64_t address;
	uint64_t size;
	size_t word_size;
};

static uint64_t read_word(struct cursor *in, size_t word_size)
{
	return word_size == sizeof(uint32_t) ? cursor_u32(in) : cursor_u64(in);
}

static uint64_t word_at(const struct data *data, size_t index)
{
	struct cursor in = cursor_over(data->bytes, data->size, 0, false);

	cursor_take_array(&in, index, data->word_size);
	return read_word(&in, data->word_size);
}

/* In a position-independent file, some linkers leave pointers zero until they are relocated. */
static bool relocate(void *context, const void *entry)
{
	const struct data *data = context;
	const Elf64_Rela *relocation = entry;
	uint64_t at = relocation->r_offset - data->address;

	if (!ELF64_R_SYM(relocation->r_info) && at < data->size &&
	    data->size - at >= sizeof(relocation->r_addend))
		memcpy(data->bytes + at, &relocation->r_addend, sizeof(relocation->r_addend));
	return true;
}

static bool read_header(const struct data *data, size_t record, struct go_module *module)
{
	uint64_t address = word_at(data, record + FIELD_HEADER);
	uint8_t bytes[9 * sizeof(uint64_t)];
	struct cursor in = cursor_over(bytes, sizeof(bytes), 0, false);
	uint64_t offset;

	if (!binary_offset(data->binary, address, &offset) ||
	    !binary_read(data->binary, offset, bytes, sizeof(bytes)))
		return false;

	uint32_t magic = cursor_u32(&in);

	cursor_u16(&in);
	*module = (struct go_module){ .is_since_1_20 = magic == MAGIC_1_20,
				      .pc_step = cursor_u8(&in),
				      .text_address = word_at(data, record + FIELD_TEXT) };
	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || cursor_u8(&in) != data->word_size)
		return false;
	module->function_count = read_word(&in, data->word_size);
	cursor_take_array(&in, 2, data->word_size); /* the count of files, and the text again */
	module->names = offset + read_word(&in, data->word_size);
	module->unit_files = offset + read_word(&in, data->word_size);
	module->file_names = offset + read_word(&in, data->word_size);
	module->pc_tables = offset + read_word(&in, data->word_size);
	module->functions = offset + read_word(&in, data->word_size);
	return module->names - offset == word_at(data, record + FIELD_NAMES) - address;
}

/*
 * Releases move the field without changing the table's magic number. It is an address, and the one
 * before it is the start of .rodata. Go 1.20 to 1.26 have the length of a slice in 1.27's place.
 */
static void find_funcdata(const struct sections *sections, const struct data *data, size_t record,
			  struct go_module *module)
{
	const Elf64_Shdr *constants = sections_find(sections, ".rodata");
	size_t places[] = { FIELD_FUNCDATA_1_27, FIELD_FUNCDATA_1_20, FIELD_FUNCDATA_1_18 };

	for (size_t i = 0; constants && i < ARRAY_SIZE(places); i++) {
		size_t field = record + places[i];

		if (module->is_since_1_20 == (places[i] != FIELD_FUNCDATA_1_18) &&
		    word_at(data, field - 1) - constants->sh_addr < constants->sh_size &&
		    word_at(data, field) > MAX_SLICE_LENGTH &&
		    binary_offset(data->binary, word_at(data, field), &module->funcdata))
			return;
	}
}

/* It starts with the address of the table's header, and a slice that begins just after that. */
static bool looks_like_record(const struct data *data, size_t record)
{
	uint64_t gap = word_at(data, record + FIELD_NAMES) - word_at(data, record + FIELD_HEADER);

	return gap && gap <= MAX_HEADER_BYTES &&
	       word_at(data, record + FIELD_NAMES + 1) == word_at(data, record + FIELD_NAMES + 2);
}

/* The table itself has no section of its own after an external link, but this data always has. */
bool go_module_find(const struct sections *sections, struct go_module *module)
{
	const Elf64_Shdr *section =
		sections_find(sections, ".go.module") ?: sections_find(sections, ".noptrdata");
	scoped(free) uint8_t *bytes = sections_load(sections, section, MAX_DATA_BYTES);
	size_t tries = 0;

	if (!bytes)
		return false;

	struct data data = { sections->binary, bytes, section->sh_addr, section->sh_size,
			     binary_is_32_bit(sections->binary) ? 4 : 8 };

	sections_scan(sections, sections_find_type(sections, SHT_RELA), sizeof(Elf64_Rela),
		      relocate, &data);
	for (size_t i = 0; i + FIELD_FUNCDATA_1_20 < data.size / data.word_size; i++) {
		if (!looks_like_record(&data, i))
			continue;
		if (read_header(&data, i, module)) {
			find_funcdata(sections, &data, i, module);
			return true;
		}
		if (++tries == MAX_CANDIDATES)
			break;
	}
	return false;
}

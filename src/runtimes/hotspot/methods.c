/* From a Method and a bytecode's index to a name, a file and a line. */
#include "base/numbers.h"
#include "runtimes/hotspot/jvm.h"

#define MAX_SYMBOL_BYTES 1024
#define MAX_LINE_TABLE_BYTES (256 * KIB)
#define LINE_TABLE_STEP_BYTES 256
#define MAX_LINE_ENTRY_BYTES 11

#define ACCESS_NATIVE 0x100
#define HAS_LINE_TABLE 0x1
#define METHOD_IS_HIDDEN 0x8	   /* in the Method's flags, in version 17 */
#define CONST_IS_HIDDEN (1U << 12) /* in the ConstMethod's, from 21 */

/*
 * A byte below 192 ends a number, and each byte weighs 64 times the one before. From version 20 no
 * byte is 0, and each counts for one less.
 */
uint32_t jvm_decode_number(const struct jvm *jvm, struct cursor *in)
{
	uint32_t excess = jvm->version >= 20;
	uint32_t number = 0;

	for (int i = 0; i < 5; i++) {
		uint32_t byte = cursor_u8(in);

		number += (byte - excess) << 6 * i;
		if (byte < 192)
			break;
	}
	return number;
}

static uint32_t decode_step(const struct jvm *jvm, struct cursor *in)
{
	uint32_t number = jvm_decode_number(jvm, in);

	return number >> 1 ^ -(number & 1);
}

/*
 * The table follows the bytecodes, and ends in a 0. An entry holds the steps to the next bytecode
 * and line: in one byte, or as two signed numbers after 0xff. Entries are in no order.
 */
static uint32_t find_line(struct runtime_process *process, uint64_t table, uint32_t wanted)
{
	uint32_t bytecode = 0, line = 0, best_bytecode = 0, best_line = 0;
	uint8_t bytes[LINE_TABLE_STEP_BYTES];

	for (uint64_t at = 0; at < MAX_LINE_TABLE_BYTES;) {
		size_t size = process_read_some(process, table + at, bytes, sizeof(bytes));
		struct cursor in = cursor_over(bytes, size, 0, false);

		do {
			uint8_t entry = cursor_u8(&in);

			if (!entry)
				return in.missing_bytes ? 0 : best_line;
			bytecode += entry == 0xff ? decode_step(process->state, &in) : entry >> 3;
			line += entry == 0xff ? decode_step(process->state, &in) : entry & 7;
			if (bytecode == wanted)
				return line;
			if (bytecode < wanted && bytecode >= best_bytecode) {
				best_bytecode = bytecode;
				best_line = line;
			}
		} while (cursor_left(&in) >= MAX_LINE_ENTRY_BYTES);
		at += in.position;
	}
	return 0;
}

static bool read_symbol(struct runtime_process *process, uint64_t symbol,
			char text[MAX_SYMBOL_BYTES])
{
	const struct jvm_facts *facts = &((struct jvm *)process->state)->facts;
	size_t length =
		min_u64(process_u16(process, symbol + facts->symbol_length), MAX_SYMBOL_BYTES - 1);

	text[length] = '\0';
	return length && process_read(process, symbol + facts->symbol_body, text, length) &&
	       strlen(text) == length;
}

static bool read_constant(struct runtime_process *process, uint64_t pool, uint16_t index,
			  char text[MAX_SYMBOL_BYTES])
{
	const struct jvm_facts *facts = &((struct jvm *)process->state)->facts;

	return index && index < process_u32(process, pool + facts->pool_length) &&
	       read_symbol(process, peek_word(process, pool + facts->pool_bytes + 8ULL * index),
			   text);
}

const char *jvm_keep_string(struct jvm *jvm, const char *string)
{
	bool is_new = false;
	const void *value = intern(&jvm->strings, string, strlen(string), &is_new);

	if (is_new)
		jvm->cached_bytes += strlen(string) + 64;
	return value ? intern_key(value) : NULL;
}

bool jvm_method_is_native(struct runtime_process *process, uint64_t method)
{
	const struct jvm *jvm = process->state;

	return process_u16(process, method + jvm->facts.method_access) & ACCESS_NATIVE;
}

bool jvm_read_method(struct runtime_process *process, uint64_t method, uint32_t bytecode,
		     struct source_location *frame, bool *is_hidden)
{
	struct jvm *jvm = process->state;
	const struct jvm_facts *facts = &jvm->facts;
	uint64_t constant = peek_word(process, method + facts->method_const);
	uint64_t pool = peek_word(process, constant + facts->const_pool);
	uint64_t holder = peek_word(process, pool + facts->pool_holder);
	uint16_t flags = process_u16(process, constant + facts->const_flags);
	uint16_t code_bytes = process_u16(process, constant + facts->const_code_size);
	char name[2 * MAX_SYMBOL_BYTES], file[MAX_SYMBOL_BYTES];

	if (!read_symbol(process, peek_word(process, holder + facts->class_name), name))
		return false;

	char *end = name;

	for (; *end; end++)
		if (*end == '/')
			*end = '.';
	*end++ = '.';
	if (!read_constant(process, pool, process_u16(process, constant + facts->const_name), end))
		return false;
	if (!read_constant(process, pool, process_u16(process, pool + facts->pool_source_file),
			   file))
		file[0] = '\0';
	*is_hidden = jvm->version < 21
			     ? process_u16(process, method + facts->method_flags) & METHOD_IS_HIDDEN
			     : flags & CONST_IS_HIDDEN;
	*frame = (struct source_location){ jvm_keep_string(jvm, name), jvm_keep_string(jvm, file) };
	if (flags & HAS_LINE_TABLE && bytecode < code_bytes)
		frame->line =
			find_line(process, constant + facts->const_bytes + code_bytes, bytecode);
	return frame->function && frame->file;
}

/*
 * An ELF file with all that we read in it: notes, symbols, stubs, DWARF, Go's table, unwind
 * tables and code.
 */
#include <assert.h>
#include <string.h>

#include "base/numbers.h"
#include "binary/dwarf_image.h"
#include "binary/symbolizer.h"
#include "tests/unit/memory_file.h"
#include "unwind/go_rules.h"
#include "unwind/tables.h"
#include "unwind/x86_epilogue.h"

#define STEP_BYTES 13

/* libdw's part runs in a sandbox, as in the product: a few bytes can make it take gigabytes. */
static void unwind(struct binary *binary, size_t size)
{
	static struct sandbox sandbox = { 5 * NS_PER_S, 64 * MIB };
	static const uint8_t stack[256];
	struct snapshot frame = { .abi = ABI_X86_64,
				  .known_registers = UINT64_MAX,
				  .stack = stack,
				  .stack_bytes = sizeof(stack) };
	struct tables *tables = tables_open(binary, &sandbox);
	struct dwarf_image image;

	dwarf_image_init_frames(&image, binary, MIB);
	assert(image.copied_bytes <= MIB || !image.memory);
	dwarf_image_deinit(&image);
	for (uint64_t offset = 0; tables && offset < min_u64(size, 2 * KIB); offset += 64) {
		struct snapshot caller = frame;

		if (tables_rule(tables, machine_for(frame.abi), offset, false).kind != FRAME_STOP)
			tables_cross(tables, offset, false, &frame, &caller);
	}
	tables_close(tables);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	static struct code_locations found;
	scoped(binary) struct binary *binary = NULL;
	scoped(sections) struct sections sections = {};
	struct frame_rule rule;
	struct cb_error err;

	if (binary_from_fd(memory_file(bytes, size), "fuzzed", &binary, &err) < 0)
		return 0;
	sections_init(&sections, binary);

	struct symbolizer *symbolizer = symbolizer_create(binary, NULL, NULL);
	struct go_table *go = go_table_open(&sections);

	for (uint64_t offset = 0; offset < min_u64(size, 2 * KIB); offset += STEP_BYTES) {
		symbolizer_find(symbolizer, offset, MIB, &found);
		for (uint32_t i = 0; i < found.count; i++)
			assert(strlen(found.items[i].function) < MAX_NAME_BYTES);
		assert(x86_epilogue_rule(binary, offset, offset % 2).cfa_offset >= 0);
		go_rule(go, binary, machine_for(offset % 2 ? ABI_X86_64 : ABI_ARM64), offset, false,
			&rule);
	}
	unwind(binary, size);
	go_table_close(go);
	symbolizer_destroy(symbolizer);
	return 0;
}

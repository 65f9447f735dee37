/* An ELF file with all that we read in it: notes, symbols, stubs, DWARF, Go's table and code. */
#include <assert.h>
#include <string.h>

#include "base/numbers.h"
#include "binary/symbolizer.h"
#include "tests/unit/memory_file.h"
#include "unwind/go_rules.h"
#include "unwind/x86_epilogue.h"

#define STEP_BYTES 13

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
	go_table_close(go);
	symbolizer_destroy(symbolizer);
	return 0;
}

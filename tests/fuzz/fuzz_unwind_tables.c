/* An ELF file's .eh_frame and .debug_frame, which may be compressed, and the rules made of them. */
#include <assert.h>

#include "binary/dwarf_image.h"
#include "tests/unit/memory_file.h"
#include "unwind/tables.h"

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
	for (uint64_t offset = 0; tables && offset < min_u64(size, 512); offset += 32) {
		struct snapshot caller = frame;

		if (tables_rule(tables, machine_for(frame.abi), offset, false).kind != FRAME_STOP)
			tables_cross(tables, offset, false, &frame, &caller);
	}
	tables_close(tables);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	scoped(binary) struct binary *binary = NULL;
	struct cb_error err;

	if (binary_from_fd(memory_file(bytes, size), "fuzzed", &binary, &err) == 0)
		unwind(binary, size);
	return 0;
}

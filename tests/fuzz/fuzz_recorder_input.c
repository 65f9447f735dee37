/* What the recorder parses itself: sideband records, lines of /proc/PID/maps, DWARF expressions. */

#include "base/numbers.h"
#include "base/scoped.h"
#include "record/procfs.h"
#include "record/sideband.h"
#include "unwind/expression.h"

static void evaluate(const uint8_t *bytes, size_t size)
{
	struct cursor in = cursor_over(bytes, size, 0, false);
	struct snapshot frame = { .abi = size % 2 ? ABI_X86_64 : ABI_I386,
				  .stack = bytes,
				  .stack_bytes = size };
	uint64_t cfa = 8, result;
	Dwarf_Op ops[40];
	size_t count = 0;

	frame_set(&frame, machine_for(frame.abi)->sp, 0);
	while (count < ARRAY_SIZE(ops) && cursor_left(&in)) {
		ops[count] = (Dwarf_Op){ .atom = cursor_u8(&in) };
		ops[count].number = cursor_u8(&in) - 128;
		ops[count++].number2 = cursor_u8(&in);
	}
	expression_evaluate(ops, count, &frame, NULL, &result);
	expression_evaluate(ops, count, &frame, &cfa, &result);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	scoped(free) char *line = strndup((const char *)bytes, size);
	struct event event;

	if (sideband_parse(cursor_over(bytes, size, 0, false), &event) &&
	    event.kind == EVENT_MMAP && strlen(event.mmap.module.path) >= size)
		abort();
	if (line && procfs_parse_mapping(line, &event.mmap) && !event.mmap.size)
		abort();
	evaluate(bytes, size);
	return 0;
}

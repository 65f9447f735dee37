/* CPython's line tables, and the file that claims to hold its interpreter. */
#include <assert.h>

#include "runtimes/python/layout.h"
#include "runtimes/python/lines.h"

static void read_lines(const uint8_t *bytes, size_t size)
{
	for (unsigned minor = 9; minor <= 11; minor++) {
		struct python_lines whole = { minor, 10, bytes, size };
		struct python_lines half = { minor, 10, bytes, size / 2, true };

		for (int32_t position = -2; position < 5000; position += 2 + position / 4 * 2) {
			uint32_t line = python_line(&half, position);

			/* What a part of the table says is what the whole says. */
			assert(line == LINE_BEYOND_CUT || line == python_line(&whole, position));
		}
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	scoped(binary) struct binary *binary = binary_from_bytes(bytes, size, "python3");
	scoped(exports) struct exports exports = {};
	struct python_layout layout;

	if (!binary) {
		read_lines(bytes, size);
		return 0;
	}
	exports_init(&exports, binary);
	if (python_find_layout(&exports, 0, &layout))
		assert(layout.minor_version >= 9 && layout.minor_version <= 14);
	return 0;
}

/* Names from text: a perf map, kallsyms, /proc/modules and a mangled symbol. */
#include <assert.h>

#include "base/numbers.h"
#include "base/scoped.h"
#include "binary/demangle.h"
#include "binary/kallsyms.h"
#include "binary/kernel_layout.h"
#include "binary/perf_map.h"
#include "tests/unit/memory_file.h"

static void read_perf_map(const uint8_t *bytes, size_t size)
{
	scoped(fd) int fd = memory_file(bytes, size / 2);
	struct perf_map map = {};
	char name[MAX_NAME_BYTES];

	perf_map_update(&map, fd, MIB, false);
	assert(pwrite(fd, bytes, size, 0) == (ssize_t)size);
	perf_map_update(&map, fd, MIB, true);
	vec_for_each(line, &map.lines) {
		assert(perf_map_find(&map, line->start, 0) >= line);
		assert(perf_map_read_name(line, fd, name) && name[0] && !strpbrk(name, "\r\n"));
	}
	perf_map_deinit(&map);
}

static void read_kernel_lists(const uint8_t *bytes, size_t size)
{
	struct kallsyms *kallsyms = kallsyms_create(fmemopen((void *)bytes, size, "r"));
	scoped(file) FILE *list = fmemopen((void *)bytes, size, "r");
	scoped(vec) struct kernel_modules modules = {};

	for (uint64_t address = 0; address < 0x400; address += 0x40) {
		const char *name = kallsyms_find(kallsyms, address, address & 0x100);

		assert(!name || !strchr(name, '\n'));
	}
	kallsyms_destroy(kallsyms);
	assert(!list || kernel_modules_read(&modules, list));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	char name[MAX_NAME_BYTES] = "";

	read_perf_map(bytes, size);
	read_kernel_lists(bytes, size);
	memcpy(name, bytes, min_u64(size, sizeof(name) - 1));
	demangle(name);
	return 0;
}

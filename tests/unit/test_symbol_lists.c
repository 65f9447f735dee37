/* Names from text: kallsyms, /proc/modules, perf maps and mangled symbols. */
#include "unit.h"

#include "base/numbers.h"
#include "base/scoped.h"
#include "binary/demangle.h"
#include "binary/kallsyms.h"
#include "binary/kernel_layout.h"
#include "binary/perf_map.h"
#include "memory_file.h"

static const char kernel_list[] = "0000000000001000 A cpu_number\n"
				  "ffffffff81000000 T startup\n"
				  "ffffffff81000000 T _text\n"
				  "ffffffff810000f0 t __pfx_schedule\n"
				  "ffffffff81000100 T schedule\n"
				  "ffffffff81000100 T __sched_text_start\n"
				  "ffffffff81000200 W weak_one\n"
				  "ffffffff81000300 T _etext\n"
				  "ffffffff82000000 D jiffies\n"
				  "ffffffffc0002100 t xfs_write\t[xfs]\n"
				  "ffffffffc0002000 t xfs_read\t[xfs]\n"
				  "ffffffffc0001000 t loop_queue\t[loop]\n"
				  "ffffffffc0100000 t bpf_prog_12_enter\t[bpf]\n";

static FILE *stream_of(const char *text)
{
	return fmemopen((char *)text, strlen(text), "r");
}

static void kallsyms_names_only_what_a_function_covers(void **state)
{
	static const struct {
		uint64_t address;
		uint64_t module_start;
		const char *name;
	} cases[] = {
		{ 0xffffffff81000000, 0, "startup" },
		{ 0xffffffff810001ff, 0, "schedule" },
		{ 0xffffffff81000200, 0, "weak_one" },
		{ 0xffffffff81000300, 0, "" },
		{ 0xffffffff82000008, 0, "" },
		{ 0xffffffff80000000, 0, "" },
		{ 0xffffffffc0002010, 0xffffffffc0002000, "xfs_read" },
		{ 0xffffffffc0002110, 0xffffffffc0002000, "xfs_write" },
		{ 0xffffffffc0003010, 0xffffffffc0003000, "" },
		{ 0xffffffffc0003010, 0, "" },
		{ 0xffffffffc0100010, 0, "bpf_prog_12_enter" },
		{ 0xffffffffc0200000, 0, "" },
	};

	/* Each is asked first once, since the answer must not depend on how much has been read. */
	for (size_t first = 0; first < ARRAY_SIZE(cases); first++) {
		struct kallsyms *kallsyms = kallsyms_create(stream_of(kernel_list));

		for (size_t n = 0; n < ARRAY_SIZE(cases); n++) {
			size_t i = (first + n) % ARRAY_SIZE(cases);
			const char *name =
				kallsyms_find(kallsyms, cases[i].address, cases[i].module_start);

			assert_string_equal(name ?: "", cases[i].name);
		}
		kallsyms_destroy(kallsyms);
	}
}

static void kallsyms_is_read_no_further_than_needed(void **state)
{
	FILE *list = stream_of(kernel_list);
	struct kallsyms *kallsyms = kallsyms_create(list);

	assert_int_equal(kallsyms_text_address(kallsyms), 0xffffffff81000000);
	assert_int_equal(ftell(list), strstr(kernel_list, "ffffffff810000f0") - kernel_list);
	assert_string_equal(kallsyms_find(kallsyms, 0xffffffff81000110, 0), "schedule");
	assert_int_equal(ftell(list), strstr(kernel_list, "ffffffff81000300") - kernel_list);
	kallsyms_destroy(kallsyms);
}

static void hidden_addresses_name_nothing(void **state)
{
	struct kallsyms *kallsyms = kallsyms_create(
		stream_of("0000000000000000 T _text\n0000000000000000 T schedule\n"));

	assert_int_equal(kallsyms_text_address(kallsyms), 0);
	assert_null(kallsyms_find(kallsyms, 0xffffffff81000110, 0));
	kallsyms_destroy(kallsyms);
}

static void modules_come_by_address(void **state)
{
	scoped(file) FILE *list = stream_of("xfs 8192 1 - Live 0xffffffffc0002000 (E)\n"
					    "hidden 4096 0 - Live 0x0000000000000000\n"
					    "loop 4096 2 a,b, Live 0xffffffffc0001000\n");
	scoped(vec) struct kernel_modules modules = {};

	assert_true(kernel_modules_read(&modules, list));
	assert_int_equal(modules.all.count, 2);
	assert_string_equal(modules.all.items[0].name, "loop");
	assert_int_equal(modules.all.items[1].start, 0xffffffffc0002000);
	assert_int_equal(modules.all.items[1].size, 8192);
}

static const char *jit_name(const struct perf_map *map, int fd, uint64_t address)
{
	static char name[MAX_NAME_BYTES];
	const struct perf_map_line *line = perf_map_find(map, address, 0);

	return line && perf_map_read_name(line, fd, name) ? name : "";
}

static void perf_map_takes_each_spelling(void **state)
{
	static const char text[] = "1000 10 plain name\n"
				   "0x0000000000002000 0X10 with 0x\r\n"
				   "  3A00\t1f   blanks\n"
				   "nonsense\n\n4000 10\n4000 10 \n5000 0 empty\n"
				   "ffffffffffffffff 10 wraps\n"
				   "10000000000006000 10 too wide\n"
				   "1008 4 later\n";
	scoped(fd) int fd = memory_file(text, strlen(text));
	struct perf_map map = {};

	assert_true(perf_map_update(&map, fd, MIB, false));
	assert_int_equal(perf_map_line_count(&map), 4);
	assert_string_equal(jit_name(&map, fd, 0x1007), "plain name");
	assert_string_equal(jit_name(&map, fd, 0x1008), "later");
	assert_string_equal(jit_name(&map, fd, 0x100c), "plain name");
	assert_string_equal(jit_name(&map, fd, 0x1010), "");
	assert_string_equal(jit_name(&map, fd, 0x2000), "with 0x");
	assert_string_equal(jit_name(&map, fd, 0x3a1e), "blanks");
	perf_map_deinit(&map);
}

static void perf_map_follows_its_file(void **state)
{
	scoped(fd) int fd = memory_file("", 0);
	struct perf_map map = {};

	dprintf(fd, "1000 10 first\n2000 10 sec");
	perf_map_update(&map, fd, MIB, false);
	assert_string_equal(jit_name(&map, fd, 0x2000), "");
	dprintf(fd, "ond\n3000 10 %0*d\n4000 10 last", 200000, 0);
	perf_map_update(&map, fd, MIB, true);
	assert_string_equal(jit_name(&map, fd, 0x2000), "second");
	assert_int_equal(strlen(jit_name(&map, fd, 0x3000)), MAX_NAME_BYTES - 1);
	assert_string_equal(jit_name(&map, fd, 0x4000), "last");

	assert_int_equal(ftruncate(fd, 0) + lseek(fd, 0, SEEK_SET), 0);
	dprintf(fd, "5000 10 other\n");
	assert_string_equal(jit_name(&map, fd, 0x1000), "");
	perf_map_update(&map, fd, MIB, false);
	assert_string_equal(jit_name(&map, fd, 0x5000), "other");
	assert_null(perf_map_find(&map, 0x2000, 0));
	perf_map_deinit(&map);
}

static void perf_map_agrees_with_a_plain_model(void **state)
{
	static int owners[64 * KIB + 64];
	scoped(fd) int fd = memory_file("", 0);
	struct perf_map map = {};
	uint64_t seed = 1;

	for (int line = 1; line <= 4096; line++) {
		unsigned int start = (line * 16 + next_random(&seed) % 2000) % (64 * KIB);
		unsigned int size = 1 + next_random(&seed) % 63;

		dprintf(fd, "%x %x %d\n", start, size, line);
		while (size--)
			owners[start + size] = line;
		if (line % 500 == 0)
			perf_map_update(&map, fd, MIB, false);
	}
	perf_map_update(&map, fd, MIB, false);
	for (size_t at = 0; at < ARRAY_SIZE(owners); at += 7)
		assert_int_equal(strtol(jit_name(&map, fd, at), NULL, 10), owners[at]);
	perf_map_shrink(&map);
	for (size_t at = 0; at < ARRAY_SIZE(owners); at += 7)
		assert_int_equal(strtol(jit_name(&map, fd, at), NULL, 10),
				 owners[at] > 2048 ? owners[at] : 0);
	perf_map_deinit(&map);
}

static void symbols_are_demangled(void **state)
{
	static const char *const cases[][2] = {
		{ "_ZN5store7JournalIlEclEl", "store::Journal<long>::operator()" },
		{ "_ZN5store6commit17h0123456789abcdefE", "store::commit" },
		{ "_RNvNtCs1234_5chain5store6commit", "chain::store::commit" },
		{ "_Z9short", "_Z9short" },
		{ "i", "i" },
		{ "main.(*Server).Run", "main.(*Server).Run" },
	};
	char name[MAX_NAME_BYTES];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		snprintf(name, sizeof(name), "%s", cases[i][0]);
		demangle(name);
		assert_string_equal(name, cases[i][1]);
	}
}

static void a_symbol_that_doubles_at_each_step_is_cut(void **state)
{
	char name[MAX_NAME_BYTES];
	int length = sprintf(name, "_Z1fI1AIiiE");

	for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXY"; *digit; digit++)
		length += sprintf(name + length, "S0_IS%c_S%c_E", *digit, *digit);
	sprintf(name + length, "Evv");
	demangle(name);
	assert_int_equal(strlen(name), MAX_NAME_BYTES - 1);
	assert_memory_equal(name, "f<A<int, int>, A<A<int", 22);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(kallsyms_names_only_what_a_function_covers),
		cmocka_unit_test(kallsyms_is_read_no_further_than_needed),
		cmocka_unit_test(hidden_addresses_name_nothing),
		cmocka_unit_test(modules_come_by_address),
		cmocka_unit_test(perf_map_takes_each_spelling),
		cmocka_unit_test(perf_map_follows_its_file),
		cmocka_unit_test(perf_map_agrees_with_a_plain_model),
		cmocka_unit_test(symbols_are_demangled),
		cmocka_unit_test(a_symbol_that_doubles_at_each_step_is_cut),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

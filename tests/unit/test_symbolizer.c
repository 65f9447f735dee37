/* Names and lines in the small files that also seed the fuzzer. */
#include "unit.h"

#include "base/numbers.h"
#include "binary/safe_open.h"
#include "binary/sections.h"
#include "binary/symbolizer.h"
#include "unwind/go_rules.h"

#define SEEDS "tests/fuzz/seeds/binary/"

/* Each distinct answer for the bytes of a section, in order and joined by spaces. */
static const char *names_in(const char *path, const char *section_name, uint64_t max_dwarf_bytes)
{
	static struct code_locations found;
	static char text[1024];
	scoped(binary) struct binary *binary = safe_open_binary(OUR_ROOT, path);
	scoped(sections) struct sections sections;
	struct symbolizer *symbolizer = symbolizer_create(binary, NULL, NULL);

	sections_init(&sections, binary);
	sprintf(text, " ");

	const Elf64_Shdr *section = sections_find(&sections, section_name);

	for (uint64_t at = 0; at < section->sh_size; at++) {
		char answer[256] = " ";

		symbolizer_find(symbolizer, section->sh_offset + at, max_dwarf_bytes, &found);
		for (uint32_t i = 0; i < found.count; i++)
			sprintf(answer + strlen(answer), "%s:%u%s", found.items[i].function,
				found.items[i].line, i + 1 < found.count ? "<" : " ");
		if (!strstr(text, answer))
			sprintf(text + strlen(text), "%s", answer + 1);
	}
	symbolizer_destroy(symbolizer);
	return text;
}

static void stubs_are_named_after_their_targets(void **state)
{
	const char *names = names_in(SEEDS "dwarf", ".plt", MIB);

	assert_non_null(strstr(names, " getppid@plt:0 "));
	assert_non_null(strstr(names, " puts@plt:0 "));
}

static void compressed_32_bit_dwarf_has_lines_if_it_fits(void **state)
{
	assert_non_null(strstr(names_in(SEEDS "compressed_32_bit", ".text", MIB),
			       " inlined:14<inner.isra.0:19 "));
	assert_non_null(
		strstr(names_in(SEEDS "compressed_32_bit", ".text", 2 * KIB), " inner.isra.0:0 "));
}

static void gos_table_has_inlined_calls(void **state)
{
	assert_string_equal(names_in(SEEDS "go_table", ".text", MIB),
			    " main.outer:10 main.inner:20<main.outer:10 ");
	assert_string_equal(names_in(SEEDS "go_table_1_27", ".text", MIB),
			    " main.outer:10 main.inner:20<main.outer:10 ");
	assert_string_equal(names_in(SEEDS "go_table", ".text", 0), " main.outer:0 ");
}

static void gos_table_has_frame_sizes(void **state)
{
	scoped(binary) struct binary *binary = safe_open_binary(OUR_ROOT, SEEDS "go_table");
	scoped(sections) struct sections sections;
	struct frame_rule rule;

	sections_init(&sections, binary);

	struct go_table *table = go_table_open(&sections);
	uint64_t text = sections_find(&sections, ".text")->sh_offset;

	assert_true(go_rule(table, binary, machine_for(ABI_X86_64), text + 3, true, &rule));
	assert_int_equal(rule.cfa_offset, 8);
	assert_true(go_rule(table, binary, machine_for(ABI_X86_64), text + 4, true, &rule));
	assert_int_equal(rule.cfa_offset, 32);
	assert_true(go_rule(table, binary, machine_for(ABI_ARM64), text + 4, true, &rule));
	assert_int_equal(rule.cfa_offset, 24);
	assert_int_equal(rule.return_offset, -24);
	assert_false(go_rule(table, binary, machine_for(ABI_X86_64), text + 64, true, &rule));
	go_table_close(table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(stubs_are_named_after_their_targets),
		cmocka_unit_test(compressed_32_bit_dwarf_has_lines_if_it_fits),
		cmocka_unit_test(gos_table_has_inlined_calls),
		cmocka_unit_test(gos_table_has_frame_sizes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

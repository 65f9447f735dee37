#include "unit.h"

#include <dwarf.h>

#include "base/numbers.h"
#include "record/definitions.h"
#include "record/procfs.h"
#include "unwind/expression.h"

static void a_maps_line_keeps_the_spaces_of_its_path(void **state)
{
	char file[] = "7f00-9f00 r-xp 00002000 fe:00 4711     /opt/my app/a.so (deleted)\n";
	char anonymous[] = "1000-2000 rwxp 00000000 00:00 0 \n";
	char data[] = "1000-2000 rw-p 00000000 00:00 0   [heap]\n";
	struct mmap_event mmap;

	assert_true(procfs_parse_mapping(file, &mmap));
	assert_string_equal(mmap.module.path, "/opt/my app/a.so (deleted)");
	assert_int_equal(mmap.size, 0x2000);
	assert_int_equal(mmap.file_offset, 0x2000);
	assert_int_equal(mmap.module.inode, 4711);
	assert_true(procfs_parse_mapping(anonymous, &mmap));
	assert_string_equal(mmap.module.path, "//anon");
	assert_false(procfs_parse_mapping(data, &mmap));
}

/* A lazy PLT stub pushes a word 11 bytes into its 16. */
static void a_plt_stubs_frame_depends_on_the_pc(void **state)
{
	const Dwarf_Op ops[] = { { DW_OP_breg7, 8 }, { DW_OP_breg16 }, { DW_OP_lit15 },
				 { DW_OP_and },	     { DW_OP_lit11 },  { DW_OP_ge },
				 { DW_OP_lit3 },     { DW_OP_shl },    { DW_OP_plus } };
	struct snapshot frame = { .abi = ABI_X86_64 };
	uint64_t cfa;

	assert_false(expression_evaluate(ops, ARRAY_SIZE(ops), &frame, NULL, &cfa));
	frame_set(&frame, 7, 0x1000);
	for (frame.pc = 0x20; frame.pc < 0x30; frame.pc++) {
		assert_true(expression_evaluate(ops, ARRAY_SIZE(ops), &frame, NULL, &cfa));
		assert_int_equal(cfa, frame.pc < 0x2b ? 0x1008 : 0x1010);
	}
}

static void nothing_is_read_outside_the_copy(void **state)
{
	const uint64_t stack[] = { 11, 22 };
	struct snapshot frame = { .abi = ABI_X86_64,
				  .stack_address = 0x100,
				  .stack = (const void *)stack,
				  .stack_bytes = 16 };
	uint64_t value;

	assert_true(frame_load(&frame, 0x108, &value));
	assert_int_equal(value, 22);
	assert_false(frame_load(&frame, 0x109, &value));
	assert_false(frame_load(&frame, 0xff, &value));
}

static void a_replaced_id_lingers_and_a_retired_one_is_asked_for_again(void **state)
{
	static struct shared shared;
	static struct definitions table = { .shared = &shared };
	const uint64_t ids[] = { ID_IS_HASH | 5, ID_IS_HASH | (5 + SENT_SLOTS),
				 ID_IS_HASH | (5 + 2 * SENT_SLOTS) };

	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		definitions_add(&table, definition_create(ids[i], 1, &i, sizeof(i)));
	shared.sent[5] = ids[0];
	assert_int_equal(definitions_find(&table, ids[2])->data[0], 2);
	assert_int_equal(definitions_find(&table, ids[1])->data[0], 1);
	assert_null(definitions_find(&table, ids[0]));
	assert_int_equal(shared.sent[5], 0);
	definitions_deinit(&table);
	assert_int_equal(table.bytes, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_maps_line_keeps_the_spaces_of_its_path),
		cmocka_unit_test(a_plt_stubs_frame_depends_on_the_pc),
		cmocka_unit_test(nothing_is_read_outside_the_copy),
		cmocka_unit_test(a_replaced_id_lingers_and_a_retired_one_is_asked_for_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

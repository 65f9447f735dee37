#include "unit.h"

#include "base/cursor.h"
#include "base/intern.h"
#include "base/scoped.h"
#include "base/text.h"

static void map_agrees_with_an_array(void **state)
{
	static char values[300];
	bool present[300] = {};
	struct map map = {};
	uint64_t seed = 1;

	for (int step = 0; step < 100000; step++) {
		uint64_t key = next_random(&seed) % 300;

		assert_ptr_equal(map_get(&map, key), present[key] ? &values[key] : NULL);
		present[key] = next_random(&seed) & 1;
		if (present[key])
			assert_true(map_put(&map, key, &values[key]));
		else
			map_remove(&map, key);
	}
	map_deinit(&map, NULL);
}

static void interned_values_stay_in_place(void **state)
{
	scoped(intern) struct intern table = { .value_size = sizeof(int) };
	int *first = intern(&table, "a", 1, NULL);
	size_t visited = 0;
	bool is_new;

	for (int i = 0; i < 1000; i++)
		assert_non_null(intern(&table, &i, sizeof(i), NULL));
	assert_ptr_equal(intern(&table, "a", 1, &is_new), first);
	assert_false(is_new);
	assert_string_equal(intern_key(first), "a");
	intern_for_each(int, value, &table)
		assert_int_equal(intern_index(value), visited++);
	assert_int_equal(visited, 1001);
}

static void an_overrun_sticks_and_has_its_offset(void **state)
{
	struct cursor in = cursor_over("\x01\x02\x03", 3, 0x40, true);
	struct cb_error err;

	assert_int_equal(cursor_u16(&in), 0x0102);
	assert_int_equal(cursor_u32(&in), 0);
	assert_int_equal(cursor_u8(&in), 0);
	assert_int_equal(cursor_check(&in, "record", &err), -EBADMSG);
	assert_string_equal(err.message, "record at offset 0x40 ends 3 bytes early");
}

static void hostile_text_is_escaped(void **state)
{
	const char *hostile = "é\n\x1b[2J\xff;\xc2\x9b\\";
	scoped(free) char *shown = text_escape(hostile, ";");
	scoped(free) char *utf8 = text_to_utf8(hostile);

	assert_string_equal(shown, "é\\n\\x1b[2J\\xff\\x3b\\xc2\\x9b\\\\");
	assert_string_equal(utf8, "é\n\x1b[2J\\xff;\xc2\x9b\\");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(map_agrees_with_an_array),
		cmocka_unit_test(interned_values_stay_in_place),
		cmocka_unit_test(an_overrun_sticks_and_has_its_offset),
		cmocka_unit_test(hostile_text_is_escaped),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

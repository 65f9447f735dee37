/* V8's heap is read while its collector runs. What has moved must get no name, not another. */
#include "unit.h"

#include <sys/mman.h>

#include "runtimes/v8/engine.h"

enum type {
	STRING = 8,
	SHARED = 131,
	SCOPE,
	SCRIPT,
	DEBUG_INFO,
	BYTECODE,
	CODE,
	INSTRUCTIONS
};

static const struct v8_version version = {
	.shared_name = 16, .shared_script = 32, .shared_literal_id = 52, .code_size = 56
};
static struct engine engine;
static struct runtime_process process;
static uint64_t next_address;

static void set_field(uint64_t object, uint64_t offset, uint64_t value)
{
	assert_int_equal(pwrite(process.memory_fd, &value, 8, object - V8_TAG + offset), 8);
}

/* Each has a map of its own, just before it. */
static uint64_t new_object(enum type type)
{
	uint64_t map = next_address + V8_TAG, object = map + 64;

	next_address += 256;
	set_field(map, V8_MAP_TYPE, type);
	set_field(object, 0, map);
	return object;
}

static uint64_t new_string(const char text[static 8])
{
	uint64_t string = new_object(STRING), characters;

	memcpy(&characters, text, 8);
	set_field(string, 8, 8ULL << 32);
	set_field(string, 16, characters);
	return string;
}

static int set_up(void **state)
{
	engine = (struct engine){ .constants = { .shared_type = SHARED,
						 .scope_type = SCOPE,
						 .script_type = SCRIPT,
						 .debug_info_type = DEBUG_INFO,
						 .code_type = CODE,
						 .instructions_type = INSTRUCTIONS,
						 .scope_names = 1 },
				  .version = &version };
	process =
		(struct runtime_process){ .state = &engine, .memory_fd = memfd_create("heap", 0) };
	next_address = 1ULL << 32;
	return ftruncate(process.memory_fd, next_address + (1 << 20));
}

static int tear_down(void **state)
{
	v8_forget_scripts(&engine);
	intern_deinit(&engine.strings);
	return close(process.memory_fd);
}

static void a_function_has_no_name_while_a_part_of_it_moves(void **state)
{
	uint64_t shared = new_object(SHARED), scope = new_object(SCOPE);
	uint64_t script = new_object(SCRIPT), name = new_string("checkout");
	uint64_t file = new_string("store.js"), source = new_string("\n\nf(); \n");
	const uint64_t parts[] = { shared, scope, script, name, file, source };
	struct source_location location;

	set_field(shared, version.shared_name, scope);
	set_field(shared, version.shared_script, script);
	set_field(shared, version.shared_literal_id, 1);
	set_field(scope, 16, name);
	set_field(script, 8, source);
	set_field(script, 16, file);
	for (size_t i = 0; i < sizeof(parts) / sizeof(*parts); i++) {
		uint64_t map = v8_field(&process, parts[i], 0);

		v8_forget_scripts(&engine);
		set_field(parts[i], 0, next_address);
		assert_false(v8_read_function(&process, shared, 2, &location));
		set_field(parts[i], 0, map);
		assert_true(v8_read_function(&process, shared, 2, &location));
		assert_string_equal(location.function, "checkout");
		assert_string_equal(location.file, "store.js");
		assert_int_equal(location.line, 3);
	}
}

static void code_is_found_only_from_within_it(void **state)
{
	const uint64_t size = 70000;
	uint64_t code = new_object(CODE), instructions = new_object(INSTRUCTIONS);
	uint64_t start = instructions - V8_TAG + 64;

	set_field(instructions, 8, code);
	set_field(code, 32, instructions);
	set_field(code, 40, start);
	set_field(code, version.code_size, size);
	for (uint64_t offset = 0; offset <= size; offset += 250)
		assert_int_equal(v8_find_code(&process, start + offset).object, code);
	assert_int_equal(v8_find_code(&process, start + size + 1).object, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(a_function_has_no_name_while_a_part_of_it_moves,
						set_up, tear_down),
		cmocka_unit_test_setup_teardown(code_is_found_only_from_within_it, set_up,
						tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "unit.h"

#include "model/processes.h"

static void apply(struct processes *table, struct event event)
{
	struct cb_error err;

	assert_int_equal(processes_apply(table, &event, &err), 0);
}

static void map_file(struct processes *table, uint32_t pid, uint64_t start, uint64_t size,
		     uint64_t offset)
{
	apply(table, (struct event){ .kind = EVENT_MMAP,
				     .pid = pid,
				     .mmap = { start, size, offset, { "/lib" } } });
}

static void a_mapping_replaces_what_it_overlaps(void **state)
{
	uint64_t expected[256] = {};
	struct processes table = {};
	uint64_t seed = 1;

	for (uint64_t step = 1; step < 2000; step++) {
		uint64_t start = next_random(&seed) % 200;
		uint64_t size = next_random(&seed) % 30;

		map_file(&table, 7, start, size, step << 8);
		for (uint64_t i = 0; i < size; i++)
			expected[start + i] = (step << 8) + i;
		for (uint64_t address = 0; address < 256; address++) {
			const struct mapping *found =
				process_mapping(processes_find(&table, 7), address);

			assert_int_equal(found ? mapping_offset(found, address) : 0,
					 expected[address]);
		}
	}
	processes_deinit(&table);
}

static void a_process_lives_from_fork_to_its_last_thread(void **state)
{
	struct processes table = {};

	apply(&table, (struct event){ .kind = EVENT_COMM, .pid = 1, .tid = 1, .comm = { "sh" } });
	map_file(&table, 1, 100, 10, 0);
	apply(&table, (struct event){ .kind = EVENT_FORK, .pid = 2, .tid = 2, .fork = { 1, 1 } });
	apply(&table, (struct event){ .kind = EVENT_FORK, .pid = 2, .tid = 3, .fork = { 2, 2 } });
	apply(&table, (struct event){ .kind = EVENT_THREAD_END, .pid = 2, .tid = 2 });
	assert_non_null(process_mapping(processes_find(&table, 2), 105));

	apply(&table,
	      (struct event){ .kind = EVENT_COMM, .pid = 2, .tid = 2, .comm = { "ls", true } });
	assert_null(process_mapping(processes_find(&table, 2), 105));
	assert_non_null(process_mapping(processes_find(&table, 1), 105));

	apply(&table, (struct event){ .kind = EVENT_THREAD_END, .pid = 2, .tid = 2 });
	assert_null(processes_find(&table, 2));
	processes_deinit(&table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_mapping_replaces_what_it_overlaps),
		cmocka_unit_test(a_process_lives_from_fork_to_its_last_thread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

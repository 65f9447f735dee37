/* The agent's bounded counters, and the spellings of its address. */
#include "agent/address.h"
#include "agent/counters.h"
#include "base/numbers.h"
#include "base/scoped.h"
#include "unit.h"

static const uint64_t bounds_ns[] = { 1000, 2 * NS_PER_S };
static const struct metric metrics[] = {
	{ "calls_total", "Calls." },
	{ "wait_seconds", "Waits.", true, bounds_ns, ARRAY_SIZE(bounds_ns) },
};

static char *text_of(const struct counters *table)
{
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	counters_print(table, out);
	fclose(out);
	return text;
}

static void test_a_histogram_is_cumulative(void **state)
{
	struct counters table = { metrics, ARRAY_SIZE(metrics), MIN_SERIES };

	counters_add(&table, "c=\"a\"", 1, "s=\"x\"", (uint64_t[]){ 1, 2, 3, 9 * NS_PER_S });
	counters_add(&table, "c=\"a\"", 1, "s=\"x\"", (uint64_t[]){ 1, 0, 0, 7 });

	scoped(free) char *text = text_of(&table);

	assert_non_null(strstr(text, "# TYPE wait_seconds histogram\n"
				     "wait_seconds_bucket{c=\"a\",s=\"x\",le=\"0.000001000\"} 2\n"
				     "wait_seconds_bucket{c=\"a\",s=\"x\",le=\"2.000000000\"} 4\n"
				     "wait_seconds_bucket{c=\"a\",s=\"x\",le=\"+Inf\"} 7\n"
				     "wait_seconds_sum{c=\"a\",s=\"x\"} 9.000000007\n"
				     "wait_seconds_count{c=\"a\",s=\"x\"} 7\n"));
	counters_deinit(&table);
}

static void add_at_random(struct counters *table, uint64_t *seed)
{
	char container[32], labels[32];

	snprintf(container, sizeof(container), "c=\"%d\"", (int)(next_random(seed) % 500));
	snprintf(labels, sizeof(labels), "s=\"%d\"", (int)(next_random(seed) % 200));
	counters_add(table, container, 0, labels, &(uint64_t){ 3 });
	counters_add(table, container, 1, labels, (uint64_t[]){ 0, 1, 0, 5 });
}

static void test_nothing_is_dropped_past_the_limit(void **state)
{
	struct counters table = { metrics, ARRAY_SIZE(metrics), MIN_SERIES };
	uint64_t seed = 0, calls = 0, waits = 0, lines = 0;

	for (int i = 0; i < 5000; i++)
		add_at_random(&table, &seed);

	scoped(free) char *text = text_of(&table);

	for (char *line = strtok(text, "\n"); line; line = strtok(NULL, "\n")) {
		uint64_t value = strtoull(strrchr(line, ' '), NULL, 10);

		lines += *line != '#';
		calls += strstr(line, "calls_total{") ? value : 0;
		waits += strstr(line, "wait_seconds_count{") ? value : 0;
	}
	assert_int_equal(calls, 15000);
	assert_int_equal(waits, 5000);
	assert_int_equal(lines, table.count);
	assert_in_range(lines, 90, MIN_SERIES);
	counters_deinit(&table);
}

static void test_only_containers_that_are_gone_are_forgotten(void **state)
{
	struct counters table = { metrics, ARRAY_SIZE(metrics), MIN_SERIES };
	uint64_t seed = 0;

	counters_add(&table, "c=\"quiet\"", 0, "", &(uint64_t){ 42 });
	for (; table.time_ns < 5000; table.time_ns++) {
		add_at_random(&table, &seed);
		counters_keep(&table, "c=\"quiet\"");
		counters_forget(&table, 3);
		assert_in_range(table.containers.count, 2, 5);
	}
	table.time_ns += 3;
	counters_keep(&table, "c=\"quiet\"");
	counters_forget(&table, 3);

	scoped(free) char *text = text_of(&table);

	assert_int_equal(table.count, 1);
	assert_non_null(strstr(text, "calls_total{c=\"quiet\"} 42\n"));
	counters_deinit(&table);
}

static void test_addresses(void **state)
{
	static const char *const spellings[][2] = {
		{ "9100", "127.0.0.1:9100" }, { "LocalHost:80", "127.0.0.1:80" },
		{ ":80", "[::]:80" },	      { "0.0.0.0:80", "0.0.0.0:80" },
		{ "[::1]:0", "[::1]:0" },     { "http://127.0.0.1:80", "127.0.0.1:80" },
	};
	static const char *const wrong[] = { "", ":", "::1", "[::1]", "[:80", "[]:80", "1.2.3:80" };
	union address address;
	struct cb_error err;

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		assert_int_equal(address_parse(spellings[i][0], &address, &err), 0);
		assert_string_equal(address_format(&address).text, spellings[i][1]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_int_equal(address_parse(wrong[i], &address, &err), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_histogram_is_cumulative),
		cmocka_unit_test(test_nothing_is_dropped_past_the_limit),
		cmocka_unit_test(test_only_containers_that_are_gone_are_forgotten),
		cmocka_unit_test(test_addresses),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

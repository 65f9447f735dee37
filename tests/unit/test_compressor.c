/* Whatever the compressor is given, with whatever hints, libzstd gets it back. */
#include <string.h>
#include <zstd.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "base/scoped.h"
#include "formats/perf/container/compressor.h"
#include "unit.h"

struct trip {
	struct compressor *compressor;
	ZSTD_DCtx *reader;
	uint64_t seed;
	uint64_t packed_bytes;
};

static uint64_t pick(struct trip *trip, uint64_t count)
{
	return hash_add(0, ++trip->seed) % count;
}

static int set_up(void **state)
{
	static struct trip trip;

	trip = (struct trip){ compressor_create(), ZSTD_createDCtx() };
	*state = &trip;
	return 0;
}

static int tear_down(void **state)
{
	compressor_destroy(((struct trip *)*state)->compressor);
	ZSTD_freeDCtx(((struct trip *)*state)->reader);
	return 0;
}

static void expect_back(struct trip *trip, size_t size)
{
	scoped(free) uint8_t *given = malloc(size + 1);
	scoped(free) uint8_t *got = malloc(size + 1);
	ZSTD_outBuffer out = { got, size + 1 };
	ZSTD_inBuffer in = {};

	memcpy(given, compressor_room(trip->compressor), size);
	in.src = compressor_run(trip->compressor, size, &in.size);
	assert_in_range(in.size, 0, size + 32);
	while (in.pos < in.size)
		assert_false(ZSTD_isError(ZSTD_decompressStream(trip->reader, &out, &in)));
	assert_int_equal(out.pos, size);
	assert_int_equal(memcmp(given, got, size), 0);
	trip->packed_bytes += in.size;
}

/* Runs of noise and of copies, whose lengths and distances reach every code of the format. */
static void any_bytes_come_back(void **state)
{
	struct trip *trip = *state;

	for (int round = 0; round < 300; round++) {
		uint8_t *room = compressor_room(trip->compressor);
		size_t size =
			pick(trip, round % 4 ? 1 << pick(trip, 19) : COMPRESSOR_ROOM_BYTES + 1);
		uint64_t noise_bits = 1 + pick(trip, 17), copy_bits = 1 + pick(trip, 18);
		uint64_t letters = 2 << pick(trip, 8);

		for (size_t at = 0; at < size;) {
			if (pick(trip, 2))
				compressor_hint(trip->compressor, at, pick(trip, 3),
						pick(trip, 50));
			for (size_t n = pick(trip, 1 << pick(trip, noise_bits)) + !at;
			     n && at < size; n--)
				room[at++] = pick(trip, letters);

			size_t distance = 1 + pick(trip, min_u64(at, 1 << pick(trip, 19)));

			for (size_t n = pick(trip, 2 << pick(trip, copy_bits)); n && at < size;
			     n--, at++)
				room[at] = room[at - distance];
		}
		expect_back(trip, size);
	}
}

/* 512 stacks in turn, each in a record of 400 bytes whose time is 1 to 4 microseconds later. */
static void a_record_with_a_known_stack_takes_a_few_bytes(void **state)
{
	const size_t words = 50, per_round = 600, rounds = 60;
	struct trip *trip = *state;
	uint64_t time_ns = 0;

	for (size_t round = 0; round < rounds; round++) {
		uint64_t *record = (void *)compressor_room(trip->compressor);

		for (size_t i = 0; i < per_round; i++, record += words) {
			uint64_t stack = (round * per_round + i) % 512;

			compressor_hint(trip->compressor, i * words * 8, 0, hash_add(1, stack));
			for (size_t k = 0; k < words; k++)
				record[k] = hash_add(k, k < 8 ? 0 : stack << 8);
			record[4] = time_ns += 1000 + pick(trip, 3000);
		}
		if (round == 1)
			trip->packed_bytes = 0;
		expect_back(trip, per_round * words * 8);
	}
	assert_in_range(trip->packed_bytes / (per_round * (rounds - 1)), 3, 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(any_bytes_come_back, set_up, tear_down),
		cmocka_unit_test_setup_teardown(a_record_with_a_known_stack_takes_a_few_bytes,
						set_up, tear_down),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Every byte reaches the file once and in order, whichever way it takes. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "base/scoped.h"
#include "formats/perf/container/async_writer.h"
#include "unit.h"

#define TOTAL_BYTES (24 * MIB)

static void write_and_compare(int fd)
{
	scoped(free) uint64_t *words = malloc(TOTAL_BYTES);
	scoped(free) uint8_t *read_back = malloc(TOTAL_BYTES + 1);
	struct async_writer *writer = async_writer_create(fd, false, NULL);
	uint64_t written_bytes;

	for (size_t i = 0; i < TOTAL_BYTES / sizeof(*words); i++)
		words[i] = hash_add(1, i);
	for (size_t done = 0, size, step = 0; done < TOTAL_BYTES; done += size, step++) {
		uint64_t choice = hash_add(2, step);

		size = min_u64(TOTAL_BYTES - done, (choice >> 32) % (2 << choice % 21));
		assert_int_equal(async_writer_append(writer, (uint8_t *)words + done, size), 0);
		if (choice % 11 == 0)
			assert_int_equal(async_writer_flush(writer), 0);
		if (choice % 29 == 0) {
			assert_int_equal(async_writer_drain(writer, &written_bytes), 0);
			assert_int_equal(written_bytes, done + size);
			assert_int_equal(lseek(fd, 0, SEEK_END), done + size);
		}
	}
	assert_int_equal(async_writer_drain(writer, &written_bytes), 0);
	async_writer_destroy(writer);
	assert_false(fcntl(fd, F_GETFL) & O_DIRECT);
	assert_int_equal(pread(fd, read_back, TOTAL_BYTES + 1, 0), TOTAL_BYTES);
	assert_int_equal(memcmp(read_back, words, TOTAL_BYTES), 0);
}

static void a_file_on_a_disk_gets_everything(void **state)
{
	char path[] = "/var/tmp/callboard-test-XXXXXX";
	scoped(fd) int fd = mkstemp(path);

	unlink(path);
	write_and_compare(fd);
}

static void a_file_in_memory_gets_everything(void **state)
{
	scoped(fd) int fd = memfd_create("file", 0);

	write_and_compare(fd);
}

static void a_failure_sticks(void **state)
{
	scoped(fd) int fd = open("/dev/full", O_WRONLY);
	struct async_writer *writer = async_writer_create(fd, true, NULL);
	uint64_t written_bytes;

	assert_int_equal(async_writer_append(writer, "x", 1), 0);
	assert_int_equal(async_writer_drain(writer, &written_bytes), -ENOSPC);
	assert_int_equal(written_bytes, 0);
	for (int i = 0; i < 20; i++)
		assert_int_equal(async_writer_commit(writer, ASYNC_WRITER_ROOM_BYTES), -ENOSPC);
	async_writer_destroy(writer);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_on_a_disk_gets_everything),
		cmocka_unit_test(a_file_in_memory_gets_everything),
		cmocka_unit_test(a_failure_sticks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

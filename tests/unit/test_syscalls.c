#include "unit.h"

#include "base/numbers.h"
#include "base/scoped.h"
#include "base/units.h"
#include "record/plans.h"
#include "syscalls/evidence.h"
#include "syscalls/filter.h"
#include "syscalls/format.h"
#include "syscalls/syscalls.h"
#include "syscalls/table.h"

#define DETAILS(items) ((struct details){ items, sizeof(items) })
#define NO_DETAILS ((struct details){})
#define ARGS(...) ((const uint64_t[SYSCALL_ARGS]){ __VA_ARGS__ })
#define CWD ((uint64_t)-100)

static struct syscall_id id(enum abi abi, const char *name)
{
	int32_t number = syscall_number(abi, name);

	assert_true(number >= 0);
	return (struct syscall_id){ abi, number };
}

static void test_no_two_rows_share_a_number(void **state)
{
	for (size_t i = 0; i != syscall_row_count; i++)
		for (enum abi abi = 0; abi != ABI_COUNT; abi++) {
			struct syscall_id syscall = { abi, syscall_rows[i].numbers[abi] };

			if (syscall.number == NO_NUMBER)
				continue;
			assert_ptr_equal(syscall_layout(syscall).row, &syscall_rows[i]);
			assert_string_equal(syscall_name(syscall).text, syscall_rows[i].name);
			assert_int_equal(syscall_number(abi, syscall_rows[i].name), syscall.number);
		}
	assert_int_equal(syscall_number(ABI_ARM64, "openat"), 56);
	assert_int_equal(syscall_number(ABI_ARM64, "open"), -1);
	assert_string_equal(syscall_name((struct syscall_id){ ABI_ARM, -1 }).text, "syscall_-1");
}

static void test_outcomes(void **state)
{
	struct syscall_id read = id(ABI_X86_64, "read");

	assert_int_equal(syscall_outcome(read, -4095), OUTCOME_ERROR);
	assert_int_equal(syscall_outcome(read, -4096), OUTCOME_SUCCESS);
	assert_int_equal(syscall_outcome(read, -512), OUTCOME_RESTART);
	assert_int_equal(syscall_outcome(read, -515), OUTCOME_ERROR);
	assert_int_equal(syscall_outcome(id(ABI_I386, "sigreturn"), -4), OUTCOME_SUCCESS);
	assert_string_equal(errno_name(524).text, "ENOTSUPP");
	assert_string_equal(errno_name(4000).text, "errno_4000");
	assert_int_equal(errno_number("noent"), 2);
	assert_int_equal(errno_number("ENOTSUPP"), 524);
	assert_int_equal(errno_number("4096"), 0);
	assert_int_equal(signal_number("SigTerm"), 15);
	assert_int_equal(signal_number("kill"), 9);
	assert_int_equal(signal_number("64"), 64);
	assert_int_equal(signal_number("65"), 0);
	assert_int_equal(signal_number(""), 0);
}

static void assert_text(enum abi abi, const char *name, const uint64_t *args,
			struct details details, int64_t ret, const char *expected)
{
	struct call_text call = { id(abi, name), args, details, ret };
	char text[512] = "";
	FILE *out = fmemopen(text, sizeof(text), "w");

	call_text_print_args(out, &call);
	fputs(" = ", out);
	call_text_print_result(out, &call);
	fclose(out);
	assert_string_equal(text, expected);
}

static void test_abis_differ(void **state)
{
	assert_text(ABI_X86_64, "openat", ARGS(3, 0, 040000), NO_DETAILS, 4,
		    "3, NULL, O_RDONLY|O_DIRECT = 4");
	assert_text(ABI_ARM64, "openat", ARGS(3, 0, 040000), NO_DETAILS, 4,
		    "3, NULL, O_RDONLY|O_DIRECTORY = 4");
	assert_text(ABI_I386, "pread64", ARGS(3, 0, 8, 1, 1, 9), NO_DETAILS, 8,
		    "3, NULL, 8, 4294967297 = 8");
	assert_text(ABI_ARM, "pread64", ARGS(3, 0, 8, 9, 1, 1), NO_DETAILS, 8,
		    "3, NULL, 8, 4294967297 = 8");
	assert_text(ABI_ARM, "preadv2", ARGS(3, 0, 8, 1, 1, 8), NO_DETAILS, 8,
		    "3, NULL, 8, 4294967297, RWF_NOWAIT = 8");
	assert_text(ABI_X86_64, "clone", ARGS(0x111, 0, 0, 1, 2), NO_DETAILS, 9,
		    "CLONE_VM|SIGCHLD, NULL, NULL, 0x1, tls=0x2 = 9");
	assert_text(ABI_ARM64, "clone", ARGS(17, 0, 0, 1, 2), NO_DETAILS, 9,
		    "SIGCHLD, NULL, NULL, tls=0x1, 0x2 = 9");
	assert_text(ABI_I386, "mmap", ARGS(0x10, 1), NO_DETAILS, -8192, "0x10 = 0xffffe000");
	assert_int_equal(syscall_layout(id(ABI_X86_64, "fanotify_mark")).registers[4], ARG_PATH);
	assert_int_equal(syscall_layout(id(ABI_I386, "fanotify_mark")).registers[5], ARG_PATH);
}

static void test_text(void **state)
{
	assert_text(ABI_X86_64, "openat", ARGS(CWD, 1, 0x80000000 | 04010101, 0644),
		    DETAILS("0=/a\0"
			    "1~b\""),
		    -2,
		    "AT_FDCWD</a>, \"b\\\"\"..., O_WRONLY|O_CREAT|O_SYNC|0x80000000, 0644 = "
		    "-1 ENOENT (No such file or directory)");
	assert_text(ABI_X86_64, "fcntl", ARGS(3, 1030, 10), DETAILS("0=/a"), 10,
		    "3</a>, F_DUPFD_CLOEXEC, 10 = 10</a>");
	assert_text(ABI_X86_64, "futex", ARGS(16, 129, 1, 7), NO_DETAILS, -512,
		    "0x10, FUTEX_WAKE|FUTEX_PRIVATE_FLAG, 1 = ? ERESTARTSYS (interrupted)");
	assert_text(ABI_X86_64, "socket", ARGS(2, 02000001, 6), DETAILS("r=socket:[7]"), 3,
		    "AF_INET, SOCK_STREAM|SOCK_CLOEXEC, IPPROTO_TCP = 3<socket:[7]>");
}

static void test_every_call_prints_any_registers(void **state)
{
	scoped(file) FILE *out = fopen("/dev/null", "w");
	uint64_t seed = 0, args[SYSCALL_ARGS];

	for (int round = 0; round != 20 * ABI_COUNT * SYSCALL_NUMBERS; round++) {
		struct syscall_id syscall = { round % ABI_COUNT,
					      round / ABI_COUNT % SYSCALL_NUMBERS };
		struct call_text call = { syscall, args, NO_DETAILS, (int64_t)next_random(&seed) };

		for (int i = 0; i != SYSCALL_ARGS; i++) {
			args[i] = next_random(&seed);
			args[i] >>= args[i] % 64;
		}
		call_text_print_args(out, &call);
		call_text_print_result(out, &call);
	}
	assert_false(ferror(out));
}

/* Details that hold one typed item. They last until the next use. */
static struct details typed(char slot, enum detail_type type, const void *bytes, size_t size)
{
	static char items[DETAIL_PACKED_BYTES(1024)];

	return (struct details){ items,
				 detail_pack(items, slot, false, type, bytes, size) - items };
}

static void test_any_bytes_survive_packing(void **state)
{
	uint8_t bytes[1024], unpacked[1024];
	uint64_t seed = 0;

	for (size_t size = 0; size != sizeof(bytes); size++)
		for (uint64_t zeroes_in_512 = 0; zeroes_in_512 <= 512;
		     zeroes_in_512 += zeroes_in_512 * 7 + 1) {
			for (size_t i = 0; i != size; i++)
				bytes[i] = next_random(&seed) % 512 < zeroes_in_512
						   ? 0
						   : next_random(&seed) % 255 + 1;

			struct details details = typed('A', DETAIL_MEMORY, bytes, size);

			assert_true(details.bytes <= DETAIL_PACKED_BYTES(size));
			assert_int_equal(strlen(details.items) + 1, details.bytes);
			assert_int_equal(details_unpack(details, 'A', DETAIL_MEMORY, unpacked,
							sizeof(unpacked)),
					 size);
			assert_memory_equal(bytes, unpacked, size);
		}
}

/* The live tests compare x86's with strace. These offsets are from the kernel's arm headers. */
static void test_arms_structures(void **state)
{
	const uint32_t stat[14] = { [4] = 0100644, [12] = 4711 };
	const uint32_t event[4] = { 1, 0, 7 };
	const uint32_t lock[6] = { 1, 0, 5, 0, 6 };

	assert_text(ABI_ARM64, "fstat", ARGS(3, 8), typed('b', DETAIL_MEMORY, stat, sizeof(stat)),
		    0, "3, {st_mode=S_IFREG|0644, st_size=4711, ...} = 0");
	assert_text(ABI_ARM, "fstat64", ARGS(3, 8), typed('b', DETAIL_MEMORY, stat, sizeof(stat)),
		    0, "3, {st_mode=S_IFREG|0644, st_size=4711, ...} = 0");
	assert_text(ABI_ARM64, "epoll_ctl", ARGS(3, 1, 4, 8),
		    typed('D', DETAIL_MEMORY, event, sizeof(event)), 0,
		    "3, EPOLL_CTL_ADD, 4, {events=EPOLLIN, data={u32=7, u64=7}} = 0");
	assert_text(ABI_ARM, "fcntl64", ARGS(3, 13, 8),
		    typed('C', DETAIL_MEMORY, lock, sizeof(lock)), 0,
		    "3, F_SETLK64, {l_type=F_WRLCK, l_whence=SEEK_SET, l_start=5, l_len=6} = 0");
}

static void test_the_first_releases_details_are_text(void **state)
{
	assert_text(ABI_X86_64, "nanosleep", ARGS(8), DETAILS("0=1.500000000"), 0,
		    "{1.500000000}, NULL = 0");
	assert_text(ABI_X86_64, "pipe", ARGS(8), DETAILS("0=3<pipe:[7]>\0000=4<pipe:[7]>"), 0,
		    "[3<pipe:[7]>, 4<pipe:[7]>] = 0");
}

static const char *first_line(const char *bytes, size_t size)
{
	static char line[32];
	struct call_text call = { id(ABI_X86_64, "write"), ARGS(3),
				  typed('B', DETAIL_CONTENTS, bytes, size) };

	return call_first_line(&call, line, sizeof(line)) ? line : "none";
}

static void test_first_lines(void **state)
{
#define FIRST_LINE(bytes) first_line(bytes, sizeof(bytes) - 1)
	assert_string_equal(FIRST_LINE("GET /orders HTTP/1.1\r\nHost: a"), "GET /orders HTTP/1.1");
	assert_string_equal(FIRST_LINE("Q\0\0\0\rSELECT 1\0"), "SELECT 1");
	assert_string_equal(FIRST_LINE("Q\0\0\0(SELECT count(*) FROM orders WHERE x\0"),
			    "SELECT count(*) FROM orders WHE");
	assert_string_equal(FIRST_LINE("\t\0\0\0\3SELECT 1"), "SELECT 1");
	assert_string_equal(FIRST_LINE("*2\r\n$3\r\nGET\r\n$5\r\norder\r\n"), "GET order");
	assert_string_equal(FIRST_LINE("\x17\3\3\0\x20k9Zq\x8f\xe2"), "none");
	assert_string_equal(FIRST_LINE(""), "none");
}

/* The recorder aborts if they do not. */
static void test_the_plans_fit_their_tables(void **state)
{
	static struct settings settings;
	static const struct record_options options = { .content_bytes = 1 };

	plans_fill(&settings, &options);
	assert_int_equal(settings.fetches.rows[FETCH_ROWS - 1].method, FETCH_NOTHING);
	assert_int_equal(settings.fetches.variants[FETCH_VARIANTS - 1].command, 0);
}

static const char *subject(const char *name, const uint64_t *args, struct details details)
{
	static struct subject_buffer buffer;
	const char *text = syscall_subject(id(ABI_X86_64, name), args, details, &buffer);

	return text ? text : "none";
}

static void test_subjects(void **state)
{
	const uint64_t *args = ARGS(3, 1, 1, 0x22);

	assert_string_equal(subject("openat", args, DETAILS("0=/a\0001=./b")), "/a/b");
	assert_string_equal(subject("openat", args, DETAILS("0=/\0001=b")), "/b");
	assert_string_equal(subject("openat", args, DETAILS("0=/a\0001=/b")), "/b");
	assert_string_equal(subject("openat", args, DETAILS("0=/a")), "none");
	assert_string_equal(subject("newfstatat", args, DETAILS("0=/a\0001=")), "/a");
	assert_string_equal(subject("connect", args, DETAILS("0=socket:[1]\0001=[::1]:80")),
			    "[::1]:80");
	assert_string_equal(subject("mmap", args, DETAILS("4=/dev/tty")), "none");
}

static void assert_keeps(const char *first, const char *second, const char *expected)
{
	static const char *const names[] = { "read", "openat", "stat", "futex", "kill" };
	struct syscall_filter filter = {};
	struct cb_error err;
	char kept[ARRAY_SIZE(names) + 2] = "", *end = kept;

	assert_int_equal(syscall_filter_add(&filter, first, &err), 0);
	assert_int_equal(second ? syscall_filter_add(&filter, second, &err) : 0, 0);
	for (size_t i = 0; i != ARRAY_SIZE(names); i++)
		if (syscall_filter_keeps_name(&filter, id(ABI_I386, names[i])))
			*end++ = *names[i];
	if (syscall_filter_keeps_name(&filter, (struct syscall_id){ ABI_I386, 9999 }))
		*end = '?';
	assert_string_equal(kept, expected);
}

static void test_filters(void **state)
{
	struct syscall_filter filter = {};
	struct cb_error err;

	assert_keeps("openat,%file,!futex", NULL, "os");
	assert_keeps("File, !stat", NULL, "o");
	assert_keeps("!read,futex", NULL, "osk?");
	assert_keeps("trace=!read", "!%signal", "osf?");
	assert_keeps("!openat", "%file", "s");
	assert_keeps("READ", "/^fut,?missing", "rf");
	assert_keeps("all,!kill", NULL, "rosf?");
	assert_keeps("open*,?x*,[fk]*", NULL, "ofk");
	assert_keeps("none", NULL, "");
	assert_true(syscall_filter_add(&filter, "read,wirte", &err) < 0);
	assert_non_null(strstr(err.message, "did you mean write?"));
	assert_true(syscall_filter_add(&filter, "", &err) < 0);
	assert_true(syscall_filter_add(&filter, "verbose=all", &err) < 0);
	assert_false(filter.by_name);
}

static void test_units(void **state)
{
	static const char *const bad_times[] = { "", "5", "ms", "-1s", "1,5s", "9999999999999h" };
	struct cb_error err;
	uint64_t value = 1;

	assert_true(!parse_duration("0", &value, &err) && value == 0);
	assert_true(!parse_duration("1.5 Seconds", &value, &err) && value == 1500 * NS_PER_MS);
	assert_true(!parse_duration("1m30s", &value, &err) && value == 90 * NS_PER_S);
	assert_true(!parse_duration(".1\u00b5s", &value, &err) && value == 100);
	for (size_t i = 0; i != ARRAY_SIZE(bad_times); i++)
		assert_true(parse_duration(bad_times[i], &value, &err) < 0);
	assert_true(!parse_size("1.5GiB", &value, &err) && value == 1536 * MIB);
	assert_true(!parse_size("4096", &value, &err) && value == 4096);
	assert_true(parse_size("16x", &value, &err) < 0);
	assert_true(parse_count("11", 0, 10, &value, &err) < 0);
	assert_string_equal(format_duration(90200).text, "90.2 \u00b5s");
	assert_string_equal(format_duration(999999).text, "1.00 ms");
	assert_string_equal(format_size(1536 * KIB).text, "1.5 MB");
	assert_string_equal(format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_no_two_rows_share_a_number),
		cmocka_unit_test(test_outcomes),
		cmocka_unit_test(test_abis_differ),
		cmocka_unit_test(test_text),
		cmocka_unit_test(test_every_call_prints_any_registers),
		cmocka_unit_test(test_any_bytes_survive_packing),
		cmocka_unit_test(test_arms_structures),
		cmocka_unit_test(test_the_first_releases_details_are_text),
		cmocka_unit_test(test_first_lines),
		cmocka_unit_test(test_the_plans_fit_their_tables),
		cmocka_unit_test(test_subjects),
		cmocka_unit_test(test_filters),
		cmocka_unit_test(test_units),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

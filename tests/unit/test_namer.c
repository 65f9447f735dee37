/* The namer, on streams about this very process. */
#include "unit.h"

#include <fcntl.h>
#include <link.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "binary/safe_open.h"
#include "resolve/resolver.h"

#define JIT_START 0x10000

struct fixture {
	struct resolver *resolver;
	char map_path[48];
	/* What came out. */
	unsigned int names;
	unsigned int kernel_mappings;
	uint64_t lost_binaries;
	char functions[256]; /* of the last name, joined by ";" */
	char file[256];
	uint32_t line;
};

static int collect(void *context, const struct event *event, struct cb_error *err)
{
	struct fixture *fixture = context;

	fixture->kernel_mappings += event->kind == EVENT_MMAP && event->pid == KERNEL_PID;
	if (event->kind == EVENT_LOST)
		fixture->lost_binaries += event->lost.count;
	if (event->kind != EVENT_NAME)
		return 0;

	scoped(file) FILE *text = fmemopen(fixture->functions, sizeof(fixture->functions), "w");

	for (uint32_t i = 0; i < event->name.location_count; i++)
		fprintf(text, "%s%s", i ? ";" : "", event->name.locations[i].function);
	snprintf(fixture->file, sizeof(fixture->file), "%s", event->name.locations->file);
	fixture->line = event->name.locations->line;
	fixture->names++;
	return 0;
}

static void send(struct fixture *fixture, struct event event)
{
	struct sink sink = resolver_sink(fixture->resolver);
	struct cb_error err;

	event.pid = event.tid = getpid();
	event.time_ns = event.time_ns ?: monotonic_ns();
	assert_int_equal(sink_write(&sink, &event, &err), 0);
}

static int send_object(struct dl_phdr_info *object, size_t size, void *fixture)
{
	const char *path = object->dlpi_name[0] ? object->dlpi_name : "/proc/self/exe";
	scoped(binary) struct binary *binary = safe_open_binary(OUR_ROOT, path);

	for (const ElfW(Phdr) *at = object->dlpi_phdr; at < object->dlpi_phdr + object->dlpi_phnum;
	     at++)
		if (binary && at->p_type == PT_LOAD && at->p_flags & PF_X)
			send(fixture,
			     (struct event){ EVENT_MMAP, .mmap = { object->dlpi_addr + at->p_vaddr,
								   at->p_memsz,
								   at->p_offset,
								   { path },
								   binary } });
	return 0;
}

static int set_up(void **state)
{
	static const struct stream_info info;
	struct fixture *fixture = calloc(1, sizeof(*fixture));
	struct cb_error err;

	*state = fixture;
	snprintf(fixture->map_path, sizeof(fixture->map_path), "/tmp/perf-%d.map", getpid());
	TRY(resolver_create(&info, &(struct resolver_options){ .is_live = true },
			    &fixture->resolver, &err));
	resolver_send_to(fixture->resolver, (struct sink){ collect, fixture });
	send(fixture, (struct event){ EVENT_COMM, .comm = { "test", true } });
	dl_iterate_phdr(send_object, fixture);
	send(fixture, (struct event){ EVENT_MMAP, .mmap = { JIT_START, 0x1000, 0, { "//anon" } } });
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	resolver_destroy(fixture->resolver);
	unlink(fixture->map_path);
	free(fixture);
	return 0;
}

/* Gives the functions of the name that a stack of one frame causes, or "". */
static const char *name_at(struct fixture *fixture, uint64_t address, bool is_exact)
{
	fixture->functions[0] = '\0';
	send(fixture, (struct event){ EVENT_SAMPLE, .chain = { .user = &address,
							       .user_count = 1,
							       .leaf_is_exact = is_exact,
							       .user_id = address } });
	return fixture->functions;
}

static __attribute__((noinline)) uint64_t return_address(void)
{
	return (uint64_t)__builtin_return_address(0);
}

static inline __attribute__((always_inline)) uint64_t inlined(uint32_t *line)
{
	return *line = __LINE__, return_address();
}

static void a_frame_is_named_once_with_lines(void **state)
{
	struct fixture *fixture = *state;
	uint32_t line;
	uint64_t address = inlined(&line);

	assert_true(fixture->kernel_mappings > 0);
	assert_string_equal(name_at(fixture, address, false),
			    "inlined;a_frame_is_named_once_with_lines");
	assert_non_null(strstr(fixture->file, __FILE__));
	assert_int_equal(fixture->line, line);
	assert_string_equal(name_at(fixture, address, false), "");
}

static void a_return_address_belongs_to_the_byte_before(void **state)
{
	assert_string_equal(name_at(*state, (uint64_t)return_address, true), "return_address");
	assert_string_not_equal(name_at(*state, (uint64_t)return_address, false), "return_address");
}

static void the_public_alias_wins(void **state)
{
	/* Each has aliases in glibc, such as __getpid, __GI___libc_lseek and llseek. */
	assert_string_equal(name_at(*state, (uint64_t)getpid, true), "getpid");
	assert_string_equal(name_at(*state, (uint64_t)lseek, true), "lseek");
}

static void add_to_map(const struct fixture *fixture, const char *line)
{
	scoped(fd) int fd = open(fixture->map_path, O_WRONLY | O_CREAT | O_APPEND, 0600);

	assert_true(dprintf(fd, "%s", line) > 0);
}

static void jit_names_follow_the_map(void **state)
{
	struct fixture *fixture = *state;

	assert_string_equal(name_at(fixture, JIT_START + 8, false), "");
	add_to_map(fixture, "10000 10 late\n");
	send(fixture, (struct event){ EVENT_TICK });
	assert_string_equal(fixture->functions, "late");
	add_to_map(fixture, "10000 10 late\n10100 10 other\n");
	send(fixture, (struct event){ EVENT_TICK });
	assert_int_equal(fixture->names, 1);
	assert_string_equal(name_at(fixture, JIT_START + 0x108, false), "other");
	add_to_map(fixture, "10000 10 at exit");
	send(fixture, (struct event){ EVENT_THREAD_END });
	assert_string_equal(fixture->functions, "at exit");
}

static void a_long_map_names_nothing_until_it_has_been_read(void **state)
{
	struct fixture *fixture = *state;

	add_to_map(fixture, "10000 10 overruled\n");
	assert_int_equal(truncate(fixture->map_path, 12 * MIB), 0);
	add_to_map(fixture, "\n10000 10 current\n");
	assert_string_equal(name_at(fixture, JIT_START + 8, false), "");
	send(fixture, (struct event){ EVENT_TICK });
	assert_string_equal(fixture->functions, "current");
}

static void the_map_of_an_earlier_process_is_ignored(void **state)
{
	struct fixture *fixture = *state;
	struct timespec past[2] = { { time(NULL) - 3600 }, { time(NULL) - 3600 } };

	add_to_map(fixture, "10000 10 stale\n");
	assert_int_equal(utimensat(AT_FDCWD, fixture->map_path, past, 0), 0);
	assert_string_equal(name_at(fixture, JIT_START + 8, false), "");
}

static int count_descriptors(void)
{
	scoped(dir) DIR *folder = opendir("/proc/self/fd");
	int count = 0;

	while (folder && readdir(folder))
		count++;
	return count;
}

static void descriptors_are_bounded_and_given_back(void **state)
{
	struct fixture *fixture = *state;
	int before = count_descriptors();
	char path[32];

	for (uint64_t i = 1; i <= 2000; i++) {
		scoped(binary) struct binary *binary = safe_open_binary(OUR_ROOT, "/bin/true");

		snprintf(path, sizeof(path), "/gone/%d", (int)i);
		send(fixture,
		     (struct event){ EVENT_MMAP, .mmap = { i * MIB, MIB, 0, { path }, binary } });
	}
	assert_in_range(count_descriptors() - before, 100, 200);
	/* Files that were let go of are opened again, or else counted. */
	assert_string_equal(name_at(fixture, (uint64_t)getpid, true), "getpid");
	assert_string_equal(name_at(fixture, MIB + 1, true), "");
	assert_string_equal(name_at(fixture, MIB + 2, true), "");
	assert_int_equal(fixture->lost_binaries, 1);
	send(fixture, (struct event){ EVENT_THREAD_END });
	for (uint64_t i = 1; i <= 2; i++)
		send(fixture,
		     (struct event){ EVENT_TICK, .time_ns = monotonic_ns() + i * NS_PER_S });
	assert_true(count_descriptors() < before);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_frame_is_named_once_with_lines),
		TEST(a_return_address_belongs_to_the_byte_before),
		TEST(the_public_alias_wins),
		TEST(jit_names_follow_the_map),
		TEST(a_long_map_names_nothing_until_it_has_been_read),
		TEST(the_map_of_an_earlier_process_is_ignored),
		TEST(descriptors_are_bounded_and_given_back),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

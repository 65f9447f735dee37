/* What a part of a stream is told of the parts before it. */
#include "formats/perf/container/blob.h"
#include "resolve/resolver.h"
#include "store/start_clamp.h"
#include "syscalls/syscalls.h"
#include "unit.h"

struct fixture {
	struct resolver *resolver;
	struct start_clamp clamp;
	struct blob seen; /* a word for each event */
};

static int describe(void *context, const struct event *event, struct cb_error *err)
{
	struct blob *seen = context;

	if (event->kind == EVENT_COMM)
		blob_printf(seen, "comm(%u,%s) ", event->tid, event->comm.name);
	else if (event->kind == EVENT_MMAP)
		blob_printf(seen, "mmap(%u,%s) ", event->pid, event->mmap.module.path);
	else if (event->kind == EVENT_PROCESS)
		blob_printf(seen, "label(%u,%s,%s) ", event->pid, event->process.argv,
			    event->process.container);
	else if (event->kind == EVENT_NAME)
		blob_printf(seen, "name(%s) ", event->name.locations[0].function);
	else if (event->kind == EVENT_ENTER)
		blob_printf(seen, "%s(%u,%d,%s) ", syscall_name(event->enter.syscall).text,
			    event->tid, (int)event->enter.start_ns, event->enter.details.items);
	else if (event->kind == EVENT_SWITCH_OUT)
		blob_printf(seen, "out(%d) ", (int)event->switch_out.call.start_ns);
	else if (event->kind == EVENT_SWITCH_IN)
		blob_printf(seen, "in(%d) ", (int)event->switch_in.blocked_ns);
	return 0;
}

static int set_up(void **state)
{
	static const struct stream_info info;
	struct fixture *fixture = *state = calloc(1, sizeof(*fixture));
	struct cb_error err;

	fixture->clamp.next = (struct sink){ describe, &fixture->seen };
	TRY(resolver_create(&info, &(struct resolver_options){ .has_parts = true },
			    &fixture->resolver, &err));
	resolver_send_to(fixture->resolver, (struct sink){ start_clamp_write, &fixture->clamp });
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *fixture = *state;

	resolver_destroy(fixture->resolver);
	start_clamp_deinit(&fixture->clamp);
	blob_deinit(&fixture->seen);
	free(fixture);
	return 0;
}

static void send(struct fixture *fixture, uint32_t pid, uint32_t tid, struct event event)
{
	struct sink sink = resolver_sink(fixture->resolver);
	struct cb_error err;

	event.pid = pid;
	event.tid = tid;
	event.time_ns += fixture->clamp.start_ns + 1;
	assert_int_equal(sink_write(&sink, &event, &err), 0);
}

static void cut(struct fixture *fixture, uint64_t time_ns)
{
	struct cb_error err;

	fixture->seen.bytes.count = 0;
	fixture->clamp.start_ns = time_ns;
	assert_int_equal(resolver_start_part(fixture->resolver, time_ns,
					     (struct sink){ start_clamp_write, &fixture->clamp },
					     &err),
			 0);
}

static void expect(struct fixture *fixture, const char *words)
{
	blob_zeroes(&fixture->seen, 1);
	assert_string_equal(fixture->seen.bytes.items, words);
	fixture->seen.bytes.count = 0;
}

static void start_process(struct fixture *fixture, uint32_t pid, const char *path)
{
	send(fixture, pid, pid, (struct event){ EVENT_COMM, .comm = { "app" } });
	send(fixture, pid, pid,
	     (struct event){ EVENT_MMAP, .mmap = { 0x1000, 0x1000, 0, { path } } });
}

static void name(struct fixture *fixture, uint32_t pid, const char *path, uint64_t offset,
		 const char *function)
{
	const struct source_location location = { function, "" };

	send(fixture, pid, pid,
	     (struct event){ EVENT_NAME, .name = { { path }, offset, false, &location, 1 } });
}

static void enter(struct fixture *fixture, uint32_t pid, uint32_t tid, const char *call,
		  uint64_t address)
{
	char details[] = "0=x";
	struct event event = { EVENT_ENTER, .chain = { .user = &address, .user_count = 1 } };

	event.enter = (struct enter_event){ { ABI_X86_64, syscall_number(ABI_X86_64, call) },
					    .start_ns = 1,
					    .details = { details, sizeof(details) } };
	send(fixture, pid, tid, event);
}

static void a_wait_is_dated_from_the_cut(void **state)
{
	struct fixture *fixture = *state;

	start_process(fixture, 1, "/app");
	name(fixture, 1, "/app", 0x10, "reader");
	enter(fixture, 1, 1, "read", 0x1010);
	send(fixture, 1, 1,
	     (struct event){ EVENT_SWITCH_OUT, .switch_out.call = { LINK_INSIDE, .start_ns = 1 } });
	cut(fixture, 100);
	expect(fixture, "comm(1,app) mmap(1,/app) name(reader) read(1,100,0=x) out(100) ");
	send(fixture, 1, 1, (struct event){ EVENT_SWITCH_IN, .time_ns = 6, .switch_in = { 106 } });
	expect(fixture, "in(7) ");
	send(fixture, 1, 1, (struct event){ EVENT_EXIT });
	cut(fixture, 200);
	expect(fixture, "comm(1,app) mmap(1,/app) ");
}

static void a_name_comes_once_to_each_part_that_needs_it(void **state)
{
	struct fixture *fixture = *state;

	start_process(fixture, 1, "/app");
	name(fixture, 1, "/app", 0x10, "used");
	name(fixture, 1, "/app", 0x20, "unused");
	send(fixture, 1, 1, (struct event){ EVENT_THREAD_END });
	cut(fixture, 100);
	start_process(fixture, 2, "/app");
	enter(fixture, 2, 2, "read", 0x1010);
	enter(fixture, 2, 2, "write", 0x1010);
	expect(fixture, "comm(2,app) mmap(2,/app) name(used) read(2,1,0=x) write(2,1,0=x) ");
}

static void a_jit_name_is_the_latest_of_its_own_process(void **state)
{
	struct fixture *fixture = *state;

	start_process(fixture, 1, "//anon");
	start_process(fixture, 2, "//anon");
	name(fixture, 1, "//anon", 0x1010, "old");
	name(fixture, 1, "//anon", 0x1010, "new");
	cut(fixture, 100);
	fixture->seen.bytes.count = 0;
	enter(fixture, 2, 2, "read", 0x1010);
	enter(fixture, 1, 1, "read", 0x1010);
	expect(fixture, "read(2,1,0=x) name(new) read(1,1,0=x) ");
}

static void a_child_outlives_its_parent_with_what_it_inherited(void **state)
{
	struct fixture *fixture = *state;

	start_process(fixture, 1, "/app");
	send(fixture, 1, 1, (struct event){ EVENT_PROCESS, .process = { "app", 4, "web" } });
	send(fixture, 2, 2, (struct event){ EVENT_FORK, .fork = { 1, 1 } });
	send(fixture, 1, 1, (struct event){ EVENT_THREAD_END });
	cut(fixture, 100);
	expect(fixture, "comm(2,app) mmap(2,/app) label(2,app,web) ");
}

static void an_exec_by_another_thread_goes_on_in_the_first(void **state)
{
	struct fixture *fixture = *state;

	start_process(fixture, 1, "/app");
	send(fixture, 1, 2, (struct event){ EVENT_FORK, .fork = { 1, 1 } });
	send(fixture, 1, 3, (struct event){ EVENT_FORK, .fork = { 1, 1 } });
	enter(fixture, 1, 1, "read", 0x1010);
	enter(fixture, 1, 2, "execve", 0x1020);
	enter(fixture, 1, 3, "write", 0x1030);
	send(fixture, 1, 1, (struct event){ EVENT_COMM, .comm = { "next", true } });
	cut(fixture, 100);
	expect(fixture, "comm(1,next) execve(1,100,0=x) ");
}

static void a_stack_is_dropped_once_its_addresses_mean_something_else(void **state)
{
	struct fixture *fixture = *state;

	start_process(fixture, 1, "/app");
	name(fixture, 1, "/next", 0x20, "never_called");
	enter(fixture, 1, 1, "execve", 0x1020);
	send(fixture, 1, 1, (struct event){ EVENT_COMM, .comm = { "app", true } });
	start_process(fixture, 1, "/next");
	cut(fixture, 100);
	expect(fixture, "comm(1,app) mmap(1,/next) execve(1,100,0=x) ");
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_wait_is_dated_from_the_cut),
		TEST(a_name_comes_once_to_each_part_that_needs_it),
		TEST(a_jit_name_is_the_latest_of_its_own_process),
		TEST(a_child_outlives_its_parent_with_what_it_inherited),
		TEST(an_exec_by_another_thread_goes_on_in_the_first),
		TEST(a_stack_is_dropped_once_its_addresses_mean_something_else),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

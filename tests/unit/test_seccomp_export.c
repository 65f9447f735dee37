#include <jansson.h>

#include "export/export.h"
#include "resolve/resolver.h"
#include "unit.h"

#define ACCESS 21
#define CLONE3 435

static void say_nothing(const char *format, ...)
{
}

static void send_event(struct resolver *resolver, struct event event)
{
	struct sink sink = resolver_sink(resolver);
	struct cb_error err;

	event.pid = event.tid = 100;
	assert_int_equal(sink_write(&sink, &event, &err), 0);
}

static void fail_without_entry(struct resolver *resolver, int number, int error)
{
	struct syscall_id syscall = { ABI_X86_64, number };

	send_event(resolver, (struct event){ EVENT_ENTER,
					     .enter = { syscall, .flags = ENTER_SEEN_AT_EXIT } });
	send_event(resolver, (struct event){ EVENT_EXIT, .exit = { syscall, -error } });
}

/* How many syscalls the profile refuses, of two that failed and passed no entry hook. */
static size_t count_refusals(uint64_t skipped_hooks)
{
	const struct stream_info info = { .format_version = 1, .saw_start = true };
	struct consumer consumers[EXPORT_MAX_CONSUMERS] = {};
	scoped(correlator) struct correlator *correlator = NULL;
	scoped(resolver) struct resolver *resolver = NULL;
	scoped(free) void *state = calloc(1, export_seccomp.state_size);
	scoped(file) FILE *out = tmpfile();
	struct export_job job = { .out = out, .info = &info, .say = say_nothing };
	struct correlator_options options = { .consumers = consumers, .consumer_count = 1 };
	struct cb_error err;

	export_seccomp.start(state, &job, consumers);
	assert_int_equal(correlator_create(&info, &options, &correlator, &err), 0);
	assert_int_equal(
		resolver_create(&info, &(struct resolver_options){ correlator }, &resolver, &err),
		0);
	fail_without_entry(resolver, ACCESS, ENOENT);
	fail_without_entry(resolver, CLONE3, ENOSYS);
	send_event(resolver,
		   (struct event){ EVENT_LOST, .lost = { LOST_SKIPPED_HOOKS, skipped_hooks } });
	assert_int_equal(correlator_finish(correlator, &err), 0);
	job.correlator = correlator;
	assert_int_equal(export_seccomp.finish(state, &job, &err), 0);
	export_seccomp.deinit(state);
	fseek(out, 0, SEEK_SET);

	json_auto_t *profile = json_loadf(out, 0, NULL);

	/* The first rule has all that is allowed. */
	return json_array_size(json_object_get(profile, "syscalls")) - 1;
}

static void test_a_skipped_hook_is_no_refusal(void **state)
{
	assert_int_equal(count_refusals(0), 2);
	assert_int_equal(count_refusals(1), 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_a_skipped_hook_is_no_refusal) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

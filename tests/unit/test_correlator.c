#include "analysis/profile.h"
#include "base/numbers.h"
#include "model/callstack_pack.h"
#include "model/correlator.h"
#include "model/syscall_board.h"
#include "resolve/resolver.h"
#include "unit.h"

#define PID 100
#define CODE 0x10000
#define JIT 0x90000
#define PERIOD_NS 1000
#define MAX_THREADS 8
#define READ ((struct syscall_id){ ABI_X86_64, 0 })
#define WRITE ((struct syscall_id){ ABI_X86_64, 1 })
#define SIGRETURN ((struct syscall_id){ ABI_X86_64, 15 })
#define EXECVE ((struct syscall_id){ ABI_X86_64, 59 })
#define OUTSIDE ((struct call_link){ LINK_OUTSIDE })
#define INSIDE(syscall, start_ns) ((struct call_link){ LINK_INSIDE, syscall, start_ns })

static const struct stream_info own = { .format_version = 1,
					.sample_hz = 999,
					.has_switches = true };

struct run {
	struct correlator *correlator;
	struct resolver *resolver;
	struct syscall_board board;
	struct callstack_pack pack;
	struct profile profile;
	uint64_t spanned_ns[MAX_THREADS];
	uint32_t tid; /* of the events that are sent */
};

static int on_span(void *context, const struct span *span, struct cb_error *err)
{
	struct run *run = context;

	if (span->thread->index < MAX_THREADS)
		run->spanned_ns[span->thread->index] += span->end_ns - span->start_ns;
	return 0;
}

static void send_event(struct run *run, enum event_kind kind, uint64_t time_ns, struct event event)
{
	struct sink sink = resolver_sink(run->resolver);
	struct cb_error err;

	event.kind = kind;
	event.time_ns = time_ns;
	event.pid = event.pid ? event.pid : PID;
	event.tid = run->tid;
	assert_int_equal(sink_write(&sink, &event, &err), 0);
}

#define SEND(run, kind, time_ns, ...) send_event(run, kind, time_ns, (struct event){ __VA_ARGS__ })
#define AT(address) \
	.chain = { .user = (uint64_t[]){ address }, .user_count = 1, .state = STACK_COMPLETE }

static void start(struct run *run, const struct stream_info *info,
		  const struct syscall_filter *filter)
{
	*run = (struct run){ .profile.by_thread = true, .tid = PID };

	struct consumer consumers[] = { syscall_board_consumer(&run->board),
					callstack_pack_consumer(&run->pack),
					profile_consumer(&run->profile, info),
					{ run, .span = on_span } };
	struct correlator_options options = { filter, consumers, ARRAY_SIZE(consumers), true };
	struct cb_error err;

	assert_int_equal(correlator_create(info, &options, &run->correlator, &err), 0);
	assert_int_equal(resolver_create(info, &(struct resolver_options){ run->correlator },
					 &run->resolver, &err),
			 0);
	SEND(run, EVENT_COMM, 1000, .comm = { "app" });
	SEND(run, EVENT_MMAP, 1000, .mmap = { CODE, 0x1000, 0, { "/bin/app" } });
}

static void finish(struct run *run, uint64_t time_ns)
{
	struct cb_error err;

	SEND(run, EVENT_TICK, time_ns);
	assert_int_equal(correlator_finish(run->correlator, &err), 0);
}

static void cleanup_run(struct run *run)
{
	syscall_board_deinit(&run->board);
	callstack_pack_deinit(&run->pack);
	profile_deinit(&run->profile);
	resolver_destroy(run->resolver);
	correlator_destroy(run->correlator);
}

static void enter(struct run *run, struct syscall_id syscall, uint64_t start_ns, uint64_t time_ns)
{
	SEND(run, EVENT_ENTER, time_ns, AT(CODE + 0x10),
	     .enter = { syscall, .start_ns = start_ns });
}

static void leave(struct run *run, struct syscall_id syscall, int64_t ret, uint64_t time_ns)
{
	SEND(run, EVENT_EXIT, time_ns, .exit = { syscall, ret, time_ns });
}

static void sample(struct run *run, struct call_link link, uint64_t time_ns)
{
	SEND(run, EVENT_SAMPLE, time_ns, AT(CODE + 0x20),
	     .sample = { PERIOD_NS, "cpu-clock", link });
}

static void wait_between(struct run *run, struct call_link link, uint64_t out_ns, uint64_t woken_ns,
			 uint64_t in_ns)
{
	SEND(run, EVENT_SWITCH_OUT, out_ns, AT(CODE + 0x30),
	     .switch_out = { woken_ns == out_ns, .call = link });
	SEND(run, EVENT_SWITCH_IN, in_ns, .switch_in = { woken_ns - out_ns, true });
}

/* What was charged to stacks with this leaf: "" for those without frames, NULL for any. */
static uint64_t charged(const struct run *run, uint32_t thread, enum thread_state state,
			const char *leaf)
{
	uint64_t ns = 0;

	intern_for_each(struct profile_row, row, &run->profile.rows) {
		const struct stack *stack = row->key.stack;

		if (row->key.thread->index == thread &&
		    (!leaf || !strcmp(leaf, stack->count ? stack->frames[0]->name : "")))
			ns += row->tally.ns[state];
	}
	return ns;
}

static const struct call *calls_of(const struct run *run, uint32_t thread, size_t expected)
{
	size_t count;
	const struct call *calls = syscall_board_calls(&run->board, thread, &count);

	assert_int_equal(count, expected);
	return calls;
}

static void a_life_splits_into_its_states(void **state)
{
	scoped(run) struct run run;

	start(&run, &own, NULL);
	sample(&run, OUTSIDE, 1500);
	enter(&run, READ, 1600, 1600);
	wait_between(&run, INSIDE(READ, 1600), 1700, 4700, 4750);
	leave(&run, READ, 1, 4800);
	wait_between(&run, OUTSIDE, 4900, 5300, 5320);
	finish(&run, 5400);
	assert_int_equal(charged(&run, 0, STATE_USER, "app+0x20"), 500);
	assert_int_equal(charged(&run, 0, STATE_USER, ""), 100 + 100 + 80);
	assert_int_equal(charged(&run, 0, STATE_KERNEL, "app+0x10"), 150);
	assert_int_equal(charged(&run, 0, STATE_BLOCKED_IN_CALL, "app+0x10"), 3000);
	assert_int_equal(charged(&run, 0, STATE_RUNNABLE, "app+0x10"), 50);
	assert_int_equal(charged(&run, 0, STATE_BLOCKED_OUTSIDE, "app+0x30"), 400);
	assert_int_equal(charged(&run, 0, STATE_RUNNABLE, "app+0x30"), 20);
	assert_true(syscall_board_has_syscall(&run.board, 0, 1600));
	assert_false(syscall_board_has_syscall(&run.board, 0, 1601));
	assert_ptr_equal(syscall_board_call_at(&run.board, 0, 4800), calls_of(&run, 0, 1));
	assert_null(syscall_board_call_at(&run.board, 0, 4801));
	assert_null(syscall_board_call_at(&run.board, 0, 1599));
}

static void a_late_entry_takes_over_its_time(void **state)
{
	scoped(run) struct run run;
	size_t count;

	start(&run, &own, NULL);
	sample(&run, INSIDE(READ, 1200), 1300);
	wait_between(&run, INSIDE(READ, 1200), 1400, 9400, 9500);
	enter(&run, READ, 1200, 9600);
	leave(&run, READ, -2, 9600);
	finish(&run, 9600);
	assert_int_equal(calls_of(&run, 0, 1)->blocked_ns, 8000);
	assert_int_equal(charged(&run, 0, STATE_KERNEL, "app+0x10"), 300);
	assert_int_equal(charged(&run, 0, STATE_USER, NULL), 200);

	const struct occurrence *seen = callstack_pack_occurrences(&run.pack, 0, &count);

	assert_int_equal(count, 3);
	assert_int_equal(seen[0].reason, REASON_SYSCALL);
	assert_int_equal(seen[1].reason, REASON_AUTO_SAMPLE);
	assert_int_equal(seen[1].call_start_ns, 1200);
}

static void a_thread_found_blocked_has_no_cpu_time(void **state)
{
	scoped(run) struct run run;

	start(&run, &own, NULL);
	SEND(&run, EVENT_ENTER, 3000, AT(CODE + 0x10),
	     .enter = { READ, .start_ns = 2000, .flags = ENTER_BEFORE_ATTACH });
	SEND(&run, EVENT_SWITCH_OUT, 3000, .switch_out.call = INSIDE(READ, 2000));
	finish(&run, 9000);
	assert_int_equal(calls_of(&run, 0, 1)->ending, CALL_STILL_OPEN);
	assert_int_equal(charged(&run, 0, STATE_BLOCKED_IN_CALL, "app+0x10"), 7000);
	assert_int_equal(run.spanned_ns[0], 7000);
}

static void exec_from_a_second_thread_is_one_call(void **state)
{
	scoped(run) struct run run;

	start(&run, &own, NULL);
	run.tid = PID + 1;
	SEND(&run, EVENT_FORK, 1100, .fork = { PID, PID });
	SEND(&run, EVENT_ENTER, 1200,
	     .enter = { EXECVE, .start_ns = 1200,
			.details = { "0=/a\0"
				     "1=a",
				     9 } });
	run.tid = PID;
	SEND(&run, EVENT_THREAD_END, 1300);
	SEND(&run, EVENT_COMM, 1400, .comm = { "new", true });
	SEND(&run, EVENT_EXIT, 1500, .exit = { EXECVE, 0, 1500, { "0=/b", 5 } });
	finish(&run, 1600);

	const struct call *call = calls_of(&run, 1, 1);

	assert_int_equal(call->ending, CALL_RETURNED);
	assert_int_equal(call->thread->tid, PID);
	assert_string_equal(call->thread->process->comm, "new");
	assert_string_equal(details_find(call->details, '0'), "/b");
	assert_string_equal(details_find(call->details, '1'), "a");
	assert_int_equal(correlator_totals(run.correlator)->threads, 2);
	assert_int_equal(correlator_totals(run.correlator)->processes, 1);
}

static void a_dying_thread_does_not_come_back(void **state)
{
	scoped(run) struct run run;

	start(&run, &own, NULL);
	sample(&run, OUTSIDE, 1100);
	SEND(&run, EVENT_THREAD_END, 1200);
	sample(&run, OUTSIDE, 1250);
	SEND(&run, EVENT_SWITCH_OUT, 1300, .switch_out.call = OUTSIDE);
	finish(&run, 9000);
	assert_int_equal(correlator_totals(run.correlator)->threads, 1);
	assert_int_equal(correlator_totals(run.correlator)->samples, 2);
	assert_int_equal(charged(&run, 0, STATE_USER, NULL), 200);
	assert_int_equal(run.spanned_ns[0], 200);
}

static void another_tool_s_calls_pair_by_number(void **state)
{
	scoped(run) struct run run;

	start(&run, &(struct stream_info){}, NULL);
	leave(&run, EXECVE, 0, 1100);
	enter(&run, SIGRETURN, 1200, 1200);
	sample(&run, (struct call_link){ LINK_UNKNOWN }, 1250);
	leave(&run, (struct syscall_id){ ABI_X86_64, -1 }, 0, 1300);
	enter(&run, READ, 1400, 1400);
	leave(&run, WRITE, 7, 1500);
	run.tid = PID + 1;
	SEND(&run, EVENT_FORK, 1600, .fork = { PID, PID });
	leave(&run, (struct syscall_id){ ABI_X86_64, 56 }, 0, 1700);
	finish(&run, 1800);

	const struct call *calls = calls_of(&run, 0, 4);

	assert_true(calls[0].lacks_entry);
	assert_int_equal(call_duration_ns(&calls[1]), 100);
	assert_int_equal(calls[2].ending, CALL_EXIT_LOST);
	assert_true(calls[3].lacks_entry);
	assert_int_equal(charged(&run, 0, STATE_IN_CALL, NULL), 100);
	assert_int_equal(charged(&run, 0, STATE_USER, NULL), 0);
	calls_of(&run, 1, 0);
}

static void user_code_after_another_tool_s_loss_ends_the_call(void **state)
{
	scoped(run) struct run run;

	start(&run, &(struct stream_info){}, NULL);
	enter(&run, READ, 1100, 1100);
	SEND(&run, EVENT_LOST, 1200, .lost = { LOST_RECORDS, 2 });
	sample(&run, (struct call_link){ LINK_UNKNOWN }, 5000);
	leave(&run, READ, 7, 9000);
	finish(&run, 9000);
	assert_int_equal(calls_of(&run, 0, 2)[0].ending, CALL_EXIT_LOST);
	assert_int_equal(charged(&run, 0, STATE_IN_CALL, NULL), 0);
	assert_int_equal(charged(&run, 0, STATE_USER, NULL), PERIOD_NS);
}

static void a_filter_keeps_only_what_is_inside_its_calls(void **state)
{
	scoped(run) struct run run;
	size_t count;

	start(&run, &own, &(struct syscall_filter){ .failed_only = true });
	sample(&run, OUTSIDE, 1050);
	for (uint64_t at = 2000; at <= 3000; at += 1000) {
		enter(&run, READ, at, at);
		sample(&run, INSIDE(READ, at), at + 10);
		leave(&run, READ, at == 2000 ? 0 : -2, at + 70);
	}
	finish(&run, 4000);
	assert_int_equal(calls_of(&run, 0, 1)->start_ns, 3000);
	assert_int_equal(callstack_pack_occurrences(&run.pack, 0, &count)[1].time_ns, 3010);
	assert_int_equal(count, 2);
	assert_int_equal(charged(&run, 0, STATE_KERNEL, NULL), 70);
	assert_int_equal(charged(&run, 0, STATE_USER, NULL), 0);
}

static void name(struct run *run, const char *path, uint64_t offset, const char *function)
{
	SEND(run, EVENT_NAME, 1000,
	     .name = { { path }, offset, false, &(struct source_location){ function, "" }, 1 });
}

static void frames_follow_mappings_and_names(void **state)
{
	static const char *const leaves[] = { "f", "app+0x11", "lib.so+0x10", "first", "second" };
	scoped(run) struct run run;

	start(&run, &own, NULL);
	name(&run, "/bin/app", 0x10, "f");
	SEND(&run, EVENT_ENTER, 1100, AT(CODE + 0x10), .enter = { READ, .start_ns = 1100 });
	SEND(&run, EVENT_ENTER, 1200, AT(CODE + 0x11), .enter = { READ, .start_ns = 1200 });
	SEND(&run, EVENT_MMAP, 1250, .mmap = { CODE, 0x1000, 0, { "/lib.so" } });
	SEND(&run, EVENT_MMAP, 1250, .mmap = { JIT, 0x1000, 0, { "//anon" } });
	SEND(&run, EVENT_ENTER, 1300, AT(CODE + 0x10), .enter = { READ, .start_ns = 1300 });
	SEND(&run, EVENT_ENTER, 1400, AT(JIT + 8), .enter = { READ, .start_ns = 1400 });
	name(&run, "//anon", JIT + 8, "first");
	name(&run, "//anon", JIT + 8, "second");
	SEND(&run, EVENT_ENTER, 1500, AT(JIT + 8), .enter = { READ, .start_ns = 1500 });
	finish(&run, 1600);
	for (size_t i = 0; i < ARRAY_SIZE(leaves); i++)
		assert_string_equal(calls_of(&run, 0, 5)[i].stack->frames[0]->name, leaves[i]);
}

/* What a simulated thread really did. */
struct truth {
	uint64_t seed;
	uint64_t now_ns;
	uint64_t blocked_ns[2]; /* outside calls and inside */
	uint64_t runnable_ns;
	uint64_t kernel_ns;
	size_t sent_calls;
};

static uint64_t below(struct truth *truth, uint64_t limit)
{
	return next_random(&truth->seed) % limit;
}

static uint64_t later(struct truth *truth)
{
	return truth->now_ns += 1 + below(truth, 300);
}

/* Runs, is sampled and waits a few times. Returns its time off the CPU. */
static uint64_t simulate_stretch(struct run *run, struct truth *truth, struct call_link link)
{
	uint64_t off_ns = 0;

	for (uint64_t steps = below(truth, 4); steps--;) {
		uint64_t out_ns = later(truth);

		if (below(truth, 2)) {
			sample(run, link, out_ns);
			continue;
		}

		uint64_t woken_ns = below(truth, 2) ? later(truth) : out_ns;

		wait_between(run, link, out_ns, woken_ns, later(truth));
		truth->blocked_ns[link.state == LINK_INSIDE] += woken_ns - out_ns;
		truth->runnable_ns += truth->now_ns - woken_ns;
		off_ns += truth->now_ns - out_ns;
	}
	return off_ns;
}

/* A call's result is its start, which shows any wrong pairing. */
static void simulate_call(struct run *run, struct truth *truth, bool has_faults)
{
	enum {
		WHOLE,
		LATE,
		DROPPED,
		EXIT_LOST
	} fate = below(truth, has_faults ? 4 : 2);
	uint64_t start_ns = later(truth);

	if (fate == WHOLE || fate == EXIT_LOST)
		enter(run, READ, start_ns, start_ns);

	uint64_t off_ns = simulate_stretch(run, truth, INSIDE(READ, start_ns));

	truth->kernel_ns += later(truth) - start_ns - off_ns;
	if (fate == LATE)
		enter(run, READ, start_ns, truth->now_ns);
	if (fate == WHOLE || fate == LATE)
		leave(run, READ, (int64_t)start_ns, truth->now_ns);
	truth->sent_calls += fate != DROPPED;
}

static void assert_life_adds_up(const struct run *run, uint32_t index)
{
	const struct traced_thread *thread = correlator_thread(run->correlator, index);
	uint64_t ns = 0;

	for (int state = 0; state < THREAD_STATES; state++)
		ns += charged(run, index, state, NULL);
	assert_int_equal(ns, thread->end_ns - thread->start_ns);
	if (index < MAX_THREADS)
		assert_int_equal(run->spanned_ns[index], ns);
}

static void simulated_threads_get_their_true_times(void **state)
{
	for (uint64_t seed = 0; seed < 400; seed++) {
		struct truth truth = { .seed = seed << 32, .now_ns = 1000 };
		bool has_faults = seed % 2;
		scoped(run) struct run run;

		start(&run, &own, NULL);
		for (int i = 0; i < 30; i++) {
			simulate_call(&run, &truth, has_faults);
			simulate_stretch(&run, &truth, OUTSIDE);
		}
		finish(&run, later(&truth));
		assert_life_adds_up(&run, 0);
		assert_int_equal(charged(&run, 0, STATE_BLOCKED_OUTSIDE, NULL),
				 truth.blocked_ns[0]);
		assert_int_equal(charged(&run, 0, STATE_BLOCKED_IN_CALL, NULL),
				 truth.blocked_ns[1]);
		assert_int_equal(charged(&run, 0, STATE_RUNNABLE, NULL), truth.runnable_ns);
		if (!has_faults)
			assert_int_equal(charged(&run, 0, STATE_KERNEL, NULL), truth.kernel_ns);

		const struct call *calls = calls_of(&run, 0, truth.sent_calls);

		for (size_t i = 0; i < truth.sent_calls; i++)
			if (calls[i].ending == CALL_RETURNED || !has_faults)
				assert_int_equal(calls[i].ret, calls[i].start_ns);
	}
}

static void send_anything(struct run *run, struct truth *truth)
{
	uint64_t now_ns = later(truth);
	uint64_t then_ns = now_ns - below(truth, 2) * below(truth, 900);
	struct call_link link = { below(truth, 3), READ, then_ns };
	struct event events[] = {
		{ EVENT_ENTER, .enter = { below(truth, 4) ? READ : EXECVE, .start_ns = then_ns,
					  .flags = below(truth, 2) } },
		{ EVENT_EXIT, .exit = { below(truth, 4) ? READ : WRITE, 0, then_ns } },
		{ EVENT_SAMPLE, .sample = { PERIOD_NS, "cpu-clock", link } },
		{ EVENT_SWITCH_OUT, .switch_out = { below(truth, 2), .call = link } },
		{ EVENT_SWITCH_IN, .switch_in = { below(truth, 900), below(truth, 2) } },
		{ EVENT_FORK, .fork = { PID + below(truth, 2), PID + below(truth, 4) } },
		{ EVENT_COMM, .comm = { "x", below(truth, 2) } },
		{ EVENT_THREAD_END },
	};
	struct event event = events[below(truth, below(truth, 8) ? 5 : ARRAY_SIZE(events))];

	run->tid = PID + below(truth, 4);
	event.pid = PID + (run->tid + !below(truth, 50)) % 2;
	send_event(run, event.kind, now_ns, event);
}

static void lives_add_up_in_a_senseless_stream(void **state)
{
	for (uint64_t seed = 0; seed < 300; seed++) {
		struct truth truth = { .seed = seed << 32, .now_ns = 2000 };
		struct stream_info info = own;
		scoped(run) struct run run;

		info.format_version = seed % 2;
		start(&run, &info, NULL);
		for (int i = 0; i < (seed % 100 ? 200 : 6000); i++)
			send_anything(&run, &truth);
		finish(&run, later(&truth));
		for (uint32_t i = 0; i < correlator_totals(run.correlator)->threads; i++)
			assert_life_adds_up(&run, i);
	}
}

static void read_file(struct run *run, const char *path, uint64_t time_ns)
{
	char item[32];
	int bytes = sprintf(item, "0=%s", path) + 1;

	SEND(run, EVENT_ENTER, time_ns,
	     .enter = { READ, .start_ns = time_ns, .details = { item, bytes } });
	leave(run, READ, 1, time_ns + 1);
}

static void a_busy_file_stands_out_among_too_many(void **state)
{
	scoped(run) struct run run;
	uint64_t calls = 0;
	uint64_t busy_calls = 0;
	char path[16];

	start(&run, &own, NULL);
	for (int i = 0; i < 40000; i++) {
		sprintf(path, "/%d", i);
		read_file(&run, i > 30000 && i % 10 == 1 ? "/busy" : path, 2000 + 10 * i);
	}
	finish(&run, 1000000);
	intern_for_each(struct profile_row, row, &run.profile.rows) {
		calls += row->tally.calls;
		busy_calls += strcmp(row->key.target, "/busy") ? 0 : row->tally.calls;
	}
	assert_int_equal(calls, 40000);
	assert_in_range(busy_calls, 950, 1000);
	assert_in_range(run.profile.rows.values.count, 20000, 20010);
}

static int compare_durations(const void *a, const void *b)
{
	return compare_u64(*(const uint64_t *)a, *(const uint64_t *)b);
}

static void percentiles_are_close(void **state)
{
	for (uint64_t seed = 0; seed < 1000000; seed += 10000) {
		struct latency halves[2] = {};
		uint64_t durations[1000];
		uint64_t random = seed;

		for (size_t i = 0; i < ARRAY_SIZE(durations); i++) {
			durations[i] = next_random(&random) >> (20 + (seed / 10000 + i % 9) % 44);
			assert_true(latency_add(&halves[i % 2], durations[i]));
		}
		assert_true(latency_merge(&halves[0], &halves[1]));
		qsort(durations, ARRAY_SIZE(durations), sizeof(*durations), compare_durations);
		for (unsigned percent = 1; percent <= 100; percent++) {
			uint64_t exact = durations[10 * percent - 1];

			assert_in_range(latency_percentile(&halves[0], percent), exact - exact / 32,
					exact + exact / 32);
		}
		latency_deinit(&halves[0]);
		latency_deinit(&halves[1]);
	}
}

static void test_time_across_a_gap_is_unknown(void **state)
{
	scoped(run) struct run run;

	start(&run, &own, NULL);
	sample(&run, OUTSIDE, 2000);
	/* Its switch out was lost. */
	SEND(&run, EVENT_SWITCH_IN, 5000, .switch_in = { 100, true });
	enter(&run, READ, 6000, 6000);
	SEND(&run, EVENT_SWITCH_OUT, 6100, AT(CODE + 0x30),
	     .switch_out = { .call = INSIDE(READ, 6000) });
	SEND(&run, EVENT_LOST, 7000, .lost = { LOST_EXITS, 1 });
	finish(&run, 10000);
	assert_int_equal(charged(&run, 0, STATE_UNKNOWN, NULL), 3000 + 3900);
	assert_int_equal(charged(&run, 0, STATE_BLOCKED_IN_CALL, NULL), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_life_splits_into_its_states),
		cmocka_unit_test(a_late_entry_takes_over_its_time),
		cmocka_unit_test(a_thread_found_blocked_has_no_cpu_time),
		cmocka_unit_test(exec_from_a_second_thread_is_one_call),
		cmocka_unit_test(a_dying_thread_does_not_come_back),
		cmocka_unit_test(another_tool_s_calls_pair_by_number),
		cmocka_unit_test(user_code_after_another_tool_s_loss_ends_the_call),
		cmocka_unit_test(a_filter_keeps_only_what_is_inside_its_calls),
		cmocka_unit_test(frames_follow_mappings_and_names),
		cmocka_unit_test(simulated_threads_get_their_true_times),
		cmocka_unit_test(lives_add_up_in_a_senseless_stream),
		cmocka_unit_test(a_busy_file_stands_out_among_too_many),
		cmocka_unit_test(percentiles_are_close),
		cmocka_unit_test(test_time_across_a_gap_is_unknown),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

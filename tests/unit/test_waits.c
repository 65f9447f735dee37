#include <linux/futex.h>

#include "analysis/path_parts.h"
#include "analysis/report.h"
#include "base/numbers.h"
#include "resolve/resolver.h"
#include "unit.h"

#define PID 100
#define CODE 0x10000
#define THREADS 6
#define CALL(number) ((struct syscall_id){ ABI_X86_64, number })
#define FUTEX CALL(202)
#define LOCK_ADDRESS 0x7000
#define MS NS_PER_MS

static const struct stream_info info = { .format_version = 1,
					 .scope = "",
					 .filter = "",
					 .has_switches = true,
					 .has_wakers = true,
					 .saw_start = true };

struct run {
	struct correlator *correlator;
	struct resolver *resolver;
	struct report report;
	VEC(struct wait) waits;
};

static int keep_wait(void *context, const struct wait *wait, struct cb_error *err)
{
	assert_true(wait->start_ns <= wait->woken_ns && wait->woken_ns <= wait->end_ns);
	assert_true(vec_push(&((struct run *)context)->waits, *wait));
	return 0;
}

static void send_event(struct run *run, enum event_kind kind, uint32_t tid, uint64_t time_ns,
		       struct event event)
{
	struct sink sink = resolver_sink(run->resolver);
	struct cb_error err;

	event.kind = kind;
	event.time_ns = time_ns;
	event.pid = event.pid ?: PID;
	event.tid = tid;
	assert_int_equal(sink_write(&sink, &event, &err), 0);
}

#define SEND(run, kind, tid, time_ns, ...) \
	send_event(run, kind, tid, time_ns, (struct event){ __VA_ARGS__ })
#define AT(offset)                                          \
	.chain = { .user = (uint64_t[]){ CODE + (offset) }, \
		   .user_count = 1,                         \
		   .state = STACK_COMPLETE }

static void start(struct run *run)
{
	struct cb_error err;

	*run = (struct run){};
	report_start(&run->report, &info);
	report_add_consumer(&run->report, (struct consumer){ run, .wait = keep_wait });

	struct correlator_options options = { NULL, run->report.consumers.items,
					      run->report.consumers.count, true };

	assert_int_equal(correlator_create(&info, &options, &run->correlator, &err), 0);
	assert_int_equal(resolver_create(&info, &(struct resolver_options){ run->correlator },
					 &run->resolver, &err),
			 0);
	for (uint32_t tid = PID; tid < PID + THREADS; tid++)
		SEND(run, EVENT_COMM, tid, MS, .comm = { "app" });
	SEND(run, EVENT_MMAP, PID, MS, .mmap = { CODE, 0x1000, 0, { "/bin/app" } });
}

static void finish(struct run *run, uint64_t time_ns)
{
	struct cb_error err;

	SEND(run, EVENT_TICK, 0, time_ns);
	assert_int_equal(correlator_finish(run->correlator, &err), 0);
	report_finish(&run->report, run->correlator);
	assert_false(run->report.ran_out_of_memory);
}

static void cleanup_run(struct run *run)
{
	cleanup_report(&run->report);
	vec_deinit(&run->waits);
	resolver_destroy(run->resolver);
	correlator_destroy(run->correlator);
}

static void block(struct run *run, uint32_t tid, uint64_t time_ns, uint32_t task_state)
{
	SEND(run, EVENT_SWITCH_OUT, tid, time_ns, AT(0x10),
	     .switch_out = { .task_state = task_state, .call = { LINK_OUTSIDE } });
}

static void await_mutex(struct run *run, uint32_t tid, uint64_t address, uint32_t owner,
			uint64_t time_ns)
{
	SEND(run, EVENT_ENTER, tid, time_ns, AT(0x20),
	     .enter = { FUTEX, { address, FUTEX_WAIT_PRIVATE, 2 }, time_ns });
	SEND(run, EVENT_SWITCH_OUT, tid, time_ns, AT(0x20),
	     .switch_out = { .task_state = TASK_STATE_SLEEPING,
			     .call = { LINK_INSIDE, FUTEX, time_ns } });
	SEND(run, EVENT_WAIT_NOTE, tid, time_ns,
	     .note = { NOTE_LOCK_OWNER, .tid = owner, .own_id = tid, .text = "" });
}

/* The releasing code is at an offset of the holder's id. */
static void hand_over(struct run *run, uint32_t holder, uint32_t tid, uint64_t since_ns,
		      uint64_t time_ns)
{
	SEND(run, EVENT_WAKE, holder, time_ns, AT(holder), .wake = { tid, true, FUTEX });
	SEND(run, EVENT_SWITCH_IN, tid, time_ns, .switch_in = { time_ns - since_ns, true });
	SEND(run, EVENT_EXIT, tid, time_ns, .exit = { FUTEX, 0, time_ns });
}

static void a_wakeup_before_the_switch_out_is_kept_for_that_wait_alone(void **state)
{
	scoped(run) struct run run;

	start(&run);
	SEND(&run, EVENT_WAKE, PID + 1, 2 * MS, AT(0x30), .wake = { PID });
	block(&run, PID, 3 * MS, TASK_STATE_SLEEPING);
	SEND(&run, EVENT_SWITCH_IN, PID, 4 * MS, .switch_in = { 0, true });
	block(&run, PID, 5 * MS, TASK_STATE_SLEEPING);
	SEND(&run, EVENT_SWITCH_IN, PID, 6 * MS, .switch_in = { MS, true });
	finish(&run, 7 * MS);
	assert_int_equal(run.waits.count, 2);
	assert_int_equal(run.waits.items[0].waker.thread->tid, PID + 1);
	assert_string_equal(run.waits.items[0].waker.stack->frames[0]->name, "app+0x30");
	assert_int_equal(run.waits.items[1].waker.kind, WAKER_UNKNOWN);
}

static void a_fault_that_blocks_twice_names_its_file_both_times(void **state)
{
	scoped(run) struct run run;

	start(&run);
	for (uint64_t time_ns = 2 * MS; time_ns < 8 * MS; time_ns += 2 * MS) {
		block(&run, PID, time_ns, TASK_STATE_UNINTERRUPTIBLE);
		SEND(&run, EVENT_SWITCH_IN, PID, time_ns + MS, .switch_in = { MS, true });
		if (time_ns == 4 * MS)
			SEND(&run, EVENT_WAIT_NOTE, PID, time_ns + MS,
			     .note = { NOTE_MAJOR_FAULT, .text = "/data" });
	}
	finish(&run, 9 * MS);
	assert_int_equal(run.waits.count, 3);
	assert_string_equal(run.waits.items[0].subject, "/data");
	assert_string_equal(run.waits.items[1].subject, "/data");
	assert_false(run.waits.items[2].is_major_fault);
}

static void a_wait_is_shared_among_those_who_held_the_lock(void **state)
{
	scoped(run) struct run run;

	start(&run);
	await_mutex(&run, PID + 1, LOCK_ADDRESS, PID, 10 * MS);
	await_mutex(&run, PID + 2, LOCK_ADDRESS, PID, 10 * MS);
	hand_over(&run, PID, PID + 1, 10 * MS, 110 * MS);
	hand_over(&run, PID + 1, PID + 2, 10 * MS, 115 * MS);
	finish(&run, 120 * MS);

	const struct lock *lock = run.report.waits.locks.sorted.items[0];

	assert_int_equal(lock->wait_ns, 205 * MS);
	assert_int_equal(lock->holders.count, 2);
	assert_int_equal(lock->holders.items[0]->user.thread->tid, PID);
	assert_int_equal(lock->holders.items[0]->ns, 200 * MS);
	assert_int_equal(lock->holders.items[1]->ns, 5 * MS);
}

/* The second thread read the first as the owner, which has passed the lock to the third since. */
static void an_owner_that_has_let_go_closes_no_cycle(void **state)
{
	for (uint32_t wanting = PID; wanting <= PID + 2; wanting += 2) {
		scoped(run) struct run run;

		start(&run);
		await_mutex(&run, PID + 2, LOCK_ADDRESS, PID, 9 * MS);
		await_mutex(&run, PID + 1, LOCK_ADDRESS, PID, 10 * MS);
		hand_over(&run, PID, PID + 2, 9 * MS, 20 * MS);
		await_mutex(&run, wanting, LOCK_ADDRESS + 64, PID + 1, 30 * MS);
		finish(&run, 2000 * MS);
		assert_int_equal(run.report.waits.deadlocks.count, wanting == PID + 2);
	}
}

static void send_anything(struct run *run, uint64_t *seed, uint64_t time_ns)
{
	static const int numbers[] = { 202, 202, 202, 73, 35, 62, 65, 231, 0 };
	uint32_t tid = PID + next_random(seed) % THREADS;
	uint32_t other = PID + next_random(seed) % (THREADS + 1);
	uint32_t pid = next_random(seed) % 64 ? PID : tid;
	struct syscall_id call = CALL(numbers[next_random(seed) % ARRAY_SIZE(numbers)]);
	uint64_t value = next_random(seed);

	switch (next_random(seed) % 12) {
	case 0:
		SEND(run, EVENT_ENTER, tid, time_ns, AT(value % 4),
		     .enter = { call, { value % 3 * 8, value % 7 ? 0x109 : 2, other }, time_ns });
		break;
	case 1:
		SEND(run, EVENT_EXIT, tid, time_ns,
		     .exit = { call, value % 2 ? 0 : -EAGAIN, time_ns });
		break;
	case 2:
	case 3:
		await_mutex(run, tid, value % 3 * 64, other, time_ns);
		break;
	case 4:
		SEND(run, EVENT_SWITCH_OUT, tid, time_ns, AT(8),
		     .switch_out = { !(value % 3), value % 3 });
		break;
	case 5:
	case 6:
		SEND(run, EVENT_SWITCH_IN, tid, time_ns, .switch_in = { value % (900 * MS), true });
		break;
	case 7:
	case 8:
		SEND(run, EVENT_WAKE, tid, time_ns, AT(value % 4),
		     .wake = { other, value % 5, call });
		break;
	case 9:
		SEND(run, EVENT_WAIT_NOTE, tid, time_ns,
		     .note = { value % 6, value % WAKER_KINDS, other, tid, { value }, "x+0x8" });
		break;
	case 10:
		SEND(run, EVENT_FORK, tid, time_ns, .pid = pid, .fork = { PID, other });
		break;
	default:
		if (value % 4 == 0)
			SEND(run, EVENT_THREAD_END, tid, time_ns, .pid = pid);
	}
}

static void everything_adds_up_in_a_senseless_stream(void **state)
{
	scoped(file) FILE *out = fopen("/dev/null", "w");
	struct cb_error err;
	size_t locks = 0;

	for (uint64_t round = 0; round < 300; round++) {
		scoped(run) struct run run;
		scoped(path_parts) struct path_parts path = {};
		uint64_t seed = round << 32;
		uint64_t time_ns = MS;
		uint64_t total_ns = 0;

		start(&run);
		for (uint64_t i = 0; i < round; i++)
			send_anything(&run, &seed, time_ns += next_random(&seed) % 3 * 40 * MS);
		finish(&run, time_ns + 1000 * MS);
		assert_true(path_parts_find(&run.report.waits, &path));
		intern_for_each(struct path_part, part, &path.parts)
			total_ns += part->ns;
		assert_int_equal(total_ns, path.until_ns - path.from_ns);
		vec_for_each(lock, &run.report.waits.locks.sorted) {
			total_ns = (*lock)->outside_ns + (*lock)->unreleased_ns;
			vec_for_each(holder, &(*lock)->holders)
				total_ns += (*holder)->ns;
			assert_int_equal(total_ns, (*lock)->wait_ns);
			locks++;
		}
		assert_int_equal(report_print_json(&run.report, out, &err), 0);
		run.report.view =
			(enum report_view[]){ VIEW_OVERVIEW, VIEW_LOCK, VIEW_PATH }[round % 3];
		assert_int_equal(report_print_text(&run.report, out, &err), 0);
	}
	assert_true(locks > 300);
}

/* Functions from the leaf outwards. Those with a source file, after an @, are interpreted. */
static struct wait_place place_of(const char *text)
{
	static char names[1024];
	struct source_location locations[16];
	scoped(free) struct frame *frames = calloc(16, sizeof(*frames));
	const struct frame *pointers[16];
	struct stack stack = { .frames = pointers, .user = &stack };

	snprintf(names, sizeof(names), "%s", text);
	for (char *rest = names, *name; (name = strsep(&rest, " ")); stack.count++) {
		const char *function = strsep(&name, "@");

		locations[stack.count] = (struct source_location){ function, name ?: "", 1 };
		frames[stack.count] = (struct frame){ .kind = name ? CODE_INTERPRETED : CODE_NATIVE,
						      .locations = &locations[stack.count],
						      .location_count = 1 };
		pointers[stack.count] = &frames[stack.count];
	}
	return wait_place_of(&stack);
}

#define PYTHON_LOCK "sem_wait PyThread_acquire_lock_timed "
#define POOL "_worker@/concurrent/futures/thread.py"
#define JAVA_PARK "pthread_cond_wait jdk.internal.misc.Unsafe.park@Unsafe.java "

static void outer_frames_refine_what_a_primitive_means(void **state)
{
	static const struct {
		const char *stack;
		enum place_role role;
		const char *caller;
	} cases[] = {
		{ "__GI___pthread_mutex_lock serve", PLACE_LOCK, "serve" },
		{ "read serve", PLACE_UNKNOWN },
		{ PYTHON_LOCK POOL, PLACE_PARKED },
		{ PYTHON_LOCK "pay@app.py run@thread.py " POOL, PLACE_LOCK, "pay" },
		{ PYTHON_LOCK "Condition.wait@/threading.py pay@app.py " POOL, PLACE_CONDITION },
		{ "pthread_cond_timedwait take_gil " POOL, PLACE_LOCK },
		{ JAVA_PARK
		  "java.util.concurrent.locks.ReentrantLock.lock@L.java Bank.pay@Bank.java",
		  PLACE_LOCK, "Bank.pay" },
		{ JAVA_PARK "Bank.pay@Bank.java", PLACE_CONDITION },
		{ JAVA_PARK "java.util.concurrent.ThreadPoolExecutor.getTask@T.java",
		  PLACE_PARKED },
		{ "pthread_cond_wait Bank.pay@Bank.java", PLACE_LOCK, "Bank.pay" },
		{ "epoll_wait WaitLatch ProcSleep XactLockTableWait heap_update", PLACE_LOCK,
		  "heap_update" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct wait_place place = place_of(cases[i].stack);

		assert_int_equal(place.role, cases[i].role);
		if (cases[i].caller)
			assert_string_equal(place.caller, cases[i].caller);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_wakeup_before_the_switch_out_is_kept_for_that_wait_alone),
		cmocka_unit_test(a_fault_that_blocks_twice_names_its_file_both_times),
		cmocka_unit_test(a_wait_is_shared_among_those_who_held_the_lock),
		cmocka_unit_test(an_owner_that_has_let_go_closes_no_cycle),
		cmocka_unit_test(everything_adds_up_in_a_senseless_stream),
		cmocka_unit_test(outer_frames_refine_what_a_primitive_means),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

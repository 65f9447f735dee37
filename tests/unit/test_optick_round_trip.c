/* Random streams are exported to Optick and read back: the board and the pack must be the same. */
#include "base/numbers.h"
#include "export/export.h"
#include "formats/optick/parse.h"
#include "formats/optick/reader.h"
#include "model/callstack_pack.h"
#include "model/syscall_board.h"
#include "resolve/resolver.h"
#include "unit.h"

#define THREADS 4
#define FUNCTIONS 40
#define USER_CODE 0x400000
#define KERNEL_CODE 0xffffffff81000000

static const struct stream_info info = { 1,    ABI_X86_64,	     "test",	       "",
					 1000, .has_switches = true, .saw_start = true };
static struct cb_error err;

struct kept {
	struct syscall_board board;
	struct callstack_pack pack;
	struct correlator *correlator;
	struct resolver *resolver;
};

struct generator {
	struct sink sink;
	uint64_t seed;
	uint64_t time_ns;
	uint64_t user[8];
	uint64_t kernel[3];
	struct {
		bool is_off;
		bool is_in_call;
		struct syscall_id syscall;
	} threads[THREADS];
};

static void send(struct generator *g, uint32_t tid, struct event event)
{
	event.pid = tid == KERNEL_PID ? tid : 100;
	event.tid = tid;
	event.time_ns = g->time_ns;
	assert_int_equal(sink_write(&g->sink, &event, &err), 0);
}

/* Every fourth function has no name. */
static void send_code(struct generator *g, uint32_t tid, const char *path, uint64_t start)
{
	struct module_id module = { path };
	char text[32];
	struct source_location location = { text, "dir/é.c" };

	send(g, tid, (struct event){ EVENT_MMAP, .mmap = { start, 0x1000, 0, module } });
	for (uint64_t i = 1; i <= FUNCTIONS; i++) {
		snprintf(text, sizeof(text), "𝄞 function<%d>", (int)i);
		location.line = i;
		for (int is_exact = 0; i % 4 && is_exact < 2; is_exact++)
			send(g, tid,
			     (struct event){ EVENT_NAME,
					     .name = { module, tid == KERNEL_PID ? start + i : i,
						       is_exact, &location, 1 } });
	}
}

static struct chain random_chain(struct generator *g, bool has_kernel)
{
	for (size_t i = 0; i < ARRAY_SIZE(g->user); i++)
		g->user[i] = USER_CODE + 1 + next_random(&g->seed) % FUNCTIONS;
	for (size_t i = 0; i < ARRAY_SIZE(g->kernel); i++)
		g->kernel[i] = KERNEL_CODE + 1 + next_random(&g->seed) % FUNCTIONS;
	return (struct chain){ g->kernel, g->user, has_kernel ? ARRAY_SIZE(g->kernel) : 0,
			       1 + next_random(&g->seed) % ARRAY_SIZE(g->user),
			       next_random(&g->seed) % 5 ? STACK_COMPLETE : STACK_INCOMPLETE };
}

static struct event random_entry(struct generator *g)
{
	static const char details[] = "1=/etc/\xff\0"
				      "2~a\0"
				      "2=";
	struct event event = { EVENT_ENTER, .chain = random_chain(g, false),
			       .enter.start_ns = g->time_ns };

	event.enter.syscall =
		(struct syscall_id){ next_random(&g->seed) % 4 ? ABI_X86_64 : ABI_I386,
				     (int32_t)(next_random(&g->seed) % 600) };
	event.enter.flags = next_random(&g->seed) % 9 ? 0 : ENTER_SEEN_AT_EXIT;
	for (int i = 0; i < SYSCALL_ARGS; i++)
		event.enter.args[i] = next_random(&g->seed) % 3 ? next_random(&g->seed) : 0;
	if (next_random(&g->seed) % 2)
		event.enter.details = (struct details){ details, sizeof(details) };
	return event;
}

static void send_step(struct generator *g)
{
	uint32_t index = next_random(&g->seed) % THREADS;
	uint64_t choice = next_random(&g->seed) % 6;
	__auto_type thread = &g->threads[index];
	struct event event;

	/* A running thread that is silent for 100 ms would mean that events were lost. */
	g->time_ns += 1 + next_random(&g->seed) % (choice ? 5000 : 8 * NS_PER_MS);
	if (thread->is_off) {
		event = (struct event){ EVENT_SWITCH_IN, .switch_in = { choice * 1000, true } };
	} else if (choice == 1) {
		event = (struct event){ EVENT_SWITCH_OUT, .chain = random_chain(g, true),
					.switch_out = { false, 1 + next_random(&g->seed) % 2 } };
	} else if (choice == 2) {
		event = (struct event){ EVENT_SAMPLE, .chain = random_chain(g, thread->is_in_call),
					.sample = { NS_PER_MS, "cpu-clock" } };
	} else if (thread->is_in_call) {
		event = (struct event){ EVENT_EXIT, .exit = { thread->syscall, (int64_t)choice - 4,
							      g->time_ns } };
		thread->is_in_call = false;
	} else {
		event = random_entry(g);
		thread->syscall = event.enter.syscall;
		thread->is_in_call = true;
	}
	thread->is_off = event.kind == EVENT_SWITCH_OUT;
	send(g, 100 + index, event);
}

static void generate(struct sink sink, uint64_t seed)
{
	struct generator g = { sink, seed << 32, NS_PER_S };

	for (uint32_t i = 0; i < THREADS; i++, g.time_ns++) {
		send(&g, 100 + i, (struct event){ EVENT_COMM, .comm.name = "worker" });
		send(&g, 100 + i, (struct event){ EVENT_SWITCH_IN });
	}
	send_code(&g, 100, "/bin/app", USER_CODE);
	send_code(&g, KERNEL_PID, "[kernel.kallsyms]", KERNEL_CODE);
	for (int i = 0; i < 600; i++)
		send_step(&g);
	g.time_ns += 1000;
	send(&g, 101, (struct event){ EVENT_THREAD_END });
	g.time_ns += 1000;
	send(&g, 100, (struct event){ EVENT_TICK });
}

/* `consumers` has room for two more. */
static struct sink keep(struct kept *kept, const struct stream_info *of, struct consumer *consumers,
			size_t count)
{
	struct correlator_options options = { NULL, consumers, count + 2, .keeps_tasks = true };

	consumers[count] = syscall_board_consumer(&kept->board);
	consumers[count + 1] = callstack_pack_consumer(&kept->pack);
	assert_int_equal(correlator_create(of, &options, &kept->correlator, &err), 0);
	assert_int_equal(resolver_create(of, &(struct resolver_options){ kept->correlator },
					 &kept->resolver, &err),
			 0);
	return resolver_sink(kept->resolver);
}

static void cleanup_kept(struct kept *kept)
{
	syscall_board_deinit(&kept->board);
	callstack_pack_deinit(&kept->pack);
	resolver_destroy(kept->resolver);
	correlator_destroy(kept->correlator);
}

static void assert_same_stack(const struct stack *a, const struct stack *b)
{
	assert_int_equal(a->state, b->state);
	assert_int_equal(a->count, b->count);
	assert_int_equal(a->kernel_count, b->kernel_count);
	for (uint32_t i = 0; i < a->count; i++) {
		assert_string_equal(a->frames[i]->name, b->frames[i]->name);
		if (!a->frames[i]->location_count)
			continue;
		assert_string_equal(a->frames[i]->locations->file, b->frames[i]->locations->file);
		assert_int_equal(a->frames[i]->locations->line, b->frames[i]->locations->line);
	}
}

#define assert_same(field) assert_memory_equal(&a[i].field, &b[i].field, sizeof(a[i].field))

static void assert_same_calls(const struct kept *first, const struct kept *second, uint32_t thread)
{
	size_t count, other_count;
	const struct call *a = syscall_board_calls(&first->board, thread, &count);
	const struct call *b = syscall_board_calls(&second->board, thread, &other_count);

	assert_true(count > 10);
	assert_int_equal(count, other_count);
	for (size_t i = 0; i < count; i++) {
		assert_int_equal(a[i].thread->tid, b[i].thread->tid);
		assert_same(syscall);
		assert_same(args);
		assert_same(flags);
		assert_same(ending);
		assert_same(start_ns);
		assert_same(end_ns);
		assert_same(ret);
		assert_same(blocked_ns);
		assert_same(runnable_ns);
		assert_same(details.bytes);
		assert_memory_equal(a[i].details.items, b[i].details.items, a[i].details.bytes);
		assert_same_stack(a[i].stack, b[i].stack);
	}
}

static void assert_same_stacks(const struct kept *first, const struct kept *second, uint32_t thread)
{
	size_t count, other_count;
	const struct occurrence *a = callstack_pack_occurrences(&first->pack, thread, &count);
	const struct occurrence *b =
		callstack_pack_occurrences(&second->pack, thread, &other_count);

	assert_true(count > 20);
	assert_int_equal(count, other_count);
	for (size_t i = 0; i < count; i++) {
		assert_same(reason);
		assert_same(time_ns);
		assert_same(is_in_call);
		assert_same(syscall);
		assert_same(cpu_ns);
		assert_same(task_state);
		assert_same_stack(a[i].stack, b[i].stack);
	}
}

static void export_stream(struct kept *kept, uint64_t seed, FILE *out)
{
	scoped(free) void *state = calloc(1, export_optick.state_size);
	struct consumer consumers[EXPORT_MAX_CONSUMERS + 2] = {};
	struct export_job job = { out, .info = &info };

	export_optick.start(state, &job, consumers);
	generate(keep(kept, &info, consumers, EXPORT_MAX_CONSUMERS), seed);
	assert_int_equal(correlator_finish(kept->correlator, &err), 0);
	job.correlator = kept->correlator;
	assert_int_equal(export_optick.finish(state, &job, &err), 0);
	export_optick.deinit(state);
}

static void read_back(struct kept *kept, FILE *file)
{
	static uint8_t bytes[MIB];
	ssize_t size = pread(fileno(file), bytes, sizeof(bytes), 0);
	struct optick_capture capture;
	struct consumer consumers[2];

	assert_int_equal(optick_parse(&capture, bytes, size, &err), 0);
	assert_string_equal(capture.warning.message, "");

	struct stream_info again = optick_info(&capture);
	struct sink sink = keep(kept, &again, consumers, 0);

	assert_int_equal(optick_replay(&capture, &sink, &err), 0);
	assert_int_equal(correlator_finish(kept->correlator, &err), 0);
	optick_deinit(&capture);
}

static void test_board_and_pack_survive(void **state)
{
	for (uint64_t seed = 1; seed <= 40; seed++) {
		scoped(kept) struct kept first = {};
		scoped(kept) struct kept second = {};
		scoped(file) FILE *file = tmpfile();

		export_stream(&first, seed, file);
		read_back(&second, file);
		for (uint32_t thread = 0; thread < THREADS; thread++) {
			assert_same_calls(&first, &second, thread);
			assert_same_stacks(&first, &second, thread);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(test_board_and_pack_survive) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

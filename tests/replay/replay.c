/*
 * Sends captured or made-up ring records through the recorder's stages, with no kernel and no root.
 *
 *	replay plain|z|last|rotate|summary OUTPUT capture FILE
 *	replay plain|z|last|rotate|summary OUTPUT calls|churn|mappings|stacks COUNT
 *
 * It prints the calls that came out, its peak memory and its CPU time.
 */
#include <inttypes.h>
#include <stdarg.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "api/tracer.h"
#include "script.h"
#include "store/output.h"

#define CODE 0x100000000
#define CODE_BYTES (16 * MIB)
#define OTHER_CODE 0x200000000
#define DEPTH 20

struct run {
	struct script script;
	bool is_summary;
	const char *argument;
	uint64_t count;
	char *program; /* a real file, so that frames have names */
	void (*play)(struct run *run);
};

static void call(struct run *run, uint32_t pid, uint64_t stack_id)
{
	if (run->is_summary) {
		script_summed_call(&run->script, pid, SYS_getppid, stack_id);
	} else {
		script_enter(&run->script, pid, pid, SYS_getppid, stack_id);
		script_exit(&run->script, pid, pid, SYS_getppid);
	}
	script_pass_time(&run->script, 500);
}

/* Where this program's own functions lie, when it is mapped at CODE. */
static uint64_t named_code(void)
{
	return CODE + ((uintptr_t)call - (getauxval(AT_PHDR) - sizeof(Elf64_Ehdr)));
}

static void start_first_process(struct run *run)
{
	script_task(&run->script, RECORD_JOIN, FIRST_PID, FIRST_PID);
	script_map(&run->script, FIRST_PID, CODE, CODE_BYTES, run->program);
}

static void play_calls(struct run *run)
{
	uint64_t ids[64];

	start_first_process(run);
	for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
		ids[i] = script_stack(&run->script, FIRST_PID, named_code() + i, DEPTH);
	for (uint64_t i = 0; i < run->count; i++)
		call(run, FIRST_PID, ids[i % ARRAY_SIZE(ids)]);
}

/* Four processes a second, each with a name, a library and stacks of its own, and eight calls. */
static void play_churn(struct run *run)
{
	struct script *script = &run->script;
	char name[16], library[64];

	start_first_process(run);
	for (uint64_t i = 0; i < run->count; i++) {
		uint32_t pid = FIRST_PID + 1 + i % 30000;

		snprintf(name, sizeof(name), "job-%" PRIu64, i);
		snprintf(library, sizeof(library), "/nonexistent/%s.so", name);
		script_fork(script, FIRST_PID, pid, pid);
		script_event(script, (struct event){ EVENT_COMM, .pid = pid, .tid = pid,
						     .comm = { name, true } });
		script_map(script, pid, CODE, CODE_BYTES, run->program);
		script_map(script, pid, OTHER_CODE, CODE_BYTES, library);
		script_task(script, RECORD_EXEC, pid, pid);

		uint64_t ids[] = { script_stack(script, pid, named_code() + i % 512, DEPTH),
				   script_stack(script, pid, OTHER_CODE + 1, 4) };

		for (int k = 0; k < 8; k++)
			call(run, pid, ids[k % 2]);
		script_end(script, pid, pid);
		script_pass_time(script, 250 * NS_PER_MS);
	}
}

/* As a JIT does: new code at ever lower addresses, and a call from each piece. */
static void play_mappings(struct run *run)
{
	start_first_process(run);
	for (uint64_t i = 1; i <= run->count; i++) {
		uint64_t start = CODE - i * 8192;

		script_map(&run->script, FIRST_PID, start, 4096, "//anon");
		call(run, FIRST_PID, script_stack(&run->script, FIRST_PID, start + 1, 4));
		script_pass_time(&run->script, 20 * NS_PER_US);
	}
}

static void play_stacks(struct run *run)
{
	start_first_process(run);
	for (uint64_t i = 0; i < run->count; i++)
		call(run, FIRST_PID,
		     script_stack(&run->script, FIRST_PID, CODE + 1 + i % 512, DEPTH));
}

static void play_capture(struct run *run)
{
	scoped(file) FILE *file = fopen(run->argument, "re");
	struct queue_item item;

	while (file && fread(&item, sizeof(item), 1, file)) {
		void *payload = queue_add(run->script.queue, item.bytes, item.is_event);

		if (!payload || !fread(payload, align_up(item.bytes, 8), 1, file))
			abort();
		if (item.is_event)
			queued_event_relocate(payload);
		script_pass_time(&run->script, 0);
	}
}

static int feed(void *context, struct queue *queue, struct cb_error *err)
{
	struct run *run = context;

	run->script = (struct script){ queue, NS_PER_S, NS_PER_S };
	if (run->play != play_capture)
		script_event(&run->script, (struct event){ .kind = EVENT_TICK });
	run->play(run);
	return 0;
}

static void say(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
}

static int record(struct run *run, const char *mode, const char *path, struct cb_error *err)
{
	const struct replay replay = { feed, run };
	const struct record_options options = { .replay = &replay,
						.summary = run->is_summary,
						.no_switches = run->play != play_capture };
	struct output_options to = { .path = path,
				     .compress = !strcmp(mode, "z"),
				     .last.ns = strcmp(mode, "last") ? 0 : 30 * NS_PER_S,
				     .rotate.ns = strcmp(mode, "rotate") ? 0 : 600 * NS_PER_S,
				     .keep = 2,
				     .say = say };
	scoped(tracer) struct cb_tracer *tracer = NULL;
	scoped(resolver) struct resolver *resolver = NULL;
	scoped(output) struct output *output = NULL;
	bool unused;

	TRY(tracer_open(&options, &tracer, &unused, err));
	TRY(tracer_resolve(tracer,
			   (struct resolver_options){ .has_parts = to.last.ns || to.rotate.ns },
			   &resolver, err));
	to.resolver = resolver;
	TRY(output_open(&to, tracer_info(tracer), &output, err));
	TRY(tracer_stream(tracer, resolver, output_sink(output), err));
	TRY(output_close(output, err));

	struct rusage usage;

	getrusage(RUSAGE_SELF, &usage);
	printf("calls=%" PRIu64 " peak_kb=%ld cpu_us=%ld\n", tracer_counts(tracer)->calls,
	       usage.ru_maxrss,
	       (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * 1000000 + usage.ru_utime.tv_usec +
		       usage.ru_stime.tv_usec);
	return 0;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*play)(struct run *run);
	} scenarios[] = { { "capture", play_capture },
			  { "calls", play_calls },
			  { "churn", play_churn },
			  { "mappings", play_mappings },
			  { "stacks", play_stacks } };
	scoped(free) char *program = realpath("/proc/self/exe", NULL);
	struct cb_error err;

	for (size_t i = 0; argc == 5 && i < ARRAY_SIZE(scenarios); i++) {
		struct run run = { .is_summary = !strcmp(argv[1], "summary"),
				   .argument = argv[4],
				   .count = strtoull(argv[4], NULL, 10),
				   .program = program,
				   .play = scenarios[i].play };

		if (strcmp(argv[3], scenarios[i].name) != 0)
			continue;
		if (record(&run, argv[1], argv[2], &err) == 0)
			return 0;
		fprintf(stderr, "%s\n", err.message);
		return 1;
	}
	fputs("usage: replay MODE OUTPUT SCENARIO ARGUMENT\n", stderr);
	return 2;
}

#include "record/recorder.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "record/collector.h"
#include "record/decoder.h"
#include "record/requirements.h"

#define COLLECTOR_NICENESS (-15)
#define COLLECTOR_SLICE_NS (300 * NS_PER_US)

struct recorder {
	const struct record_options *options;
	struct stream_info info;
	struct scope scope;
	struct command command;
	struct programs programs;
	struct queue queue;
	struct collector collector;
	struct decoder *decoder;
	bool has_collector;
	bool has_thread;
	pthread_t thread;
	int collector_result;
	struct cb_error collector_error;
};

static void join_collector(struct recorder *recorder)
{
	if (!recorder->has_thread)
		return;
	recorder_stop(recorder, 0);
	for (struct batch *batch = NULL; (batch = queue_next_batch(&recorder->queue, batch));)
		;
	pthread_join(recorder->thread, NULL);
	recorder->has_thread = false;
}

void recorder_destroy(struct recorder *recorder)
{
	if (!recorder)
		return;
	join_collector(recorder);
	decoder_destroy(recorder->decoder);
	queue_deinit(&recorder->queue);
	if (recorder->has_collector)
		collector_deinit(&recorder->collector);
	programs_deinit(&recorder->programs);
	if (recorder->command.name)
		command_deinit(&recorder->command);
	scope_deinit(&recorder->scope);
	free(recorder);
}

/* We hold a descriptor for each binary in use. The command, already forked, keeps its limit. */
static void raise_file_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

static int load(struct recorder *recorder, struct cb_error *err)
{
	const struct record_options *options = recorder->options;
	struct scope *scope = &recorder->scope;

	raise_file_limit();
	TRY(options->command ? scope_for_command(options->command, scope, err)
			     : scope_resolve(&options->scope, scope, err));
	TRY(programs_init(&recorder->programs, options, scope, err));
	recorder->has_collector = true;
	TRY(collector_init(&recorder->collector, &recorder->programs, scope, options,
			   &recorder->queue, err));
	TRY(decoder_create(&recorder->programs, scope, &recorder->decoder, err));
	if (options->command)
		TRY(collector_follow(&recorder->collector, recorder->command.pid,
				     recorder->command.pidfd, err));
	recorder->info = (struct stream_info){
		.format_version = 1,
		.abi = ABI_NATIVE,
		.scope = scope->description,
		.filter = options->filter.description,
		.sample_hz = recorder->programs.sample_hz,
		.has_switches = record_has_switches(options),
		.content_bytes = options->content_bytes,
		.has_wakers = record_has_switches(options),
		.is_summary = options->summary,
		.saw_start = options->command || scope->is_waiting,
		.wall_offset_ns = wall_offset_ns(),
	};
	return 0;
}

int recorder_create(const struct record_options *options, struct recorder **out,
		    bool *is_commands_fault, struct cb_error *err)
{
	scoped(recorder) struct recorder *recorder = calloc(1, sizeof(*recorder));

	*is_commands_fault = false;
	if (!recorder)
		return error_no_memory(err);
	recorder->options = options;
	queue_init(&recorder->queue);
	if (options->command) {
		int rc = command_init(&recorder->command, options->command, options->user, err);

		*is_commands_fault = rc == -ENOENT || rc == -ENOEXEC;
		TRY(rc);
	}
	TRY(requirements_check(options, err));
	TRY(load(recorder, err));
	*out = move(recorder);
	return 0;
}

const struct stream_info *recorder_info(const struct recorder *recorder)
{
	return &recorder->info;
}

struct command *recorder_command(struct recorder *recorder)
{
	return recorder->options->command ? &recorder->command : NULL;
}

/*
 * The collector does little, and the longer it waits for a CPU, the more stacks must be copied.
 * From Linux 6.12, a short slice gets a thread on the CPU sooner, without a greater share.
 */
static void ask_for_prompt_turns(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t slice_ns, deadline_ns, period_ns;
	} attr = { .size = sizeof(attr),
		   .nice = getpriority(PRIO_PROCESS, 0),
		   .slice_ns = COLLECTOR_SLICE_NS };

	syscall(SYS_sched_setattr, 0, &attr, 0);
	setpriority(PRIO_PROCESS, gettid(), COLLECTOR_NICENESS);
}

static void *collect(void *context)
{
	struct recorder *recorder = context;

	ask_for_prompt_turns();
	recorder->collector_result =
		collector_run(&recorder->collector, &recorder->collector_error);
	return NULL;
}

int recorder_start(struct recorder *recorder, struct cb_error *err)
{
	sigset_t all, previous;

	recorder->collector.stream_ns = monotonic_ns();
	programs_set_phase(&recorder->programs, PHASE_RECORDING);

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	int rc = -pthread_create(&recorder->thread, NULL, collect, recorder);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);

	if (rc < 0)
		return error_system(err, rc, "start a thread");
	recorder->has_thread = true;
	return recorder->options->command ? command_release(&recorder->command, err) : 0;
}

int recorder_run(struct recorder *recorder, const struct sink *sink, struct cb_error *err)
{
	int rc = 0;

	if (!recorder->has_thread)
		return 0;
	for (struct batch *batch = NULL; (batch = queue_next_batch(&recorder->queue, batch));)
		if (rc == 0 && (rc = decoder_take_batch(recorder->decoder, batch, sink, err)) < 0)
			recorder_stop(recorder, 0);
	join_collector(recorder);
	if (rc == 0)
		rc = decoder_finish(recorder->decoder, sink, err);
	programs_deinit(&recorder->programs);
	if (rc == 0 && recorder->collector_result < 0) {
		*err = recorder->collector_error;
		return recorder->collector_result;
	}
	return rc;
}

bool recorder_is_attached(const struct recorder *recorder)
{
	return __atomic_load_n(&recorder->collector.is_attached, __ATOMIC_ACQUIRE);
}

void recorder_stop(struct recorder *recorder, uint64_t delay_ns)
{
	uint64_t now_ns = monotonic_ns();

	collector_end_by(&recorder->collector, now_ns + min_u64(delay_ns, UINT64_MAX - now_ns));
}

#include "record/recorder.h"

#include <inttypes.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "record/decoder.h"
#include "record/requirements.h"
#include "record/stage.h"
#include "record/tracking.h"

/* What can wait while a binary is being read, and while names are looked up or the disk is slow. */
#define COLLECTED_BYTES (24 * MIB)
#define TRACKED_BYTES (32 * MIB)

struct recorder {
	struct queue collected, tracked;
	const struct record_options *options;
	struct stream_info info;
	struct scope scope;
	struct command command;
	struct programs programs;
	struct collector collector;
	struct tracking tracking;
	struct decoder *decoder;
	struct stage collecting_stage, tracking_stage;
};

/* Without a sink, or after a failure, what the other threads still send is dropped. */
static int decode_until_the_end(struct recorder *recorder, const struct sink *sink,
				struct cb_error *err)
{
	int rc = 0;

	for (struct queue_span span;
	     recorder->tracking_stage.is_running && queue_take(&recorder->tracked, &span);) {
		if (sink && rc == 0) {
			rc = decoder_take(recorder->decoder, span, sink, err);
			if (rc < 0)
				recorder_stop(recorder, 0);
		}
		span_for_each(item, span)
			queue_item_release(item);
	}
	if (sink && rc == 0)
		rc = decoder_finish(recorder->decoder, sink, err);
	rc = stage_join(&recorder->collecting_stage, rc, err);
	return stage_join(&recorder->tracking_stage, rc, err);
}

void recorder_destroy(struct recorder *recorder)
{
	struct cb_error ignored;

	if (!recorder)
		return;
	recorder_stop(recorder, 0);
	decode_until_the_end(recorder, NULL, &ignored);
	decoder_destroy(recorder->decoder);
	queue_deinit(&recorder->collected);
	queue_deinit(&recorder->tracked);
	tracker_destroy(recorder->tracking.tracker);
	if (recorder->tracking.collector)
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

static int load_programs(struct recorder *recorder, struct cb_error *err)
{
	const struct record_options *options = recorder->options;
	struct scope *scope = &recorder->scope;

	TRY(requirements_check(options, err));
	raise_file_limit();
	TRY(options->command ? scope_for_command(options->command, scope, err)
			     : scope_resolve(&options->scope, scope, err));
	TRY(programs_init(&recorder->programs, options, scope, err));
	recorder->tracking.collector = &recorder->collector;
	return collector_init(&recorder->collector, &recorder->programs, scope, options,
			      &recorder->collected, err);
}

static int load(struct recorder *recorder, struct cb_error *err)
{
	const struct record_options *options = recorder->options;
	struct scope *scope = &recorder->scope;
	struct tracking *tracking = &recorder->tracking;

	*tracking = (struct tracking){ .in = &recorder->collected,
				       .out = &recorder->tracked,
				       .capture_fd = options->capture_fd };
	TRY(options->replay ? programs_init_for_replay(&recorder->programs, options, err)
			    : load_programs(recorder, err));
	TRY(tracker_create(&recorder->programs, scope, tracking->out, &tracking->tracker, err));
	TRY(decoder_create(&recorder->programs, scope, &recorder->decoder, err));
	if (options->command) {
		tracker_expect(tracking->tracker, recorder->command.pid);
		TRY(collector_follow(&recorder->collector, recorder->command.pidfd, err));
	}
	recorder->info = (struct stream_info){
		.format_version = 1,
		.abi = ABI_NATIVE,
		.scope = options->replay ? "a replay" : scope->description,
		.filter = options->filter.description,
		.sample_hz = recorder->programs.sample_hz,
		.has_switches = record_has_switches(options),
		.content_bytes = options->content_bytes,
		.has_wakers = record_has_switches(options),
		.is_summary = options->summary,
		.is_sampled = options->sampled,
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
	queue_init(&recorder->collected, COLLECTED_BYTES);
	queue_init(&recorder->tracked, TRACKED_BYTES);
	if (options->command) {
		int rc = command_init(&recorder->command, options->command, options->user,
				      options->hides_terminal, err);

		*is_commands_fault = rc == -ENOENT || rc == -ENOEXEC;
		TRY(rc);
	}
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

static int collect(void *context, struct cb_error *err)
{
	struct recorder *recorder = context;
	const struct replay *replay = recorder->options->replay;
	int rc = replay ? replay->feed(replay->context, &recorder->collected, err)
			: collector_run(&recorder->collector, err);

	queue_close(&recorder->collected);
	return rc;
}

static int track(void *tracking, struct cb_error *err)
{
	return tracking_run(tracking, err);
}

int recorder_start(struct recorder *recorder, struct cb_error *err)
{
	recorder->collecting_stage = (struct stage){ "cb-collector", collect, recorder };
	recorder->tracking_stage = (struct stage){ "cb-tracker", track, &recorder->tracking };
	recorder->collector.stream_ns = monotonic_ns();
	programs_set_phase(&recorder->programs, PHASE_RECORDING);
	TRY(stage_start(&recorder->collecting_stage, err));
	TRY(stage_start(&recorder->tracking_stage, err));
	return recorder->options->command ? command_release(&recorder->command, err) : 0;
}

static void print_work(const struct recorder *recorder, uint64_t decoding_ns)
{
	const __u64 *work = recorder->programs.shared->work;

	fprintf(stderr,
		"callboard: debug: memo_hits=%llu walks=%llu rule_misses=%llu stack_copies=%llu "
		"collector_ns=%" PRIu64 " tracker_ns=%" PRIu64 " decoder_ns=%" PRIu64 "\n",
		work[WORK_MEMO_HITS], work[WORK_WALKS], work[WORK_RULE_MISSES],
		work[WORK_STACK_COPIES], recorder->collecting_stage.cpu_ns,
		recorder->tracking_stage.cpu_ns, decoding_ns);
}

int recorder_run(struct recorder *recorder, const struct sink *sink, struct cb_error *err)
{
	uint64_t start_ns = thread_cpu_ns();

	if (!recorder->tracking_stage.is_running)
		return 0;

	int rc = decode_until_the_end(recorder, sink, err);

	if (is_debugging())
		print_work(recorder, thread_cpu_ns() - start_ns);
	tracker_destroy(move(recorder->tracking.tracker));
	programs_deinit(&recorder->programs);
	return rc;
}

bool recorder_is_attached(const struct recorder *recorder, uint64_t time_ns)
{
	uint64_t attached_ns = __atomic_load_n(&recorder->collector.attached_ns, __ATOMIC_ACQUIRE);

	return attached_ns && time_ns >= attached_ns;
}

void recorder_stop(struct recorder *recorder, uint64_t delay_ns)
{
	uint64_t now_ns = monotonic_ns();

	if (recorder->tracking.collector)
		collector_end_by(&recorder->collector,
				 now_ns + min_u64(delay_ns, UINT64_MAX - now_ns));
}

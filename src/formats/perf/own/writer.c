#include "formats/perf/own/writer.h"

#include <sys/utsname.h>

#include "base/clock.h"
#include "formats/perf/container/build_ids.h"
#include "formats/perf/container/record_writer.h"
#include "formats/perf/own/encode.h"

struct perf_writer {
	struct record_writer records;
	struct perf_metadata metadata;
	struct own_info info;
	struct intern strings;	 /* those of `info` */
	struct intern build_ids; /* the keys are entries of the BUILD_ID feature */
	struct map threads;	 /* struct thread_memory by tid */
	struct thread_memory unknown_thread;
	struct thread_memory *last_thread; /* that of `last_tid`, or NULL */
	uint32_t last_tid;
	uint64_t tail_bytes; /* at least what finishing will add */
};

static void describe_machine(struct perf_metadata *metadata, enum abi abi)
{
	struct utsname host = {};
	struct blob *out;

	uname(&host);
	blob_string(metadata_start_feature(metadata, FEATURE_HOSTNAME), host.nodename);
	blob_string(metadata_start_feature(metadata, FEATURE_OSRELEASE), host.release);
	/* Readers take this for the version of perf, and choose how to sort by it. */
	blob_string(metadata_start_feature(metadata, FEATURE_VERSION),
		    "6.1.callboard-" CALLBOARD_VERSION);
	blob_string(metadata_start_feature(metadata, FEATURE_ARCH), abi_machine(abi));

	out = metadata_start_feature(metadata, FEATURE_NRCPUS);
	blob_u32(out, sysconf(_SC_NPROCESSORS_CONF));
	blob_u32(out, sysconf(_SC_NPROCESSORS_ONLN));

	uint64_t now_ns = monotonic_ns();

	out = metadata_start_feature(metadata, FEATURE_CLOCK_DATA);
	blob_u32(out, 1); /* the version */
	blob_u32(out, CLOCK_MONOTONIC);
	blob_u64(out, now_ns + wall_offset_ns());
	blob_u64(out, now_ns);
}

static void describe_command(struct perf_metadata *metadata, char *const *words)
{
	struct blob *out = metadata_start_feature(metadata, FEATURE_CMDLINE);
	uint32_t count = 0;

	while (words && words[count])
		count++;
	blob_u32(out, count);
	for (uint32_t i = 0; i < count; i++)
		blob_string(out, words[i]);
}

/* Brings our feature up to date, or in a pipe the sample that stands for it. */
static int put_info(struct perf_writer *writer, struct cb_error *err)
{
	struct record_writer *records = &writer->records;
	struct blob *items = metadata_start_feature(&writer->metadata, FEATURE_CALLBOARD);

	own_info_write(items, &writer->info);
	if (items->failed)
		return error_no_memory(err);
	if (records->pipe_mode && records->buffer)
		records->used =
			encode_info(record_writer_next(records), items, writer->info.end_ns) -
			records->buffer;
	return 0;
}

int perf_writer_create(int fd, const struct perf_writer_options *options, struct perf_writer **out,
		       struct cb_error *err)
{
	scoped(perf_writer) struct perf_writer *writer = calloc(1, sizeof(*writer));

	if (!writer)
		return error_no_memory(err);
	writer->records = (struct record_writer){ .fd = fd,
						  .metadata = &writer->metadata,
						  .pipe_mode = options->pipe_mode,
						  .compress = options->compress,
						  .is_ending = options->is_ending };

	struct stream_info *info = &writer->info.stream;

	*info = *options->info;
	info->scope = intern_string(&writer->strings, info->scope);
	info->filter = intern_string(&writer->strings, info->filter);
	info->trigger = intern_string(&writer->strings, info->trigger ?: "");
	if (!info->trigger || !info->scope || !info->filter)
		return error_no_memory(err);
	TRY(schema_describe(&writer->metadata, info, options->pipe_mode, err));
	describe_machine(&writer->metadata, info->abi);
	describe_command(&writer->metadata, options->command_line);
	TRY(put_info(writer, err));
	TRY(record_writer_start(&writer->records, err));
	if (options->pipe_mode) {
		TRY(put_info(writer, err));
		TRY(record_writer_flush(&writer->records, false, err));
		TRY(record_writer_send(&writer->records, err));
	}
	/* The features at the end repeat less than the head holds, and add the build ids. */
	writer->tail_bytes = writer->records.file_bytes;
	*out = move(writer);
	return 0;
}

void perf_writer_destroy(struct perf_writer *writer)
{
	if (!writer)
		return;
	record_writer_deinit(&writer->records);
	metadata_deinit(&writer->metadata);
	intern_deinit(&writer->strings);
	intern_deinit(&writer->build_ids);
	map_deinit(&writer->threads, free);
	free(writer);
}

static bool name_thread(struct perf_writer *writer, uint32_t tid, const char *name, bool is_new)
{
	struct thread_memory *thread = map_get(&writer->threads, tid);
	struct thread_memory named = { .call_ip = thread && !is_new ? thread->call_ip : 0 };

	memcpy(named.comm, name, strnlen(name, sizeof(named.comm) - 1));
	if (!thread) {
		thread = malloc(sizeof(*thread));
		if (!thread || !map_put(&writer->threads, tid, thread)) {
			free(thread);
			return false;
		}
	}
	*thread = named;
	return true;
}

static bool note_build_id(struct perf_writer *writer, const struct event *event)
{
	struct intern *entries = &writer->build_ids;
	size_t count = entries->values.count;

	if (!build_ids_note(entries, event))
		return false;
	if (entries->values.count > count)
		writer->tail_bytes += intern_key_size(entries->values.items[count]);
	return true;
}

/* Keeps what later records and the features need. False when out of memory. */
static bool remember(struct perf_writer *writer, const struct event *event)
{
	const struct thread_memory *parent;

	switch (event->kind) {
	case EVENT_FORK:
		parent = map_get(&writer->threads, event->fork.parent_tid);
		return name_thread(writer, event->tid, parent ? parent->comm : "", true);
	case EVENT_COMM:
		return name_thread(writer, event->tid, event->comm.name, event->comm.is_exec);
	case EVENT_THREAD_END:
		free(map_remove(&writer->threads, event->tid));
		return true;
	case EVENT_MMAP:
		return note_build_id(writer, event);
	default:
		return true;
	}
}

static int end_round(struct perf_writer *writer, struct cb_error *err)
{
	return writer->records.used ? record_writer_flush(&writer->records, true, err) : 0;
}

static inline struct thread_memory *find_thread(struct perf_writer *writer, uint32_t tid)
{
	if (!writer->last_thread || writer->last_tid != tid) {
		writer->last_tid = tid;
		writer->last_thread = map_get(&writer->threads, tid);
	}
	if (writer->last_thread)
		return writer->last_thread;
	writer->unknown_thread.call_ip = 0;
	return &writer->unknown_thread;
}

/* Records with one stack are much alike, and so are the exits of the calls that had one. */
static inline uint64_t likeness(const struct event *event, struct thread_memory *thread)
{
	const struct chain *chain = &event->chain;

	if (event->kind == EVENT_EXIT)
		return thread->call_likeness;

	uint64_t key = (chain->user_id ?: chain->user_count) + (chain->kernel_count << 10);

	if (event->kind == EVENT_ENTER)
		thread->call_likeness = key += (uint64_t)event->enter.syscall.number << 20;
	return key;
}

int perf_writer_write(void *context, const struct event *event, struct cb_error *err)
{
	struct perf_writer *writer = context;
	struct record_writer *records = &writer->records;

	if (!writer->info.start_ns)
		writer->info.start_ns = event->time_ns;
	writer->info.end_ns = event->time_ns;
	if (!is_thread_event(event)) {
		if (event->kind == EVENT_TICK)
			return end_round(writer, err) ?: record_writer_send(records, err);
		writer->last_thread = NULL;
		if (!remember(writer, event))
			return error_no_memory(err);
	}

	struct thread_memory *thread = find_thread(writer, event->tid);

	if (records->compressor)
		compressor_hint(records->compressor, records->used, event->kind,
				likeness(event, thread));
	records->used =
		encode_event(record_writer_next(records), event, writer->info.stream.abi, thread) -
		records->buffer;
	return record_writer_is_full(records) ? end_round(writer, err) : 0;
}

struct sink perf_writer_sink(struct perf_writer *writer)
{
	return (struct sink){ perf_writer_write, writer };
}

int perf_writer_finish(struct perf_writer *writer, struct cb_error *err)
{
	/* A failure sticks, and record_writer_finish() reports it. */
	end_round(writer, err);
	writer->info.has_ended = record_writer_drain(&writer->records, err) == 0;
	TRY(put_info(writer, err));

	struct blob *out = metadata_start_feature(&writer->metadata, FEATURE_SAMPLE_TIME);

	blob_u64(out, writer->info.start_ns);
	blob_u64(out, writer->info.end_ns);
	build_ids_write(&writer->build_ids, &writer->metadata);
	writer->tail_bytes = 0;
	return record_writer_finish(&writer->records, err);
}

uint64_t perf_writer_bytes(const struct perf_writer *writer)
{
	return writer->records.file_bytes + writer->records.used + writer->tail_bytes;
}

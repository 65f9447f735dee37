#include "formats/perf/reader.h"

#include <inttypes.h>

#include "formats/perf/container/task_records.h"
#include "formats/perf/foreign/foreign.h"
#include "formats/perf/own/decode.h"

struct perf_reader {
	struct record_reader records;
	struct perf_record record; /* the next one, if `has_record` */
	bool has_record;
	struct foreign *foreign; /* for another tool's file, in place of the rest */
	struct own_info info;
	struct blob info_items; /* what `info` points into */
	uint8_t *own_events;	/* an enum own_event for each attribute that we began with */
	size_t own_event_count;
	uint64_t now_ns;
	struct decode_space space;
};

static int advance(struct perf_reader *reader, struct cb_error *err)
{
	int rc = record_reader_next(&reader->records, &reader->record, err);

	reader->has_record = rc > 0;
	return rc;
}

/* Events go by name, so that a later version may add some anywhere. */
static int identify_events(struct perf_reader *reader, struct cb_error *err)
{
	const struct perf_metadata *metadata = &reader->records.metadata;

	reader->own_event_count = metadata->attrs.count;
	reader->own_events = malloc(metadata->attrs.count + 1);
	if (!reader->own_events)
		return error_no_memory(err);
	for (size_t i = 0; i < metadata->attrs.count; i++) {
		const char *name = metadata->attrs.items[i]->name;
		enum own_event own = name ? 0 : OWN_EVENTS;

		while (own < OWN_EVENTS && strcmp(name, own_event_name(own)) != 0)
			own++;
		reader->own_events[i] = own;
	}
	return 0;
}

static enum own_event own_event_of(const struct perf_reader *reader,
				   const struct perf_sample *sample)
{
	uint32_t index = sample->attr->index;

	return index < reader->own_event_count ? reader->own_events[index] : OWN_EVENTS;
}

/* Our feature, or the first sample of our pipe mode. False in another tool's file. */
static bool find_own_info(struct perf_reader *reader, struct cursor *items)
{
	const struct perf_metadata *metadata = &reader->records.metadata;
	struct perf_sample sample;
	struct cb_error ignored;

	*items = metadata_feature(metadata, FEATURE_CALLBOARD);
	if (metadata->swap || metadata_has(metadata, FEATURE_CALLBOARD))
		return !metadata->swap;
	if (!reader->has_record || reader->record.type != PERF_RECORD_SAMPLE ||
	    sample_parse(metadata, &reader->record, &sample, &ignored) < 0 ||
	    own_event_of(reader, &sample) != OWN_INFO)
		return false;
	*items = decode_own_info(&reader->record, &sample);
	return true;
}

static int read_own_info(struct perf_reader *reader, struct cursor items, struct cb_error *err)
{
	blob_put(&reader->info_items, items.bytes, items.size);
	if (reader->info_items.failed)
		return error_no_memory(err);
	items.bytes = reader->info_items.bytes.items;
	return own_info_read(items, &reader->info, err);
}

static int64_t read_wall_offset_ns(const struct perf_metadata *metadata)
{
	struct cursor in = metadata_feature(metadata, FEATURE_CLOCK_DATA);

	cursor_take(&in, 8); /* the version and the clock's id */

	uint64_t wall_ns = cursor_u64(&in);
	uint64_t stream_ns = cursor_u64(&in);

	return in.missing_bytes ? 0 : wall_ns - stream_ns;
}

int perf_reader_create(struct input *input, struct perf_reader **out, struct cb_error *err)
{
	scoped(perf_reader) struct perf_reader *reader = calloc(1, sizeof(*reader));
	struct cursor items;

	if (!reader)
		return error_no_memory(err);
	TRY(record_reader_init(&reader->records, input, err));
	/* In pipe mode, the records before the kernel's first describe the stream. */
	do
		TRY(advance(reader, err));
	while (reader->has_record && reader->record.type >= RECORD_FIRST_OF_TOOLS);
	TRY(identify_events(reader, err));
	if (find_own_info(reader, &items))
		TRY(read_own_info(reader, items, err));
	else
		TRY(foreign_create(&reader->records, &reader->info.stream, &reader->foreign, err));
	reader->info.stream.wall_offset_ns = read_wall_offset_ns(&reader->records.metadata);
	*out = move(reader);
	return 0;
}

void perf_reader_destroy(struct perf_reader *reader)
{
	if (!reader)
		return;
	foreign_destroy(reader->foreign);
	record_reader_deinit(&reader->records);
	blob_deinit(&reader->info_items);
	free(reader->own_events);
	free(reader);
}

const struct stream_info *perf_reader_info(const struct perf_reader *reader)
{
	return &reader->info.stream;
}

/* A pipe tells its end time last. */
static int note_end(struct perf_reader *reader, const struct perf_sample *sample,
		    struct cb_error *err)
{
	struct own_info last;

	TRY(own_info_read(decode_own_info(&reader->record, sample), &last, err));
	reader->info.has_ended = last.has_ended;
	reader->info.end_ns = last.end_ns;
	return 0;
}

/* Has the results of the functions in decode.h. */
static int decode_own(struct perf_reader *reader, struct event *out, struct cb_error *err)
{
	const struct perf_metadata *metadata = &reader->records.metadata;
	const struct perf_record *record = &reader->record;
	struct perf_sample sample;
	struct cursor body;

	if (record->type != PERF_RECORD_SAMPLE) {
		TRY(sample_parse_trailer(metadata, record, &sample, &body, err));
		out->cpu = sample.cpu;
		out->time_ns = sample.time_ns;
		return task_record_event(record->type, record->misc, &body, out)
			       ? 1
			       : cursor_check(&body, "record", err);
	}
	TRY(sample_parse(metadata, record, &sample, err));

	enum own_event own = own_event_of(reader, &sample);

	if (own == OWN_INFO)
		return note_end(reader, &sample, err);
	return decode_own_sample(own, reader->info.stream.abi, record, &sample, &reader->space, out,
				 err);
}

static int tick(struct perf_reader *reader, uint64_t time_ns, const struct sink *sink,
		struct cb_error *err)
{
	const struct event event = { .kind = EVENT_TICK, .time_ns = time_ns };

	if (!time_ns || time_ns < reader->now_ns)
		return 0;
	reader->now_ns = time_ns;
	return sink_write(sink, &event, err);
}

static int run_own(struct perf_reader *reader, const struct sink *sink, struct cb_error *err)
{
	struct record_reader *records = &reader->records;
	struct event event;

	TRY(tick(reader, reader->info.start_ns, sink, err));
	while (reader->has_record) {
		int rc = decode_own(reader, &event, err);

		if (rc < 0)
			record_reader_warn(records, "%s; it was left out", err->message);
		if (rc > 0) {
			/* Time goes back only in a damaged file, and no consumer expects it to. */
			if (event.time_ns < reader->now_ns)
				event.time_ns = reader->now_ns;
			reader->now_ns = event.time_ns;
			TRY(sink_write(sink, &event, err));
		}
		TRY(advance(reader, err));
	}
	if (records->pipe_mode && !reader->info.has_ended)
		record_reader_warn(records,
				   "read only up to offset 0x%" PRIx64
				   ": the stream ends before its recorder did",
				   records->input->offset);
	return *records->warning.message ? 0 : tick(reader, reader->info.end_ns, sink, err);
}

static int run_foreign(struct perf_reader *reader, const struct sink *sink, struct cb_error *err)
{
	while (reader->has_record) {
		TRY(foreign_add(reader->foreign, &reader->record, sink, err));
		TRY(advance(reader, err));
	}
	return foreign_finish(reader->foreign, sink, err);
}

int perf_reader_run(struct perf_reader *reader, const struct sink *sink, struct cb_error *err)
{
	return reader->foreign ? run_foreign(reader, sink, err) : run_own(reader, sink, err);
}

const char *perf_reader_warning(const struct perf_reader *reader)
{
	return *reader->records.warning.message ? reader->records.warning.message : NULL;
}

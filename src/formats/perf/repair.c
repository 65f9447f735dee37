#include "formats/perf/repair.h"

#include "base/numbers.h"
#include "formats/perf/container/build_ids.h"
#include "formats/perf/container/event_types.h"
#include "formats/perf/container/record_writer.h"
#include "formats/perf/container/sample.h"
#include "formats/perf/container/task_records.h"
#include "formats/perf/foreign/recover.h"

/* The last of the kernel's types that perf 6.1 knows. */
#define LAST_KERNEL_RECORD 21

struct repair {
	struct record_reader *records;
	struct record_writer writer;
	struct event_types types;
	struct intern build_ids;
	struct repair_result result;
	uint64_t first_ns;
	uint64_t last_ns;
};

int perf_repair_check(const struct record_reader *records, struct cb_error *err)
{
	if (records->metadata.swap)
		return error_set(
			err, -ENOTSUP,
			"a big-endian file cannot be repaired; the other commands read it");
	return 0;
}

/* What these say goes into the new file's header, or comes out of them as other records. */
static bool is_absorbed(uint32_t type)
{
	return type == RECORD_ATTR || type == RECORD_FEATURE || type == RECORD_TRACING_DATA ||
	       type == RECORD_COMPRESSED || type == RECORD_COMPRESSED2 ||
	       type == RECORD_SIMPLEPERF_TRACING_DATA;
}

/* 1 to keep a record of the kernel's, 0 to drop it. */
static int inspect(struct repair *repair, const struct perf_record *record, struct cb_error *err)
{
	const struct perf_metadata *metadata = &repair->records->metadata;
	struct perf_sample sample;
	struct cursor body;
	struct event event = {};

	if (record->type == PERF_RECORD_SAMPLE) {
		if (sample_parse(metadata, record, &sample, err) < 0)
			return 0;
		if (sample.time_ns)
			repair->first_ns = min_u64(repair->first_ns, sample.time_ns);
		repair->last_ns = max_u64(repair->last_ns, sample.time_ns);
		return 1;
	}

	if (sample_parse_trailer(metadata, record, &sample, &body, err) < 0)
		return 0;
	if (task_record_event(record->type, record->misc, &body, &event) &&
	    event.kind == EVENT_MMAP && !build_ids_note(&repair->build_ids, &event))
		return error_no_memory(err);
	return !body.missing_bytes;
}

static int copy(struct repair *repair, const struct perf_record *record, struct cb_error *err)
{
	int keeps;

	if (is_absorbed(record->type))
		return 0;
	if (record->type < RECORD_FIRST_OF_TOOLS)
		keeps = record->type && record->type <= LAST_KERNEL_RECORD
				? inspect(repair, record, err)
				: 0;
	else
		keeps = record->type <= RECORD_FINISHED_INIT &&
			(record->has_payload || !record->payload_bytes);
	TRY(keeps);
	if (!keeps) {
		repair->result.dropped_records++;
		return 0;
	}
	repair->result.kept_records++;
	return record_writer_copy(&repair->writer, record->bytes,
				  record->size + record->payload_bytes, err);
}

static int complete_features(struct repair *repair, struct cb_error *err)
{
	struct perf_metadata *metadata = &repair->records->metadata;
	const char *note;

	TRY(recover_formats(metadata, &note, err));
	if (note)
		record_reader_add_note(repair->records, note);
	TRY(event_types_update(&repair->types, metadata, err));
	metadata_write_names(metadata);
	if (!metadata_has(metadata, FEATURE_BUILD_ID))
		build_ids_write(&repair->build_ids, metadata);
	if (!metadata_has(metadata, FEATURE_SAMPLE_TIME) && repair->last_ns) {
		struct blob *out = metadata_start_feature(metadata, FEATURE_SAMPLE_TIME);

		blob_u64(out, repair->first_ns);
		blob_u64(out, repair->last_ns);
	}
	metadata->features[FEATURE_AUXTRACE].is_present = false; /* it lists the old offsets */
	return 0;
}

static int run(struct repair *repair, struct cb_error *err)
{
	struct perf_metadata *metadata = &repair->records->metadata;
	struct perf_record record;
	int rc;

	do
		TRY(rc = record_reader_next(repair->records, &record, err));
	while (rc && repair->records->pipe_mode && record.type >= RECORD_FIRST_OF_TOOLS &&
	       record.type != RECORD_AUXTRACE_INFO);
	if (!metadata->attrs.count)
		return error_set(err, -EBADMSG, "it describes no events");

	size_t attr_count = metadata->attrs.count;

	metadata->features[FEATURE_COMPRESSED].is_present = false;
	TRY(record_writer_start(&repair->writer, err));
	for (; rc > 0; rc = record_reader_next(repair->records, &record, err))
		TRY(copy(repair, &record, err));
	TRY(rc);
	if (metadata->attrs.count != attr_count)
		return error_set(err, -ENOTSUP, "it describes more events after its first records");
	metadata->features[FEATURE_COMPRESSED].is_present = false;
	TRY(complete_features(repair, err));
	return record_writer_finish(&repair->writer, err);
}

int perf_repair(struct record_reader *records, int fd, struct repair_result *out,
		struct cb_error *err)
{
	struct repair repair = { .records = records,
				 .writer = { .fd = fd, .metadata = &records->metadata },
				 .first_ns = UINT64_MAX };
	int rc = run(&repair, err);

	*out = repair.result;
	out->bytes = repair.writer.file_bytes;
	record_writer_deinit(&repair.writer);
	event_types_deinit(&repair.types);
	intern_deinit(&repair.build_ids);
	return rc;
}

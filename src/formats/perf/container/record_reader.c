#include "formats/perf/container/record_reader.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/numbers.h"

#define HEADER_BYTES sizeof(struct perf_event_header)
#define MAX_KEPT_BYTES (64 * MIB) /* of a payload, or of one of simpleperf's long records */
#define UNPACKED_BYTES (256 * KIB)
/* Copies of idle stacks, which compress best, shrink a few hundred times. */
#define MAX_EXPANSION 4096
#define FREE_EXPANSION_BYTES (16 * MIB)
#define EVENT_UPDATE_NAME 2

int record_reader_init(struct record_reader *reader, struct input *input, struct cb_error *err)
{
	*reader = (struct record_reader){ .input = input };
	return file_head_read(reader, err);
}

void record_reader_deinit(struct record_reader *reader)
{
	metadata_deinit(&reader->metadata);
	blob_deinit(&reader->split);
	ZSTD_freeDCtx(reader->decompressor.zstd);
	free(reader->decompressor.buffer);
}

int record_reader_warn(struct record_reader *reader, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	if (!*reader->warning.message)
		vsnprintf(reader->warning.message, sizeof(reader->warning.message), format, args);
	va_end(args);
	return 0;
}

void record_reader_add_note(struct record_reader *reader, const char *note)
{
	char *message = reader->warning.message;
	size_t length = strlen(message);

	snprintf(message + length, sizeof(reader->warning.message) - length, "%s%s",
		 length ? "; " : "", note);
}

/* An early end outweighs any lesser warning. */
static int stop(struct record_reader *reader, uint64_t offset, const char *why)
{
	reader->is_done = true;
	*reader->warning.message = '\0';
	return record_reader_warn(reader, "read only up to offset 0x%" PRIx64 ": %s", offset, why);
}

static int stop_at_end(struct record_reader *reader, uint64_t offset)
{
	return stop(reader, offset,
		    reader->missing_end ? reader->missing_end : "the data ends inside a record");
}

static inline void parse_header(const uint8_t *bytes, bool swap, struct perf_record *out)
{
	struct cursor in = cursor_over(bytes, HEADER_BYTES, 0, swap);

	out->type = cursor_u32(&in);
	out->misc = cursor_u16(&in);
	out->size = cursor_u16(&in);
	out->payload_bytes = 0;
	out->has_payload = false;
	if (out->type >= RECORD_SIMPLEPERF_FIRST && out->type <= RECORD_SIMPLEPERF_LAST)
		out->size |= (uint32_t)out->misc << 16;
}

static inline void place(struct perf_record *record, const uint8_t *bytes, uint64_t offset,
			 bool swap)
{
	record->bytes = bytes;
	record->offset = offset;
	record->body = cursor_over(bytes + HEADER_BYTES, record->size - HEADER_BYTES, offset, swap);
}

static int unpack_more(struct record_reader *reader)
{
	struct decompressor *decompressor = &reader->decompressor;
	size_t kept = decompressor->end - decompressor->start;
	ZSTD_outBuffer out = { decompressor->buffer, UNPACKED_BYTES, kept };

	memmove(decompressor->buffer, decompressor->buffer + decompressor->start, kept);
	if (ZSTD_isError(ZSTD_decompressStream(decompressor->zstd, &out, &decompressor->packed)))
		return stop(reader, decompressor->offset, "a compressed record is damaged");
	decompressor->start = 0;
	decompressor->end = out.pos;
	decompressor->has_more =
		decompressor->packed.pos < decompressor->packed.size || out.pos == out.size;
	decompressor->unpacked_bytes += out.pos - kept;
	if (decompressor->unpacked_bytes >
	    FREE_EXPANSION_BYTES + MAX_EXPANSION * decompressor->packed_bytes)
		return stop(reader, decompressor->offset,
			    "compressed records expand to over 4,096 times their size");
	return 1;
}

/* 1 for a record, 0 if more input is needed. A record may span compressed ones. */
static int next_unpacked(struct record_reader *reader, struct perf_record *out)
{
	struct decompressor *decompressor = &reader->decompressor;

	do {
		const uint8_t *bytes = decompressor->buffer + decompressor->start;
		size_t available = decompressor->end - decompressor->start;

		if (available < HEADER_BYTES)
			continue;
		parse_header(bytes, reader->metadata.swap, out);
		if (out->size < HEADER_BYTES || out->size > UINT16_MAX)
			return stop(reader, decompressor->offset,
				    "a compressed record holds one of an impossible size");
		if (available < out->size)
			continue;
		place(out, bytes, decompressor->offset, reader->metadata.swap);
		out->was_compressed = true;
		decompressor->start += out->size;
		return 1;
	} while (decompressor->has_more && unpack_more(reader));
	return 0;
}

static int start_unpacking(struct record_reader *reader, const struct perf_record *record,
			   struct cb_error *err)
{
	struct decompressor *decompressor = &reader->decompressor;
	struct cursor in = record->body;
	uint64_t size = record->type == RECORD_COMPRESSED2 ? cursor_u64(&in) : cursor_left(&in);
	struct cursor packed = cursor_split(&in, size);

	if (in.missing_bytes)
		return stop(reader, record->offset, "a compressed record is damaged");
	if (!decompressor->zstd) {
		decompressor->buffer = malloc(UNPACKED_BYTES);
		decompressor->zstd = decompressor->buffer ? ZSTD_createDCtx() : NULL;
		if (!decompressor->zstd)
			return error_no_memory(err);
	}
	decompressor->packed = (ZSTD_inBuffer){ packed.bytes, packed.size };
	decompressor->has_more = true;
	decompressor->offset = record->offset;
	decompressor->packed_bytes += packed.size;
	return 1;
}

static int keep_feature(struct record_reader *reader, uint64_t feature, struct cursor in,
			struct cb_error *err)
{
	/* What has been read from a feature points into it, so none is replaced. */
	if (feature >= FEATURE_COUNT || metadata_has(&reader->metadata, feature))
		return 0;
	TRY(metadata_keep_feature(&reader->metadata, feature, in, err));
	return feature == FEATURE_EVENT_DESC ? metadata_read_names(&reader->metadata, err) : 0;
}

static int keep_attr(struct record_reader *reader, const struct perf_record *record,
		     struct cb_error *err)
{
	struct cursor in = record->body;
	struct cursor start = in;
	struct perf_attr *attr;

	cursor_u32(&start);

	uint32_t size = cursor_u32(&start);
	struct cursor fields = cursor_split(&in, size ? size : PERF_ATTR_SIZE_VER0);

	if (fields.size < PERF_ATTR_SIZE_VER0)
		return record_reader_warn(
			reader, "the attribute at offset 0x%" PRIx64 " is damaged", record->offset);
	TRY(metadata_add_attr(&reader->metadata, &attr, err));
	attr->offset = record->offset;
	metadata_parse_attr(fields, &attr->fields);
	while (cursor_left(&in) >= sizeof(uint64_t))
		TRY(metadata_add_id(&reader->metadata, attr, cursor_u64(&in), err));
	return 0;
}

static int keep_event_update(struct record_reader *reader, struct cursor in, struct cb_error *err)
{
	uint64_t kind = cursor_u64(&in);
	struct perf_attr *attr = map_get(&reader->metadata.attrs_by_id, cursor_u64(&in));
	size_t length = cursor_left(&in);

	if (!attr || kind != EVENT_UPDATE_NAME)
		return 0;
	return metadata_name_attr(attr, cursor_take(&in, length), length, err);
}

/* simpleperf has its tracing data inside a record, which it splits if it is long. */
static int keep_inner_tracing_data(struct record_reader *reader, struct cursor in,
				   struct cb_error *err)
{
	return keep_feature(reader, FEATURE_TRACING_DATA, cursor_split(&in, cursor_u32(&in)), err);
}

static int keep_split(struct record_reader *reader, const struct perf_record *record,
		      struct cb_error *err)
{
	struct blob *split = &reader->split;

	if (record->type == RECORD_SIMPLEPERF_SPLIT) {
		if (split->bytes.count < MAX_KEPT_BYTES)
			blob_put(split, record->body.bytes, record->body.size);
		return split->failed ? error_no_memory(err) : 0;
	}

	struct cursor in = cursor_over(split->bytes.items, split->bytes.count, record->offset,
				       reader->metadata.swap);
	uint32_t type = cursor_u32(&in);

	cursor_u32(&in);
	split->bytes.count = 0;
	return type == RECORD_SIMPLEPERF_TRACING_DATA ? keep_inner_tracing_data(reader, in, err)
						      : 0;
}

/* Adds to the metadata what a tool's record says of it. */
static int absorb(struct record_reader *reader, const struct perf_record *record,
		  struct cb_error *err)
{
	struct cursor in = record->body;
	uint64_t feature;

	switch (record->type) {
	case RECORD_ATTR:
		return keep_attr(reader, record, err);
	case RECORD_FEATURE:
		feature = cursor_u64(&in);
		/* perf ends its features with an empty one, of the first number that it lacks. */
		if (!cursor_left(&in) && feature != FEATURE_BRANCH_STACK &&
		    feature != FEATURE_AUXTRACE)
			return 0;
		return keep_feature(reader, feature, cursor_split(&in, cursor_left(&in)), err);
	case RECORD_EVENT_UPDATE:
		return keep_event_update(reader, in, err);
	case RECORD_TRACING_DATA:
		if (!record->has_payload)
			return keep_inner_tracing_data(reader, in, err);
		return keep_feature(reader, FEATURE_TRACING_DATA,
				    cursor_over(record->bytes + record->size, record->payload_bytes,
						record->offset + record->size, in.swap),
				    err);
	case RECORD_SIMPLEPERF_TRACING_DATA:
		return keep_inner_tracing_data(reader, in, err);
	case RECORD_SIMPLEPERF_SPLIT:
	case RECORD_SIMPLEPERF_SPLIT_END:
		return keep_split(reader, record, err);
	default:
		return 0;
	}
}

static uint64_t payload_bytes_of(const struct perf_record *record)
{
	struct cursor in = record->body;

	if (record->type == RECORD_AUXTRACE)
		return cursor_u64(&in);
	return record->type == RECORD_TRACING_DATA && record->size <= 16 ? cursor_u32(&in) : 0;
}

/* Passes a record that is available, and its payload. The results are those of input_need(). */
static int take_with_payload(struct record_reader *reader, struct perf_record *record,
			     struct cb_error *err)
{
	struct input *input = reader->input;

	record->payload_bytes = payload_bytes_of(record);
	if (record->payload_bytes > reader->data_end - record->offset - record->size)
		return 0;
	if (record->payload_bytes > MAX_KEPT_BYTES) {
		input_advance(input, record->size);
		record->size = min_u64(record->size, sizeof(reader->auxtrace));
		memcpy(reader->auxtrace, record->bytes, record->size);
		place(record, reader->auxtrace, record->offset, reader->metadata.swap);
		return input_skip(input, record->payload_bytes, err);
	}

	int rc = input_need(input, record->size + record->payload_bytes, err);

	if (rc > 0) {
		record->has_payload = record->payload_bytes;
		place(record, input_bytes(input), record->offset, reader->metadata.swap);
		input_advance(input, record->size + record->payload_bytes);
	}
	return rc;
}

static int finish(struct record_reader *reader)
{
	const struct input *input = reader->input;
	const struct decompressor *decompressor = &reader->decompressor;
	bool has_rest = input->is_seekable ? input->offset < min_u64(input->size, reader->data_end)
					   : input_available(input);

	if (has_rest || reader->missing_end || decompressor->start < decompressor->end)
		return stop_at_end(reader, input->offset);
	reader->is_done = true;
	return 0;
}

static int next_in_file(struct record_reader *reader, struct perf_record *out, struct cb_error *err)
{
	struct input *input = reader->input;
	uint64_t offset = input->offset;
	int rc =
		reader->data_end - offset < HEADER_BYTES ? 0 : input_need(input, HEADER_BYTES, err);

	if (rc <= 0)
		return rc < 0 ? rc : finish(reader);
	parse_header(input_bytes(input), reader->metadata.swap, out);
	if (out->size < HEADER_BYTES || out->size > MAX_KEPT_BYTES)
		return stop(reader, offset, "a record has an impossible size");
	rc = reader->data_end - offset < out->size ? 0 : input_need(input, out->size, err);
	if (rc > 0) {
		place(out, input_bytes(input), offset, reader->metadata.swap);
		out->was_compressed = false;
		if (out->type < RECORD_FIRST_OF_TOOLS)
			input_advance(input, out->size);
		else
			rc = take_with_payload(reader, out, err);
	}
	return rc == 0 ? stop_at_end(reader, offset) : rc;
}

int record_reader_next(struct record_reader *reader, struct perf_record *out, struct cb_error *err)
{
	int rc = reader->decompressor.zstd && !reader->is_done ? next_unpacked(reader, out) : 0;

	if (rc == 0 && !reader->is_done)
		rc = next_in_file(reader, out, err);
	if (rc <= 0 || out->type < RECORD_FIRST_OF_TOOLS || out->was_compressed)
		return rc;
	if (out->type == RECORD_COMPRESSED || out->type == RECORD_COMPRESSED2)
		return start_unpacking(reader, out, err);
	rc = absorb(reader, out, err);
	return rc < 0 ? error_wrap(err, rc, "record at offset 0x%" PRIx64, out->offset) : 1;
}

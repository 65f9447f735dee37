#include "formats/perf/container/record_writer.h"

#include <unistd.h>

#include "base/numbers.h"

#define BUFFER_BYTES (ROUND_BYTES + 2UL * PERF_RECORD_MAX_BYTES + 64)
#define ROUND_END_SPACING_BYTES (32 * KIB)

_Static_assert(BUFFER_BYTES <= ASYNC_WRITER_ROOM_BYTES, "the buffer lies in that room");
_Static_assert(BUFFER_BYTES <= COMPRESSOR_ROOM_BYTES, "or in that one");

static const struct perf_event_header finished_round = { .type = RECORD_FINISHED_ROUND,
							 .size = sizeof(finished_round) };

/* Takes the result of a call that may have moved the buffer. */
static int check(struct record_writer *writer, int rc, struct cb_error *err)
{
	writer->buffer = writer->compressor ? compressor_room(writer->compressor)
					    : async_writer_room(writer->out);
	if (rc == -ETIMEDOUT && writer->pipe_mode)
		return error_set(
			err, rc,
			"its reader has taken nothing for %d s, so the recording is cut short",
			STALLED_READER_S);
	return rc < 0 ? error_system(err, rc, "write") : 0;
}

static int append(struct record_writer *writer, const void *bytes, size_t size,
		  struct cb_error *err)
{
	writer->file_bytes += size;
	return check(writer, async_writer_append(writer->out, bytes, size), err);
}

int record_writer_send(struct record_writer *writer, struct cb_error *err)
{
	return check(writer, async_writer_flush(writer->out), err);
}

int record_writer_drain(struct record_writer *writer, struct cb_error *err)
{
	return check(writer, async_writer_drain(writer->out, &writer->file_bytes), err);
}

static int append_blob(struct record_writer *writer, const struct blob *blob, struct cb_error *err)
{
	if (blob->failed)
		return error_no_memory(err);
	return append(writer, blob->bytes.items, blob->bytes.count, err);
}

static void put_record_header(struct blob *out, uint32_t type, size_t body_bytes)
{
	struct perf_event_header header = { .type = type, .size = sizeof(header) + body_bytes };

	blob_put(out, &header, sizeof(header));
}

static void put_pipe_head(const struct perf_metadata *metadata, struct blob *out)
{
	blob_u64(out, PERF_MAGIC);
	blob_u64(out, PERF_PIPE_HEADER_BYTES);
	vec_for_each(attr, &metadata->attrs) {
		size_t id_bytes = (*attr)->ids.count * sizeof(uint64_t);

		put_record_header(out, RECORD_ATTR, PERF_ATTR_BYTES + id_bytes);
		metadata_put_attr(out, *attr);
		blob_put(out, (*attr)->ids.items, id_bytes);
	}
	/* In a pipe, perf stops at a feature that it does not know. */
	for (int feature = FEATURE_HOSTNAME; feature <= FEATURE_CLOCK_DATA; feature++) {
		const struct blob *body = &metadata->features[feature].blob;
		size_t size = sizeof(uint64_t) + align_up(body->bytes.count, 8);

		if (!metadata_has(metadata, feature) || size + 8 > PERF_RECORD_MAX_BYTES)
			continue;
		put_record_header(out, RECORD_FEATURE, size);
		blob_u64(out, feature);
		blob_append(out, body);
		blob_align(out);
	}

	/* This record is 12 bytes long, for Hotspot, and its payload lies outside it. */
	const struct blob *formats = &metadata->features[FEATURE_TRACING_DATA].blob;

	put_record_header(out, RECORD_TRACING_DATA, sizeof(uint32_t));
	blob_u32(out, align_up(formats->bytes.count, 8));
	blob_append(out, formats);
	blob_zeroes(out, -formats->bytes.count % 8);
}

static void put_early_features(const struct perf_metadata *metadata, struct blob *out)
{
	blob_u64(out, PERF_EARLY_MAGIC);
	for (int feature = 0; feature < FEATURE_COUNT; feature++) {
		if (!metadata_has(metadata, feature))
			continue;
		blob_u32(out, feature);
		blob_u32(out, metadata->features[feature].blob.bytes.count);
		blob_append(out, &metadata->features[feature].blob);
		blob_align(out);
	}
}

/* The header says that there is no data until the file is finished, as perf's does. */
static void put_file_head(struct record_writer *writer, struct blob *out)
{
	const struct perf_metadata *metadata = writer->metadata;
	struct perf_file_header *header = &writer->header;
	uint64_t ids_offset = sizeof(*header);

	blob_zeroes(out, sizeof(*header));
	vec_for_each(attr, &metadata->attrs)
		blob_put(out, (*attr)->ids.items, (*attr)->ids.count * sizeof(uint64_t));
	*header = (struct perf_file_header){
		.magic = PERF_MAGIC,
		.size = sizeof(*header),
		.attr_size = PERF_ATTR_BYTES + sizeof(struct perf_section),
		.attrs.offset = out->bytes.count,
	};
	vec_for_each(attr, &metadata->attrs) {
		metadata_put_attr(out, *attr);
		blob_u64(out, ids_offset);
		blob_u64(out, (*attr)->ids.count * sizeof(uint64_t));
		ids_offset += (*attr)->ids.count * sizeof(uint64_t);
	}
	header->attrs.size = out->bytes.count - header->attrs.offset;
	if (metadata_has(metadata, FEATURE_CALLBOARD))
		put_early_features(metadata, out);
	header->data.offset = out->bytes.count;
	if (!out->failed)
		memcpy(out->bytes.items, header, sizeof(*header));
}

static int start_compressing(struct record_writer *writer, struct cb_error *err)
{
	struct blob *feature = metadata_start_feature(writer->metadata, FEATURE_COMPRESSED);
	/* The version, zstd, the level, the ratio, and the most that a record may expand to. */
	const uint32_t fields[] = { 0, 1, 1, 1, BUFFER_BYTES };

	blob_put(feature, fields, sizeof(fields));
	writer->compressor = compressor_create();
	return writer->compressor ? 0 : error_no_memory(err);
}

int record_writer_start(struct record_writer *writer, struct cb_error *err)
{
	scoped(blob) struct blob head = {};

	writer->out = async_writer_create(writer->fd, writer->pipe_mode, writer->is_ending);
	if (!writer->out)
		return error_errno(err, "start writing");
	if (writer->compress)
		TRY(start_compressing(writer, err));
	if (writer->pipe_mode)
		put_pipe_head(writer->metadata, &head);
	else
		put_file_head(writer, &head);
	TRY(append_blob(writer, &head, err));
	return record_writer_drain(writer, err);
}

void record_writer_deinit(struct record_writer *writer)
{
	async_writer_destroy(writer->out);
	compressor_destroy(writer->compressor);
}

/* All compressed records continue one zstd frame: perf mishandles a frame that ends. */
static int append_compressed(struct record_writer *writer, size_t size, struct cb_error *err)
{
	struct perf_event_header header = { .type = RECORD_COMPRESSED };
	const uint8_t *packed = compressor_run(writer->compressor, size, &size);

	for (size_t piece; size; size -= piece, packed += piece) {
		piece = min_u64(size, PERF_RECORD_MAX_BYTES - sizeof(header));
		header.size = sizeof(header) + piece;
		TRY(append(writer, &header, sizeof(header), err));
		TRY(append(writer, packed, piece, err));
	}
	return 0;
}

static void note_round_end(struct record_writer *writer)
{
	uint64_t count = writer->round_end_count;
	uint64_t last = count ? writer->round_ends[(count - 1) % KEPT_ROUND_ENDS] : 0;

	if (writer->file_bytes - last >= ROUND_END_SPACING_BYTES)
		writer->round_ends[writer->round_end_count++ % KEPT_ROUND_ENDS] =
			writer->file_bytes;
}

int record_writer_flush(struct record_writer *writer, bool ends_round, struct cb_error *err)
{
	size_t size = writer->used;

	writer->used = 0;
	if (writer->compressor) {
		TRY(append_compressed(writer, size, err));
	} else {
		writer->file_bytes += size;
		TRY(check(writer, async_writer_commit(writer->out, size), err));
	}
	if (ends_round)
		TRY(append(writer, &finished_round, sizeof(finished_round), err));
	note_round_end(writer);
	return 0;
}

int record_writer_copy(struct record_writer *writer, const void *bytes, size_t size,
		       struct cb_error *err)
{
	if (size > PERF_RECORD_MAX_BYTES) {
		TRY(record_writer_flush(writer, false, err));
		return append(writer, bytes, size, err);
	}
	memcpy(record_writer_next(writer), bytes, size);
	writer->used += size;
	return record_writer_is_full(writer) ? record_writer_flush(writer, false, err) : 0;
}

/* Returns a negative errno. */
static int write_at(const struct record_writer *writer, const void *bytes, size_t size,
		    uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		ssize_t count = pwrite(writer->fd, (const uint8_t *)bytes + done, size - done,
				       (off_t)(offset + done));

		if (count < 0 && errno != EINTR)
			return -errno;
		done += count > 0 ? count : 0;
	}
	return 0;
}

/* Ends the data with an empty round, so that it is never empty. Returns a negative errno. */
static int end_data_at(struct record_writer *writer, uint64_t offset)
{
	scoped(blob) struct blob tail = {};
	const struct perf_feature_body *features = writer->metadata->features;
	struct perf_file_header *header = &writer->header;
	uint64_t body_offset = offset + sizeof(finished_round);

	header->data.size = body_offset - header->data.offset;
	blob_put(&tail, &finished_round, sizeof(finished_round));
	for (int i = 0; i < FEATURE_COUNT; i++)
		body_offset += features[i].is_present ? sizeof(struct perf_section) : 0;
	for (int i = 0; i < FEATURE_COUNT; i++) {
		if (!features[i].is_present)
			continue;
		header->features[i / 64] |= 1ULL << (i % 64);
		blob_u64(&tail, body_offset);
		blob_u64(&tail, features[i].blob.bytes.count);
		body_offset += features[i].blob.bytes.count;
	}
	for (int i = 0; i < FEATURE_COUNT; i++)
		if (features[i].is_present)
			blob_append(&tail, &features[i].blob);
	if (tail.failed)
		return -ENOMEM;
	TRY(write_at(writer, tail.bytes.items, tail.bytes.count, offset));
	if (ftruncate(writer->fd, (off_t)body_offset) < 0)
		return -errno;
	writer->file_bytes = body_offset;
	return write_at(writer, header, sizeof(*header), 0);
}

/*
 * On a full disk, the features replace the last records. They overwrite blocks that the file has
 * already, since another program might take any that we freed first.
 */
static void end_data_earlier(struct record_writer *writer)
{
	uint64_t count = writer->round_end_count;
	uint64_t written_bytes = writer->file_bytes;

	for (uint64_t back = 1; back <= min_u64(count, KEPT_ROUND_ENDS); back++) {
		uint64_t offset = writer->round_ends[(count - back) % KEPT_ROUND_ENDS];

		if (offset <= written_bytes && end_data_at(writer, offset) == 0)
			return;
	}
}

int record_writer_finish(struct record_writer *writer, struct cb_error *err)
{
	record_writer_flush(writer, false, err);

	int rc = record_writer_drain(writer, err);

	if (writer->pipe_mode)
		return rc;
	if (rc == 0)
		rc = check(writer, end_data_at(writer, writer->file_bytes), err);
	if (rc < 0)
		end_data_earlier(writer);
	return rc;
}

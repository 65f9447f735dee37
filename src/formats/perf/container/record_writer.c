#include "formats/perf/container/record_writer.h"

#include <unistd.h>

#include "base/numbers.h"

#define BUFFER_BYTES (ROUND_BYTES + 2UL * PERF_RECORD_MAX_BYTES + 64)
#define ROUND_END_SPACING_BYTES (32 * KIB)
#define ZSTD_LEVEL 1

static const struct perf_event_header finished_round = { .type = RECORD_FINISHED_ROUND,
							 .size = sizeof(finished_round) };

/* Returns a negative errno. A pipe has no offsets. */
static int write_at(const struct record_writer *writer, const void *bytes, size_t size,
		    uint64_t offset)
{
	for (size_t done = 0; done < size;) {
		const uint8_t *rest = (const uint8_t *)bytes + done;
		ssize_t count = writer->pipe_mode ? write(writer->fd, rest, size - done)
						  : pwrite(writer->fd, rest, size - done,
							   (off_t)(offset + done));

		if (count < 0 && errno != EINTR)
			return -errno;
		done += count > 0 ? count : 0;
	}
	return 0;
}

static int append(struct record_writer *writer, const void *bytes, size_t size,
		  struct cb_error *err)
{
	if (!writer->failure)
		writer->failure = write_at(writer, bytes, size, writer->written_bytes);
	if (writer->failure)
		return error_system(err, writer->failure, "write");
	writer->written_bytes += size;
	return 0;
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
	const uint32_t fields[] = { 0, 1, ZSTD_LEVEL, 1, BUFFER_BYTES };

	blob_put(feature, fields, sizeof(fields));
	writer->zstd = ZSTD_createCCtx();
	if (!writer->zstd)
		return error_no_memory(err);
	ZSTD_CCtx_setParameter(writer->zstd, ZSTD_c_compressionLevel, ZSTD_LEVEL);
	return 0;
}

int record_writer_start(struct record_writer *writer, struct cb_error *err)
{
	scoped(blob) struct blob head = {};

	writer->buffer = malloc(BUFFER_BYTES);
	if (!writer->buffer)
		return error_no_memory(err);
	if (writer->compress)
		TRY(start_compressing(writer, err));
	if (writer->pipe_mode)
		put_pipe_head(writer->metadata, &head);
	else
		put_file_head(writer, &head);
	return append_blob(writer, &head, err);
}

void record_writer_deinit(struct record_writer *writer)
{
	free(writer->buffer);
	ZSTD_freeCCtx(writer->zstd);
	blob_deinit(&writer->packed);
}

/* All compressed records continue one zstd frame: perf mishandles a frame that ends. */
static int pack(struct record_writer *writer, size_t size, struct cb_error *err)
{
	ZSTD_inBuffer in = { .src = writer->buffer, .size = size };
	struct blob *packed = &writer->packed;

	packed->bytes.count = 0;
	for (size_t pending = size; pending;) {
		struct perf_event_header header = { .type = RECORD_COMPRESSED };

		if (!vec_reserve(&packed->bytes, PERF_RECORD_MAX_BYTES))
			return error_no_memory(err);

		ZSTD_outBuffer out = { .dst = packed->bytes.items + packed->bytes.count,
				       .size = PERF_RECORD_MAX_BYTES,
				       .pos = sizeof(header) };

		pending = ZSTD_compressStream2(writer->zstd, &out, &in, ZSTD_e_flush);
		if (ZSTD_isError(pending))
			return error_set(err, -EIO, "compress: %s", ZSTD_getErrorName(pending));
		header.size = out.pos;
		memcpy(out.dst, &header, sizeof(header));
		packed->bytes.count += out.pos;
	}
	return 0;
}

static void note_round_end(struct record_writer *writer)
{
	uint64_t count = writer->round_end_count;
	uint64_t last = count ? writer->round_ends[(count - 1) % KEPT_ROUND_ENDS] : 0;

	if (writer->written_bytes - last >= ROUND_END_SPACING_BYTES)
		writer->round_ends[writer->round_end_count++ % KEPT_ROUND_ENDS] =
			writer->written_bytes;
}

int record_writer_flush(struct record_writer *writer, bool ends_round, struct cb_error *err)
{
	size_t size = writer->used;
	size_t trailer_bytes = ends_round ? sizeof(finished_round) : 0;

	writer->used = 0;
	if (writer->compress) {
		TRY(pack(writer, size, err));
		blob_put(&writer->packed, &finished_round, trailer_bytes);
		TRY(append_blob(writer, &writer->packed, err));
	} else {
		memcpy(writer->buffer + size, &finished_round, trailer_bytes);
		TRY(append(writer, writer->buffer, size + trailer_bytes, err));
	}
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
	writer->written_bytes = body_offset;
	return write_at(writer, header, sizeof(*header), 0);
}

/* Overwrites what the file already holds, since space that we freed might go to others. */
static void end_data_earlier(struct record_writer *writer)
{
	uint64_t count = writer->round_end_count;

	for (uint64_t back = 1; back <= min_u64(count, KEPT_ROUND_ENDS); back++)
		if (end_data_at(writer, writer->round_ends[(count - back) % KEPT_ROUND_ENDS]) == 0)
			return;
}

int record_writer_finish(struct record_writer *writer, struct cb_error *err)
{
	int rc = record_writer_flush(writer, false, err);

	if (writer->pipe_mode)
		return rc;

	int end_rc = end_data_at(writer, writer->written_bytes);

	if (end_rc < 0) {
		end_data_earlier(writer);
		return error_system(err, end_rc, "write");
	}
	return rc;
}

/* What a perf.data has outside its data: the header, the attributes and the features. */
#include <inttypes.h>

#include "base/numbers.h"
#include "formats/perf/container/record_reader.h"

#define MAX_FEATURE_BYTES (1 * GIB)
#define MAX_EARLY_BYTES (16 * MIB)
#define MAX_ATTR_BYTES 4096
#define OLD_HEADER_BYTES offsetof(struct perf_file_header, features)

static const char magic_version_1[8] = "PERFFILE";
static const char magic_version_1_swapped[8] = "ELIFFREP";

static bool is_version_1(const uint8_t *head)
{
	return !memcmp(head, magic_version_1, 8) || !memcmp(head, magic_version_1_swapped, 8);
}

bool perf_recognises(const void *head, size_t size)
{
	struct cursor in = cursor_over(head, size, 0, false);
	uint64_t magic = cursor_u64(&in);

	return magic == PERF_MAGIC || magic == __builtin_bswap64(PERF_MAGIC) ||
	       (size >= 8 && is_version_1(head));
}

/* 1 with a cursor that lasts until the next read, 0 if the file ends before, or an error. */
static int load(struct record_reader *reader, struct perf_section section, struct cursor *out,
		struct cb_error *err)
{
	struct input *input = reader->input;

	if (input->is_seekable)
		input_seek(input, section.offset);

	int rc = input_need(input, section.size, err);

	*out = cursor_over(input_bytes(input), rc > 0 ? section.size : 0, section.offset,
			   reader->metadata.swap);
	return rc;
}

static int require(struct record_reader *reader, struct perf_section section, const char *what,
		   struct cursor *out, struct cb_error *err)
{
	int rc = load(reader, section, out, err);

	if (rc == 0)
		return error_set(err, -EBADMSG,
				 "the file ends inside its %s, of %" PRIu64
				 " bytes at offset 0x%" PRIx64,
				 what, section.size, section.offset);
	return rc;
}

static struct perf_section take_section(struct cursor *in)
{
	uint64_t offset = cursor_u64(in);

	return (struct perf_section){ offset, cursor_u64(in) };
}

static int read_attr(struct record_reader *reader, uint64_t offset, struct cb_error *err)
{
	uint64_t size = reader->header.attr_size;
	struct perf_attr *attr;
	struct cursor in;

	TRY(require(reader, (struct perf_section){ offset, size }, "attribute", &in, err));
	TRY(metadata_add_attr(&reader->metadata, &attr, err));
	attr->offset = offset;
	metadata_parse_attr(cursor_split(&in, size - sizeof(struct perf_section)), &attr->fields);

	struct perf_section ids = take_section(&in);

	if (ids.size > PERF_MAX_IDS * sizeof(uint64_t))
		return error_set(err, -E2BIG, "more than %u event ids", PERF_MAX_IDS);
	TRY(require(reader, ids, "event ids", &in, err));
	while (cursor_left(&in) >= sizeof(uint64_t))
		TRY(metadata_add_id(&reader->metadata, attr, cursor_u64(&in), err));
	return 0;
}

static int read_attrs(struct record_reader *reader, struct cb_error *err)
{
	const struct perf_file_header *header = &reader->header;

	if (header->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(struct perf_section) ||
	    header->attr_size > MAX_ATTR_BYTES)
		return error_set(err, -EBADMSG,
				 "the attribute size at offset 0x10, %" PRIu64 ", is impossible",
				 header->attr_size);
	for (uint64_t i = 0; i < header->attrs.size / header->attr_size; i++) {
		uint64_t offset = header->attrs.offset + i * header->attr_size;
		int rc = read_attr(reader, offset, err);

		if (rc < 0)
			return error_wrap(err, rc, "event at offset 0x%" PRIx64, offset);
	}
	return 0;
}

/* Our recordings have these also when their end is missing. */
static int read_early_features(struct record_reader *reader, struct cb_error *err)
{
	const struct perf_file_header *header = &reader->header;
	uint64_t offset = header->attrs.offset + header->attrs.size;
	struct perf_section gap = { offset, header->data.offset - offset };
	struct cursor in;

	if (gap.size < sizeof(uint64_t) || gap.size > MAX_EARLY_BYTES)
		return 0;
	TRY(require(reader, gap, "description", &in, err));
	if (cursor_u64(&in) != PERF_EARLY_MAGIC)
		return 0;
	while (cursor_left(&in)) {
		uint32_t feature = cursor_u32(&in);
		struct cursor body = cursor_split(&in, cursor_u32(&in));

		cursor_take(&in, -body.size % 8);
		TRY(cursor_check(&in, "description", err));
		if (feature < FEATURE_COUNT)
			TRY(metadata_keep_feature(&reader->metadata, feature, body, err));
	}
	return 0;
}

static int read_features(struct record_reader *reader, struct cb_error *err)
{
	const uint64_t *bits = reader->header.features;
	struct perf_section entry = { reader->data_end, sizeof(struct perf_section) };
	/* Sections may overlap, so each being within the file does not bound their sum. */
	uint64_t room_bytes = min_u64(reader->input->size, MAX_FEATURE_BYTES);

	for (int feature = 0; feature < FEATURE_COUNT; feature++) {
		struct cursor in;

		if (!(bits[feature / 64] >> (feature % 64) & 1))
			continue;

		int rc = load(reader, entry, &in, err);
		struct perf_section section = take_section(&in);

		if (rc > 0)
			rc = section.size <= room_bytes ? load(reader, section, &in, err) : 0;
		TRY(rc);
		if (rc == 0) {
			record_reader_warn(reader,
					   "feature %d, listed at offset 0x%" PRIx64
					   ", lies past the file's end at 0x%" PRIx64
					   "; all records were read",
					   feature, entry.offset, reader->input->size);
		} else {
			room_bytes -= section.size;
			TRY(metadata_keep_feature(&reader->metadata, feature, in, err));
		}
		entry.offset += entry.size;
	}
	return 0;
}

/* The bitmap is an array of longs, and nothing says how long they were but that perf sets this. */
static void take_feature_bits(struct cursor *in, uint64_t bits[4])
{
	for (int i = 0; i < 4; i++)
		bits[i] = cursor_u64(in);

	bool has_32_bit_longs =
		in->swap && !(uint32_t)bits[0] && (bits[0] >> 32 & (1U << FEATURE_HOSTNAME));

	for (int i = 0; has_32_bit_longs && i < 4; i++)
		bits[i] = bits[i] << 32 | bits[i] >> 32;
}

static int read_file_mode(struct record_reader *reader, struct cb_error *err)
{
	struct perf_file_header *header = &reader->header;
	struct input *input = reader->input;
	struct cursor in;

	if (header->size != sizeof(*header) && header->size != OLD_HEADER_BYTES)
		return error_set(err, -EBADMSG,
				 "the header size at offset 0x8, %" PRIu64 ", is impossible",
				 header->size);
	TRY(input_make_seekable(input, err));
	TRY(require(reader, (struct perf_section){ 0, header->size }, "header", &in, err));
	cursor_take(&in, PERF_PIPE_HEADER_BYTES);
	header->attr_size = cursor_u64(&in);
	header->attrs = take_section(&in);
	header->data = take_section(&in);
	header->event_types = take_section(&in);
	take_feature_bits(&in, header->features);
	TRY(read_attrs(reader, err));
	TRY(read_early_features(reader, err));
	if (header->data.offset > input->size)
		return error_set(err, -EBADMSG,
				 "the file ends at offset 0x%" PRIx64 ", before its data",
				 input->size);
	if (!header->data.size) {
		reader->missing_end = "its recorder died or is still running";
	} else if (header->data.size > input->size - header->data.offset) {
		reader->missing_end = "the file was cut short";
	} else {
		reader->data_end = header->data.offset + header->data.size;
		TRY(read_features(reader, err));
	}
	input_seek(input, header->data.offset);
	return metadata_read_names(&reader->metadata, err);
}

int file_head_read(struct record_reader *reader, struct cb_error *err)
{
	struct cursor in;

	TRY(require(reader, (struct perf_section){ 0, PERF_PIPE_HEADER_BYTES }, "header", &in,
		    err));
	if (!perf_recognises(in.bytes, in.size))
		return error_set(err, -EBADMSG, "not a perf.data: no magic number at offset 0x0");
	if (is_version_1(in.bytes))
		return error_set(
			err, -ENOTSUP,
			"the magic number at offset 0x0, PERFFILE, is that of version 1 of "
			"perf.data (before Linux 3.4); only version 2 can be read");
	reader->metadata.swap = in.swap = cursor_u64(&in) != PERF_MAGIC;
	reader->header.magic = PERF_MAGIC;
	reader->header.size = cursor_u64(&in);
	reader->data_end = UINT64_MAX;
	reader->pipe_mode = reader->header.size == PERF_PIPE_HEADER_BYTES;
	if (!reader->pipe_mode)
		return read_file_mode(reader, err);
	input_advance(reader->input, PERF_PIPE_HEADER_BYTES);
	return 0;
}

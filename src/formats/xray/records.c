#include "formats/xray/records.h"

#include <inttypes.h>

#include "base/numbers.h"

static const char *const kind_names[XRAY_KINDS] = {
	[XRAY_NEW_BUFFER] = "NewBuffer",
	[XRAY_END_OF_BUFFER] = "EndOfBuffer",
	[XRAY_NEW_CPU] = "NewCPUId",
	[XRAY_TSC_WRAP] = "TSCWrap",
	[XRAY_WALL_CLOCK] = "WallClock",
	[XRAY_CUSTOM_EVENT] = "CustomEvent",
	[XRAY_CALL_ARGUMENT] = "CallArgument",
	[XRAY_BUFFER_EXTENTS] = "BufferExtents",
	[XRAY_TYPED_EVENT] = "TypedEvent",
	[XRAY_PID] = "PID",
	[XRAY_ENTER] = "Enter",
	[XRAY_EXIT] = "Exit",
	[XRAY_TAIL_EXIT] = "TailExit",
	[XRAY_ENTER_ARGS] = "EnterArgs",
};

const char *xray_kind_name(enum xray_kind kind)
{
	return kind_names[kind];
}

bool xray_matches(const void *bytes, size_t size)
{
	struct cursor in = cursor_over(bytes, size, 0, false);
	uint16_t version = cursor_u16(&in);
	uint16_t type = cursor_u16(&in);

	/* The format has no magic number. Later versions match, to be refused by name. */
	return !in.missing_bytes && version >= 1 && version < 16 && type <= XRAY_TYPE_FDR;
}

int xray_parser_init(struct xray_parser *parser, const void *bytes, size_t size,
		     struct cb_error *err)
{
	*parser = (struct xray_parser){ .file = cursor_over(bytes, size, 0, false) };

	struct xray_header *header = &parser->header;
	struct cursor *in = &parser->file;

	header->version = cursor_u16(in);
	uint16_t type = cursor_u16(in);
	header->flags = cursor_u32(in);
	header->ticks_per_s = cursor_u64(in);
	header->buffer_bytes = cursor_u64(in);
	cursor_u64(in);
	TRY(cursor_check(in, "XRay header", err));
	if (type != XRAY_TYPE_FDR)
		return error_set(err, -ENOTSUP,
				 "XRay log type %u at offset 0x2 is not supported; record with "
				 "xray_mode=xray-fdr",
				 type);
	if (header->version < 1 || header->version > XRAY_NEWEST_VERSION)
		return error_set(err, -ENOTSUP,
				 "XRay log version %u at offset 0 is not supported; 1 to %d are",
				 header->version, XRAY_NEWEST_VERSION);
	return 0;
}

static int refuse(const struct xray_record *record, const char *why, struct cb_error *err)
{
	return error_set(err, -EBADMSG, "%s record at offset %#" PRIx64 " %s",
			 kind_names[record->kind], record->offset, why);
}

/* Takes a record's bytes off `in`, or says how many are missing. */
static int take(struct cursor *in, const struct xray_record *record, uint64_t size,
		struct cursor *out, struct cb_error *err)
{
	*out = cursor_split(in, size);
	if (!in->missing_bytes)
		return 0;
	return error_set(err, -EBADMSG,
			 "%s record at offset %#" PRIx64 " ends %" PRIu64 " bytes early",
			 kind_names[record->kind], record->offset, in->missing_bytes);
}

static int read_kind(const struct cursor *in, struct xray_record *record, struct cb_error *err)
{
	uint8_t first = in->bytes[in->position];
	bool is_metadata = first & 1;
	unsigned number = is_metadata ? first >> 1 : first >> 1 & 7;

	record->offset = cursor_offset(in);
	if (number >= (is_metadata ? XRAY_ENTER : XRAY_KINDS - XRAY_ENTER))
		return error_set(err, -EBADMSG,
				 "%s record at offset %#" PRIx64 " has the unknown kind %u",
				 is_metadata ? "metadata" : "function", record->offset, number);
	record->kind = is_metadata ? number : XRAY_ENTER + number;
	return 0;
}

static int read_event(struct xray_parser *parser, struct cursor *fields, struct xray_record *record,
		      struct cb_error *err)
{
	int32_t size = (int32_t)cursor_u32(fields);

	if (size <= 0)
		return refuse(record, "has no payload", err);
	if (record->kind == XRAY_TYPED_EVENT || parser->header.version >= 5) {
		parser->last.ticks += (int32_t)cursor_u32(fields);
		record->ticks = parser->last.ticks;
		if (record->kind == XRAY_TYPED_EVENT)
			record->value = cursor_u16(fields);
	} else {
		/* This time and CPU are the event's alone: later deltas do not start from them. */
		record->ticks = cursor_u64(fields);
		if (parser->header.version == 4)
			record->cpu = cursor_u16(fields);
	}
	return take(&parser->buffer, record, size, &record->payload, err);
}

static int end_buffer(struct xray_parser *parser, const struct xray_record *record,
		      struct cb_error *err)
{
	if (parser->header.version != 1)
		return refuse(record, "belongs to version 1 only", err);
	if (parser->header.buffer_bytes)
		parser->buffer = (struct cursor){};
	parser->has_thread = false;
	return 0;
}

static int read_metadata(struct xray_parser *parser, struct xray_record *record,
			 struct cb_error *err)
{
	struct xray_record *state = &parser->last;
	struct cursor fields;

	TRY(take(&parser->buffer, record, XRAY_METADATA_BYTES, &fields, err));
	cursor_u8(&fields);
	switch (record->kind) {
	case XRAY_NEW_BUFFER:
		/* Logs before version 3 do not name the process. */
		state->pid = state->tid = cursor_u32(&fields);
		parser->has_thread = true;
		break;
	case XRAY_PID:
		state->pid = cursor_u32(&fields);
		break;
	case XRAY_NEW_CPU:
		state->cpu = cursor_u16(&fields);
		state->ticks = cursor_u64(&fields);
		break;
	case XRAY_TSC_WRAP:
		state->ticks = cursor_u64(&fields);
		break;
	case XRAY_WALL_CLOCK:
		record->value = cursor_u64(&fields);
		record->subseconds = cursor_u32(&fields);
		break;
	case XRAY_CALL_ARGUMENT:
		record->value = cursor_u64(&fields);
		break;
	case XRAY_CUSTOM_EVENT:
	case XRAY_TYPED_EVENT:
		return read_event(parser, &fields, record, err);
	case XRAY_END_OF_BUFFER:
		return end_buffer(parser, record, err);
	default:
		return refuse(record, "is inside a buffer", err);
	}
	record->pid = state->pid;
	record->tid = state->tid;
	record->cpu = state->cpu;
	record->ticks = state->ticks;
	return 0;
}

static int read_function(struct xray_parser *parser, struct xray_record *record,
			 struct cb_error *err)
{
	struct cursor fields;

	TRY(take(&parser->buffer, record, XRAY_FUNCTION_BYTES, &fields, err));
	record->value = cursor_u32(&fields) >> 4;
	record->ticks = parser->last.ticks += cursor_u32(&fields);
	return 0;
}

/* A buffer that the file cuts short is read as far as it goes; the cut is reported after it. */
static void open_buffer(struct xray_parser *parser, uint64_t size)
{
	uint64_t present = min_u64(size, cursor_left(&parser->file));

	parser->buffer = cursor_split(&parser->file, present);
	parser->file.missing_bytes = size - present;
	parser->has_thread = false;
	parser->last = (struct xray_record){};
}

static int read_extents(struct xray_parser *parser, struct xray_record *record,
			struct cb_error *err)
{
	struct cursor fields;

	*record = (struct xray_record){};
	TRY(read_kind(&parser->file, record, err));
	if (record->kind != XRAY_BUFFER_EXTENTS)
		return refuse(record, "is outside any buffer", err);
	TRY(take(&parser->file, record, XRAY_METADATA_BYTES, &fields, err));
	cursor_u8(&fields);
	record->value = cursor_u64(&fields);
	open_buffer(parser, record->value);
	return 1;
}

int xray_next(struct xray_parser *parser, struct xray_record *record, struct cb_error *err)
{
	if (!cursor_left(&parser->buffer)) {
		if (parser->file.missing_bytes)
			return error_set(err, -EBADMSG,
					 "the last buffer ends %" PRIu64
					 " bytes early, at offset %#zx",
					 parser->file.missing_bytes, parser->file.size);
		if (!cursor_left(&parser->file))
			return 0;
		if (parser->header.version > 1)
			return read_extents(parser, record, err);
		open_buffer(parser, parser->header.buffer_bytes ?: cursor_left(&parser->file));
	}
	*record = parser->last;
	TRY(read_kind(&parser->buffer, record, err));
	if (!parser->has_thread && record->kind != XRAY_NEW_BUFFER)
		return refuse(record, "comes before its buffer's NewBuffer", err);
	if (record->kind >= XRAY_ENTER)
		TRY(read_function(parser, record, err));
	else
		TRY(read_metadata(parser, record, err));
	return 1;
}

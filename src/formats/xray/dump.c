#include "formats/xray/dump.h"

#include "formats/xray/records.h"

static void list_header(struct listing *listing, const struct xray_header *header)
{
	listing_open_object(listing, "header");
	listing_text(listing, "format", "XRay flight data recorder");
	listing_unsigned(listing, "version", header->version);
	listing_bits(listing, "flags", header->flags, "CONSTANT_TSC NONSTOP_TSC");
	listing_unsigned(listing, "ticks_per_s", header->ticks_per_s);
	listing_unsigned(listing, "buffer_bytes", header->buffer_bytes);
	listing_close(listing);
}

static void list_fields(struct listing *listing, const struct xray_record *record)
{
	switch (record->kind) {
	case XRAY_BUFFER_EXTENTS:
		listing_unsigned(listing, "size", record->value);
		return;
	case XRAY_WALL_CLOCK:
		listing_unsigned(listing, "seconds", record->value);
		listing_unsigned(listing, "subseconds", record->subseconds);
		return;
	case XRAY_PID:
		listing_unsigned(listing, "pid", record->pid);
		return;
	case XRAY_CALL_ARGUMENT:
		listing_hex(listing, "value", record->value);
		return;
	case XRAY_NEW_BUFFER:
	case XRAY_END_OF_BUFFER:
		listing_unsigned(listing, "tid", record->tid);
		return;
	default:
		break;
	}
	listing_unsigned(listing, "tid", record->tid);
	listing_unsigned(listing, "cpu", record->cpu);
	listing_unsigned(listing, "ticks", record->ticks);
	if (record->kind >= XRAY_ENTER)
		listing_unsigned(listing, "function", record->value);
	if (record->kind == XRAY_TYPED_EVENT)
		listing_unsigned(listing, "event_type", record->value);
	if (record->payload.size) {
		listing_bytes(listing, "payload", record->payload);
		listing_chars(listing, "text", record->payload);
	}
}

static void list_counts(struct listing *listing, const uint64_t *counts)
{
	listing_open_object(listing, "records");
	for (enum xray_kind kind = 0; kind < XRAY_KINDS; kind++)
		if (counts[kind])
			listing_unsigned(listing, xray_kind_name(kind), counts[kind]);
	listing_close(listing);
}

int xray_dump(const void *bytes, size_t size, const struct dump_options *options, FILE *out,
	      struct cb_error *warning, struct cb_error *err)
{
	struct listing listing = { out, options->json };
	uint64_t counts[XRAY_KINDS] = {};
	struct xray_parser parser;
	struct xray_record record;

	TRY(xray_parser_init(&parser, bytes, size, err));
	listing_open_object(&listing, NULL);
	if (options->header)
		list_header(&listing, &parser.header);
	if (options->records)
		listing_open_list(&listing, "data");
	while (!ferror_unlocked(out) && xray_next(&parser, &record, warning) > 0) {
		counts[record.kind]++;
		if (!options->records)
			continue;
		listing_open_object(&listing, NULL);
		listing_text(&listing, "type", xray_kind_name(record.kind));
		listing_hex(&listing, "offset", record.offset);
		list_fields(&listing, &record);
		listing_close(&listing);
	}
	if (options->records)
		listing_close(&listing);
	if (options->stats)
		list_counts(&listing, counts);
	listing_close(&listing);
	return 0;
}

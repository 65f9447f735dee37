#include "formats/perf/dump/dump.h"

#include "base/intern.h"
#include "formats/perf/dump/private.h"

/* A damaged file may have any number of types. Those beyond these are counted together. */
#define MAX_COUNTED_TYPES 1024
#define OTHER_TYPES UINT32_MAX

struct counts {
	struct intern by_type;
	uint64_t common[RECORD_COMPRESSED2 + 1];
	uint64_t by_attr[PERF_MAX_ATTRS];
};

static int count(struct counts *counts, struct record_reader *records,
		 const struct perf_record *record, struct cb_error *err)
{
	uint32_t type = record->type;
	struct perf_sample sample;

	if (type == PERF_RECORD_SAMPLE) {
		if (sample_parse(&records->metadata, record, &sample, err) == 0)
			counts->by_attr[sample.attr->index]++;
		else
			record_reader_warn(records, "%s", err->message);
	}
	if (type <= RECORD_COMPRESSED2) {
		counts->common[type]++;
		return 0;
	}
	if (counts->by_type.values.count >= MAX_COUNTED_TYPES &&
	    !intern_find(&counts->by_type, &type, sizeof(type)))
		type = OTHER_TYPES;

	uint64_t *total = intern(&counts->by_type, &type, sizeof(type), NULL);

	if (!total)
		return error_no_memory(err);
	++*total;
	return 0;
}

static void list_counts(struct dump *dump, const struct counts *counts)
{
	struct listing *listing = &dump->listing;

	listing_open_object(listing, "records");
	for (uint32_t type = 0; type <= RECORD_COMPRESSED2; type++)
		if (counts->common[type])
			listing_unsigned(listing, record_type_name(type).text,
					 counts->common[type]);
	intern_for_each(uint64_t, total, &counts->by_type)
		listing_unsigned(listing,
				 record_type_name(*(const uint32_t *)intern_key(total)).text,
				 *total);
	listing_close(listing);
	listing_open_list(listing, "samples");
	vec_for_each(attr, &dump->records->metadata.attrs) {
		listing_open_object(listing, NULL);
		listing_text(listing, "event", (*attr)->name);
		listing_unsigned(listing, "count", counts->by_attr[(*attr)->index]);
		listing_close(listing);
	}
	listing_close(listing);
}

static int read_records(struct dump *dump, const struct dump_options *options,
			struct counts *counts, struct cb_error *err)
{
	struct record_reader *records = dump->records;
	bool wants_all = options->records || options->stats;
	struct perf_record record;
	int rc = 0;

	while ((wants_all || records->pipe_mode) && !ferror_unlocked(dump->listing.out) &&
	       (rc = record_reader_next(records, &record, err)) > 0) {
		if (!wants_all && record.type == PERF_RECORD_SAMPLE)
			break;
		if (record.type == PERF_RECORD_SAMPLE)
			TRY(event_types_update(&dump->types, &records->metadata, err));
		TRY(count(counts, records, &record, err));
		if (options->records)
			dump_record(dump, &record);
	}
	TRY(rc);
	return event_types_update(&dump->types, &records->metadata, err);
}

/* Parts come in the order in which they are known, which for a pipe is after its records. */
static int list_file(struct dump *dump, const struct dump_options *options, struct counts *counts,
		     struct cb_error *err)
{
	struct record_reader *records = dump->records;
	bool has_events_first = !records->pipe_mode;

	TRY(hiperf_stacks_read(&dump->hiperf_stacks, &records->metadata, err));
	if (options->header)
		dump_header(dump);
	if (options->header && has_events_first) {
		TRY(event_types_update(&dump->types, &records->metadata, err));
		dump_events(dump);
	}
	if (options->records)
		listing_open_list(&dump->listing, "data");
	TRY(read_records(dump, options, counts, err));
	if (options->records)
		listing_close(&dump->listing);
	if (options->header && !has_events_first)
		dump_events(dump);
	if (options->header)
		dump_features(dump);
	if (options->stats)
		list_counts(dump, counts);
	return 0;
}

int perf_dump(struct input *input, const struct dump_options *options, FILE *out,
	      struct cb_error *warning, struct cb_error *err)
{
	scoped(record_reader) struct record_reader records = {};
	scoped(free) struct dump *dump = calloc(1, sizeof(*dump));
	scoped(free) struct counts *counts = calloc(1, sizeof(*counts));

	if (!dump || !counts)
		return error_no_memory(err);
	TRY(record_reader_init(&records, input, err));
	dump->records = &records;
	dump->listing = (struct listing){ out, options->json };
	counts->by_type.value_size = sizeof(uint64_t);
	listing_open_object(&dump->listing, NULL);

	int rc = list_file(dump, options, counts, err);

	while (dump->listing.depth)
		listing_close(&dump->listing);
	*warning = records.warning;
	intern_deinit(&counts->by_type);
	event_types_deinit(&dump->types);
	hiperf_stacks_deinit(&dump->hiperf_stacks);
	return rc;
}

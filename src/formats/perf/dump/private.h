/* What the files of the dump share. */
#pragma once

#include "formats/listing.h"
#include "formats/perf/container/event_types.h"
#include "formats/perf/foreign/stack.h"

struct dump {
	struct record_reader *records;
	struct listing listing;
	struct event_types types;
	struct hiperf_stacks hiperf_stacks;
	uint64_t callchain[MAX_CALLCHAIN_ENTRIES];
};

struct type_name {
	char text[32];
};

/* perf's name, such as "MMAP2"; "UNKNOWN_99" for one that we do not know. */
struct type_name record_type_name(uint32_t type);

/* A record that is damaged is listed as far as it goes, and warned of. */
void dump_record(struct dump *dump, const struct perf_record *record);
void dump_sample(struct dump *dump, const struct perf_record *record,
		 const struct perf_sample *sample);
void dump_trailer(struct listing *listing, const struct perf_sample *trailer);
void dump_read_values(struct listing *listing, struct cursor *in, uint64_t read_format);

void dump_header(struct dump *dump);
void dump_events(struct dump *dump);
void dump_features(struct dump *dump);

/* What a perf.data says besides its records: its events' attributes and its features. */
#pragma once

#include "base/cursor.h"
#include "base/map.h"
#include "formats/perf/container/blob.h"
#include "formats/perf/container/layout.h"
#include "model/event.h"

#define PERF_MAX_ATTRS 16384
#define PERF_MAX_IDS (2U << 20)

struct perf_attr {
	struct perf_event_attr fields; /* in our byte order; what the file lacks is zero */
	uint32_t index;
	uint64_t offset; /* in the file */
	VEC(uint64_t) ids;
	char *name; /* NULL if the file gives none */
};

struct perf_feature_body {
	bool is_present;
	uint64_t offset;
	struct blob blob; /* in the file's byte order */
};

/* All zeroes is empty. It owns everything in it, and attributes never move. */
struct perf_metadata {
	bool swap;
	VEC(struct perf_attr *) attrs;
	struct map attrs_by_id;
	uint32_t id_count;
	struct perf_feature_body features[FEATURE_COUNT];
};

void metadata_deinit(struct perf_metadata *metadata);

/* Adds an attribute that is all zeroes. */
int metadata_add_attr(struct perf_metadata *metadata, struct perf_attr **out, struct cb_error *err);
int metadata_add_id(struct perf_metadata *metadata, struct perf_attr *attr, uint64_t id,
		    struct cb_error *err);
int metadata_name_attr(struct perf_attr *attr, const char *name, size_t max_length,
		       struct cb_error *err);

/* Decodes an attribute of any size that fills `in`. */
void metadata_parse_attr(struct cursor in, struct perf_event_attr *out);

/* Adds an attribute of PERF_ATTR_BYTES to `out`. */
void metadata_put_attr(struct blob *out, const struct perf_attr *attr);

/* Empties a feature and marks it present, to be filled. */
struct blob *metadata_start_feature(struct perf_metadata *metadata, enum perf_feature feature);

/* Makes a copy of all of `in` the feature. */
int metadata_keep_feature(struct perf_metadata *metadata, enum perf_feature feature,
			  struct cursor in, struct cb_error *err);

/* A cursor over a feature; an empty one if it is absent. */
struct cursor metadata_feature(const struct perf_metadata *metadata, enum perf_feature feature);

static inline bool metadata_has(const struct perf_metadata *metadata, enum perf_feature feature)
{
	return metadata->features[feature].is_present;
}

/* Takes a string as features have it. "" if it overruns or has no NUL. */
const char *feature_string(struct cursor *in);

/* Takes the count that starts CMDLINE. hiperf has one string there, and no count. */
uint32_t feature_word_count(struct cursor *in);

/* Names the attributes from the EVENT_DESC feature, and the reverse. */
int metadata_read_names(struct perf_metadata *metadata, struct cb_error *err);
void metadata_write_names(struct perf_metadata *metadata);

enum abi abi_from_machine(const char *machine);
const char *abi_machine(enum abi abi); /* as uname -m */

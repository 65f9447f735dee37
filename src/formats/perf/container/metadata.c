#include "formats/perf/container/metadata.h"

#include <inttypes.h>

#include "base/numbers.h"
#include "base/text.h"

_Static_assert(sizeof(struct perf_event_attr) >= PERF_ATTR_BYTES, "kernel headers are too old");

void metadata_deinit(struct perf_metadata *metadata)
{
	vec_for_each(attr, &metadata->attrs) {
		vec_deinit(&(*attr)->ids);
		free((*attr)->name);
		free(*attr);
	}
	vec_deinit(&metadata->attrs);
	map_deinit(&metadata->attrs_by_id, NULL);
	for (size_t i = 0; i < FEATURE_COUNT; i++)
		blob_deinit(&metadata->features[i].blob);
}

int metadata_add_attr(struct perf_metadata *metadata, struct perf_attr **out, struct cb_error *err)
{
	if (metadata->attrs.count == PERF_MAX_ATTRS)
		return error_set(err, -E2BIG, "more than %d events", PERF_MAX_ATTRS);

	struct perf_attr *attr = calloc(1, sizeof(*attr));

	if (!attr || !vec_push(&metadata->attrs, attr)) {
		free(attr);
		return error_no_memory(err);
	}
	attr->index = metadata->attrs.count - 1;
	*out = attr;
	return 0;
}

int metadata_add_id(struct perf_metadata *metadata, struct perf_attr *attr, uint64_t id,
		    struct cb_error *err)
{
	if (metadata->id_count++ >= PERF_MAX_IDS)
		return error_set(err, -E2BIG, "more than %u event ids", PERF_MAX_IDS);
	if (!vec_push(&attr->ids, id) || !map_put(&metadata->attrs_by_id, id, attr))
		return error_no_memory(err);
	return 0;
}

int metadata_name_attr(struct perf_attr *attr, const char *name, size_t max_length,
		       struct cb_error *err)
{
	if (attr->name || !max_length || !*name)
		return 0;
	attr->name = strndup(name, max_length);
	return attr->name ? 0 : error_no_memory(err);
}

static void reverse_bytes(uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size / 2; i++) {
		uint8_t first = bytes[i];

		bytes[i] = bytes[size - 1 - i];
		bytes[size - 1 - i] = first;
	}
}

static uint8_t reverse_bits(uint8_t byte)
{
	uint8_t reversed = 0;

	for (int i = 0; i < 8; i++)
		reversed |= ((byte >> i) & 1) << (7 - i);
	return reversed;
}

void metadata_parse_attr(struct cursor in, struct perf_event_attr *out)
{
	/* The width of each field in turn. 0 is the word of flags, which run from the top bit. */
	static const uint8_t widths[] = { 4, 4, 8, 8, 8, 8, 0, 4, 4, 8, 8,
					  8, 8, 4, 4, 8, 4, 2, 2, 4, 4, 8 };
	size_t size = min_u64(cursor_left(&in), PERF_ATTR_BYTES);
	uint8_t *field = (uint8_t *)out;

	memset(out, 0, sizeof(*out));
	if (size)
		memcpy(out, cursor_take(&in, size), size);
	for (size_t i = 0; in.swap && i < ARRAY_SIZE(widths); i++) {
		reverse_bytes(field, widths[i]);
		for (size_t j = 0; !widths[i] && j < 8; j++)
			field[j] = reverse_bits(field[j]);
		field += widths[i] ? widths[i] : 8;
	}
}

void metadata_put_attr(struct blob *out, const struct perf_attr *attr)
{
	struct perf_event_attr fields = attr->fields;

	fields.size = PERF_ATTR_BYTES;
	blob_put(out, &fields, PERF_ATTR_BYTES);
}

struct blob *metadata_start_feature(struct perf_metadata *metadata, enum perf_feature feature)
{
	struct perf_feature_body *body = &metadata->features[feature];

	body->is_present = true;
	body->blob.bytes.count = 0;
	return &body->blob;
}

int metadata_keep_feature(struct perf_metadata *metadata, enum perf_feature feature,
			  struct cursor in, struct cb_error *err)
{
	struct blob *body = metadata_start_feature(metadata, feature);

	metadata->features[feature].offset = in.file_offset;
	blob_put(body, in.bytes, in.size);
	return body->failed ? error_no_memory(err) : 0;
}

struct cursor metadata_feature(const struct perf_metadata *metadata, enum perf_feature feature)
{
	const struct perf_feature_body *body = &metadata->features[feature];

	return cursor_over(body->blob.bytes.items, body->blob.bytes.count, body->offset,
			   metadata->swap);
}

const char *feature_string(struct cursor *in)
{
	struct cursor text = cursor_split(in, cursor_u32(in));

	return cursor_string(&text);
}

uint32_t feature_word_count(struct cursor *in)
{
	struct cursor rest = *in;
	uint32_t count = cursor_u32(&rest);

	if (count && count == cursor_left(&rest))
		return 1;
	*in = rest;
	return count;
}

int metadata_read_names(struct perf_metadata *metadata, struct cb_error *err)
{
	struct cursor in = metadata_feature(metadata, FEATURE_EVENT_DESC);
	uint32_t count = cursor_u32(&in);
	uint32_t attr_bytes = cursor_u32(&in);

	for (uint32_t i = 0; i < count && !in.missing_bytes; i++) {
		cursor_take(&in, attr_bytes);

		uint32_t id_count = cursor_u32(&in);
		const char *name = feature_string(&in);
		struct cursor ids = cursor_split(&in, id_count * 8ULL);
		struct perf_attr *attr = map_get(&metadata->attrs_by_id, cursor_u64(&ids));

		if ((!attr || !id_count) && i < metadata->attrs.count)
			attr = metadata->attrs.items[i];
		if (attr)
			TRY(metadata_name_attr(attr, name, strlen(name), err));
	}
	return 0;
}

void metadata_write_names(struct perf_metadata *metadata)
{
	struct blob *out = metadata_start_feature(metadata, FEATURE_EVENT_DESC);

	blob_u32(out, metadata->attrs.count);
	blob_u32(out, PERF_ATTR_BYTES);
	vec_for_each(each, &metadata->attrs) {
		const struct perf_attr *attr = *each;

		metadata_put_attr(out, attr);
		blob_u32(out, attr->ids.count);
		blob_string(out, attr->name ? attr->name : "");
		blob_put(out, attr->ids.items, attr->ids.count * sizeof(uint64_t));
	}
}

static const struct {
	const char *prefix;
	enum abi abi;
} machines[] = {
	{ "x86_64", ABI_X86_64 }, { "i686", ABI_I386 }, { "aarch64", ABI_ARM64 },
	{ "arm64", ABI_ARM64 },	  { "arm", ABI_ARM },	{ "i386", ABI_I386 },
	{ "i486", ABI_I386 },	  { "i586", ABI_I386 }, { "x86", ABI_I386 },
};

enum abi abi_from_machine(const char *machine)
{
	for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
		if (starts_with(machine, machines[i].prefix))
			return machines[i].abi;
	return ABI_UNKNOWN;
}

const char *abi_machine(enum abi abi)
{
	for (size_t i = 0; i < ARRAY_SIZE(machines); i++)
		if (machines[i].abi == abi)
			return machines[i].prefix;
	return "unknown";
}

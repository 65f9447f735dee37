#include "formats/perf/foreign/recover.h"

#include <glob.h>
#include <inttypes.h>
#include <limits.h>

#include "formats/perf/container/tracing_data.h"

#define EVENTS_FOLDER "/sys/kernel/tracing/events/"

struct recovered {
	char system[NAME_MAX + 1];
	struct blob text;
};

static void recovered_destroy(void *value)
{
	blob_deinit(&((struct recovered *)value)->text);
	free(value);
}

static bool read_whole(const char *path, struct blob *out)
{
	scoped(file) FILE *file = fopen(path, "re");
	char chunk[4096];

	for (size_t size; file && (size = fread(chunk, 1, sizeof(chunk), file));)
		blob_put(out, chunk, size);
	return out->bytes.count && !out->failed;
}

/* `id_path` is EVENTS_FOLDER "SYSTEM/NAME/id". */
static bool take_if_wanted(const char *id_path, const struct map *wanted)
{
	const char *system = id_path + strlen(EVENTS_FOLDER);
	scoped(blob) struct blob id = {};
	char path[PATH_MAX];

	if (!read_whole(id_path, &id))
		return false;
	id.bytes.items[id.bytes.count - 1] = '\0';

	struct recovered *format = map_get(wanted, strtoull((char *)id.bytes.items, NULL, 10));

	if (!format || format->text.bytes.count)
		return false;
	snprintf(format->system, sizeof(format->system), "%.*s", (int)strcspn(system, "/"), system);
	snprintf(path, sizeof(path), "%.*sformat", (int)(strlen(id_path) - strlen("id")), id_path);
	return read_whole(path, &format->text);
}

static size_t take_from_tracefs(const struct map *wanted)
{
	size_t found = 0;
	glob_t ids = {};

	glob(EVENTS_FOLDER "*/*/id", GLOB_NOSORT, NULL, &ids);
	for (size_t i = 0; i < ids.gl_pathc; i++)
		found += take_if_wanted(ids.gl_pathv[i], wanted);
	globfree(&ids);
	return found;
}

static bool list_wanted(const struct perf_metadata *metadata, struct map *wanted)
{
	vec_for_each(attr, &metadata->attrs) {
		uint64_t id = (*attr)->fields.config;

		if ((*attr)->fields.type != PERF_TYPE_TRACEPOINT || map_get(wanted, id))
			continue;

		struct recovered *format = calloc(1, sizeof(*format));

		if (!format || !map_put(wanted, id, format)) {
			free(format);
			return false;
		}
	}
	return true;
}

static bool write_formats(struct perf_metadata *metadata, const struct map *wanted)
{
	scoped(vec) VEC(struct tracepoint_format) formats = {};

	map_for_each(slot, wanted) {
		struct recovered *format = slot->value;

		if (!format->text.bytes.count) {
			snprintf(format->system, sizeof(format->system), "unknown");
			blob_printf(&format->text,
				    "name: tracepoint_%" PRIu64 "\nID: %" PRIu64
				    "\n%s\nprint fmt: \"\"\n",
				    slot->key, slot->key, tracepoint_common_fields);
		}

		struct tracepoint_format entry = { format->system, (char *)format->text.bytes.items,
						   format->text.bytes.count };

		if (format->text.failed || !vec_push(&formats, entry))
			return false;
	}

	struct blob *out = metadata_start_feature(metadata, FEATURE_TRACING_DATA);

	tracing_data_write(out, formats.items, formats.count);
	return !out->failed;
}

int recover_formats(struct perf_metadata *metadata, const char **note, struct cb_error *err)
{
	struct map wanted = {};

	*note = NULL;
	if (metadata_has(metadata, FEATURE_TRACING_DATA) || metadata->swap)
		return 0;

	bool ok = list_wanted(metadata, &wanted);

	if (ok && wanted.count) {
		*note = "the formats of its tracepoints are missing; try again as root on the "
			"machine "
			"that recorded it, with tracefs mounted";
		if (take_from_tracefs(&wanted)) {
			*note = "the formats of its tracepoints are missing and were taken from "
				"this "
				"machine, which is right only if it was recorded here since the "
				"last boot";
			if (!metadata_has(metadata, FEATURE_ARCH))
				blob_string(metadata_start_feature(metadata, FEATURE_ARCH),
					    abi_machine(ABI_NATIVE));
		}
		ok = write_formats(metadata, &wanted);
	}
	map_deinit(&wanted, recovered_destroy);
	return ok ? 0 : error_no_memory(err);
}

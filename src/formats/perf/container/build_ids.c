#include "formats/perf/container/build_ids.h"

#include <limits.h>

#include "base/numbers.h"

bool build_ids_next(struct cursor *in, struct perf_build_id *out)
{
	if (!cursor_left(in))
		return false;
	cursor_u32(in);
	out->misc = cursor_u16(in);

	struct cursor entry = cursor_split(in, cursor_u16(in) - sizeof(struct perf_event_header));

	out->pid = cursor_u32(&entry);

	const uint8_t *id = cursor_take(&entry, 24);

	out->path = cursor_string(&entry);
	if (!id || entry.missing_bytes)
		return false;
	out->id = (struct build_id){ .size = BUILD_ID_MAX_BYTES };
	if (out->misc & BUILD_ID_HAS_SIZE)
		out->id.size = min_u64(id[BUILD_ID_MAX_BYTES], BUILD_ID_MAX_BYTES);
	else if (!memcmp(id + 16, "\0\0\0", 4))
		out->id.size = 16; /* an MD5 that perf padded */
	memcpy(out->id.bytes, id, out->id.size);
	return true;
}

bool build_ids_note(struct intern *entries, const struct event *event)
{
	const struct module_id *module = &event->mmap.module;
	struct entry {
		struct perf_event_header header;
		int32_t pid;
		uint8_t id[BUILD_ID_MAX_BYTES];
		uint32_t id_size;
		char path[PATH_MAX + 8];
	} entry = { .pid = -1, .id_size = min_u64(module->build_id.size, BUILD_ID_MAX_BYTES) };
	size_t length = strnlen(module->path, PATH_MAX - 1);

	if (!entry.id_size)
		return true;
	entry.header.misc = BUILD_ID_HAS_SIZE | (event->pid == KERNEL_PID ? PERF_RECORD_MISC_KERNEL
									  : PERF_RECORD_MISC_USER);
	entry.header.size = offsetof(struct entry, path) + align_up(length + 1, 8);
	memcpy(entry.id, module->build_id.bytes, entry.id_size);
	memcpy(entry.path, module->path, length);
	return intern(entries, &entry, entry.header.size, NULL);
}

void build_ids_write(const struct intern *entries, struct perf_metadata *metadata)
{
	if (!entries->values.count)
		return;

	struct blob *out = metadata_start_feature(metadata, FEATURE_BUILD_ID);

	intern_for_each(void, entry, entries)
		blob_put(out, intern_key(entry), intern_key_size(entry));
}

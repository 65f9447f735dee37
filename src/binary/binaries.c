#include "binary/binaries.h"

#include "base/numbers.h"
#include "binary/build_id_cache.h"
#include "binary/vdso.h"

/* A build runs the same programs again and again, often too briefly for us to find their files. */
#define LINGER_NS NS_PER_S
#define EXPIRY_PERIOD_NS (250 * NS_PER_MS)

int binaries_init(struct binaries *binaries, struct cb_error *err)
{
	return locator_create(&binaries->locator, err);
}

static void close_entry(struct binaries *binaries, struct cached_binary *entry)
{
	if (!entry->binary)
		return;
	binaries->release(binaries->context, entry);
	binary_unref(move(entry->binary));
	binaries->open_count--;
}

void binaries_deinit(struct binaries *binaries)
{
	map_for_each(slot, &binaries->entries)
		close_entry(binaries, slot->value);
	map_deinit(&binaries->entries, free);
	locator_destroy(binaries->locator);
}

/* A stripped file and its original share a build id, so the path is part of the key. */
static uint64_t key_of(const struct module_id *id)
{
	return hash_add(hash_bytes(id->path, strlen(id->path)),
			id->build_id.size ? hash_bytes(id->build_id.bytes, id->build_id.size)
					  : id->inode);
}

struct cached_binary *binaries_peek(const struct binaries *binaries, const struct module_id *id)
{
	return map_get(&binaries->entries, key_of(id));
}

static struct cached_binary *use_entry(struct binaries *binaries, const struct module_id *id)
{
	uint64_t key = key_of(id);
	struct cached_binary *entry =
		map_get(&binaries->entries, key)
			?: map_add_zeroed(&binaries->entries, key, binaries->entry_bytes);

	if (entry) {
		entry->key = key;
		entry->last_use = ++binaries->uses;
		entry->mapped_ns = 0;
	}
	return entry;
}

struct cached_binary *binaries_least_used(const struct binaries *binaries,
					  bool (*is_eligible)(const struct cached_binary *))
{
	struct cached_binary *least = NULL;

	map_for_each(slot, &binaries->entries) {
		struct cached_binary *entry = slot->value;

		if (entry->binary && (!least || entry->last_use < least->last_use) &&
		    (!is_eligible || is_eligible(entry)))
			least = entry;
	}
	return least;
}

struct cached_binary *binaries_add(struct binaries *binaries, const struct module_id *id,
				   struct binary *binary)
{
	struct cached_binary *entry = use_entry(binaries, id);

	if (!entry || entry->binary == binary ||
	    (entry->binary && binary_is_same(entry->binary, binary) &&
	     binary_is_unchanged(entry->binary)))
		return entry;
	close_entry(binaries, entry);
	if (binaries->open_count == binaries->max_open)
		close_entry(binaries, binaries_least_used(binaries, NULL));
	binaries->open_count++;
	entry->binary = binary_ref(binary);
	entry->error = 0;
	entry->was_open = true;
	return entry;
}

/* Gives a new reference, or NULL and the reason in `error`. */
static struct binary *locate(struct binaries *binaries, const struct event *event, int *error)
{
	const struct module_id *id = &event->mmap.module;
	struct mapped_file file = { .pid = binaries->is_live ? event->pid : 0,
				    .start = event->mmap.start,
				    .end = event->mmap.start + event->mmap.size,
				    .path = id->path,
				    .build_id = id->build_id.bytes,
				    .build_id_size = id->build_id.size,
				    .inode = id->inode };
	struct binary *binary = NULL;
	struct cb_error ignored;

	*error = locator_open(binaries->locator, &file, &binary, &ignored);
	return binary
		       ?: build_id_cache_open(file.build_id, file.build_id_size,
					      strcmp(id->path, VDSO_PATH) == 0 ? "vdso" : "elf");
}

/* /proc gives no build ids, and the kernel gives one only if that part of the file is in memory. */
static void complete_id(struct module_id *id, const struct binary *binary)
{
	size_t size;
	const uint8_t *bytes = binary_build_id(binary, &size);

	if (!id->build_id.size && size && size <= BUILD_ID_MAX_BYTES) {
		id->build_id.size = size;
		memcpy(id->build_id.bytes, bytes, size);
		id->inode = 0;
	}
}

int binaries_open(struct binaries *binaries, struct event *mmap, struct cb_error *err)
{
	struct module_id *id = &mmap->mmap.module;

	if (mmap->pid == KERNEL_PID || module_id_is_anonymous(id))
		return 0;

	struct cached_binary *entry = use_entry(binaries, id);

	/* Without a build id, only a new look tells whether this is the file that we have. */
	if (entry && !(entry->binary && id->build_id.size && binary_is_unchanged(entry->binary))) {
		int error;
		scoped(binary) struct binary *binary = locate(binaries, mmap, &error);

		if (!binary) {
			binaries->missed += error != -ENOEXEC && !entry->error;
			entry->error = error;
			return 0;
		}
		complete_id(id, binary);
		entry = binaries_add(binaries, id, binary);
	}
	if (!entry)
		return error_no_memory(err);
	mmap->mmap.binary = entry->binary;
	return 0;
}

struct cached_binary *binaries_find(struct binaries *binaries, uint32_t pid,
				    const struct mapping *mapping)
{
	const struct module_id *id = &mapping->module->id;
	struct cached_binary *entry = use_entry(binaries, id);

	if (!entry || entry->binary || entry->error)
		return entry;

	struct event mmap = mapping_event(&(struct process){ .public.pid = pid }, mapping, 0);
	scoped(binary) struct binary *binary = locate(binaries, &mmap, &entry->error);

	binaries->missed += !binary && entry->was_open;
	return binary ? binaries_add(binaries, id, binary) : entry;
}

static void mark_mapped(struct binaries *binaries, const struct process *process)
{
	mappings_for_each(mapping, process->mappings) {
		const struct module *module = mapping->module;
		struct cached_binary *entry =
			module->is_anonymous ? NULL : binaries_peek(binaries, &module->id);

		if (entry)
			entry->mapped_ns = 0;
	}
}

void binaries_expire(struct binaries *binaries, const struct processes *processes, uint64_t now_ns)
{
	scoped(vec) VEC(struct cached_binary *) idle = {};

	if (now_ns - binaries->expired_ns < EXPIRY_PERIOD_NS)
		return;
	binaries->expired_ns = now_ns;
	locator_expire(binaries->locator);
	map_for_each(slot, &processes->by_pid)
		mark_mapped(binaries, slot->value);
	map_for_each(slot, &binaries->entries) {
		struct cached_binary *entry = slot->value;

		entry->mapped_ns = entry->mapped_ns ?: now_ns;
		if (entry->mapped_ns + LINGER_NS <= now_ns)
			(void)vec_push(&idle, entry);
	}
	vec_for_each(entry, &idle) {
		close_entry(binaries, *entry);
		free(map_remove(&binaries->entries, (*entry)->key));
	}
}

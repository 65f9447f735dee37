#include "binary/binaries.h"

#include "base/numbers.h"
#include "base/text.h"
#include "binary/build_id_cache.h"
#include "binary/vdso.h"

/* A build runs the same programs again and again, often too briefly for us to find their files. */
#define LINGER_NS NS_PER_S
#define LONG_AGO_NS 1 /* for a mapping whose time is not known */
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
		map_get_or_add(&binaries->entries, key, binaries->entry_bytes);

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
static struct binary *locate(struct binaries *binaries, const struct event *event,
			     struct binary *previous, int *error)
{
	const struct module_id *id = &event->mmap.module;
	struct mapped_file file = { .pid = binaries->is_live ? event->pid : 0,
				    .start = event->mmap.start,
				    .end = event->mmap.start + event->mmap.size,
				    .path = id->path,
				    .build_id = id->build_id.bytes,
				    .build_id_size = id->build_id.size,
				    .inode = id->inode,
				    .mapped_ns = event->time_ns,
				    .previous = previous };
	struct binary *binary = NULL;
	struct cb_error ignored;

	*error = locator_open(binaries->locator, &file, &binary, &ignored);
	return binary
		       ?: build_id_cache_open(file.build_id, file.build_id_size,
					      strcmp(id->path, VDSO_PATH) == 0 ? "vdso" : "elf");
}

/* /proc gives no build ids, and the kernel does not always. */
static void complete_id(struct module_id *id, const struct binary *binary)
{
	uint64_t version = file_version(binary_origin(binary));
	size_t size;
	const uint8_t *bytes = binary_build_id(binary, &size);

	if (id->build_id.size)
		return;
	/* Only a build id tells readers that a memfd holds a program, and not JIT code. */
	if (!size && module_id_is_anonymous(id)) {
		bytes = (const uint8_t *)&version;
		size = sizeof(version);
	}
	if (size && size <= BUILD_ID_MAX_BYTES) {
		id->build_id.size = size;
		memcpy(id->build_id.bytes, bytes, size);
		id->inode = 0;
	} else {
		/* A file that is overwritten keeps its path and its inode, yet is another module.
		 */
		id->inode = (uint32_t)id->inode | version << 32;
	}
}

/* Looks for the file. One without a build id must be looked at again each time that it is mapped.
 */
static struct cached_binary *open_anew(struct binaries *binaries, struct event *mmap)
{
	struct module_id *id = &mmap->mmap.module;
	/* This stands for "whichever file was last found by that inode", which no mapping means. */
	struct module_id latest = { .path = id->path, .inode = ~id->inode };
	const struct cached_binary *previous = binaries_peek(binaries, &latest);
	int error;
	scoped(binary) struct binary *binary =
		locate(binaries, mmap, previous ? previous->binary : NULL, &error);

	if (binary) {
		if (!id->build_id.size && !binaries_add(binaries, &latest, binary))
			return NULL;
		complete_id(id, binary);
		return binaries_add(binaries, id, binary);
	}

	struct cached_binary *entry = use_entry(binaries, id);

	if (entry && !(entry->binary && binary_is_unchanged(entry->binary))) {
		close_entry(binaries, entry);
		binaries->missed +=
			error != -ENOEXEC && !entry->error && !module_id_is_anonymous(id);
		entry->error = error;
	}
	return entry;
}

int binaries_open(struct binaries *binaries, struct event *mmap, struct cb_error *err)
{
	const struct module_id *id = &mmap->mmap.module;
	/* A memfd holds either JIT code or a program, which a build id would have shown. */
	bool is_memfd = starts_with(id->path, "/memfd:");

	if (mmap->pid == KERNEL_PID || (module_id_is_anonymous(id) && !is_memfd))
		return 0;

	struct cached_binary *entry = binaries_peek(binaries, id);

	if (entry && is_memfd && entry->error == -ENOEXEC)
		return 0;
	if (entry && entry->binary && id->build_id.size && binary_is_unchanged(entry->binary))
		entry = use_entry(binaries, id);
	else
		entry = open_anew(binaries, mmap);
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

	struct event mmap =
		mapping_event(&(struct process){ .public.pid = pid }, mapping, LONG_AGO_NS);
	scoped(binary) struct binary *binary = locate(binaries, &mmap, NULL, &entry->error);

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

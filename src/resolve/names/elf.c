#include "resolve/names/elf.h"

#include "base/clock.h"
#include "binary/binaries.h"
#include "binary/build_id_cache.h"
#include "binary/safe_open.h"
#include "binary/symbolizer.h"

#define MAX_OPEN_FILES 192
/* DWARF that was dropped for room is read again only after this many times what it had cost. */
#define RELOAD_FACTOR 20

struct limits {
	uint64_t table_bytes; /* for all files together, but for the largest DWARF */
	uint64_t dwarf_bytes; /* for one file, unpacked */
	uint64_t parse_ns;    /* for one lookup in DWARF */
	uint64_t fetch_ns;
	uint64_t all_fetches_ns;
};

static const struct limits live_limits = { 36 * MIB, 256 * MIB, 5 * NS_PER_S, 2 * NS_PER_S,
					   10 * NS_PER_S };
static const struct limits file_limits = { 2 * GIB, GIB, 60 * NS_PER_S, 60 * NS_PER_S,
					   300 * NS_PER_S };

/* Our entry in the cache of binaries. */
struct named_file {
	struct cached_binary cached;
	struct symbolizer *symbolizer; /* NULL until a frame needs it */
	size_t bytes;
	uint64_t longest_lookup_ns;
	uint64_t no_lines_until_ns;
	bool had_frames;
	bool is_saved;
	bool is_overwritten;
};

struct file_names {
	struct namer_options options;
	const struct limits *limits;
	struct binaries binaries;
	size_t bytes;
	uint64_t generation;
	struct sandbox sandbox;
	struct debuginfod debuginfod;
	struct cache_writer *cache_writer;
	struct code_locations locations;
};

static bool host_has(const struct binary *binary)
{
	scoped(binary) struct binary *other = NULL;
	scoped(found_file) struct found_file found;

	if (!safe_inspect(safe_resolve(OUR_ROOT, binary_path(binary), 0), &found))
		return false;
	if (file_version(&found.status) == file_version(binary_origin(binary)))
		return true;
	return found.is_local && found_file_open(&found, "", 0, false, &other) == 0 &&
	       binary_is_same(binary, other);
}

/* Asked at a file's first frame and again at the end, since it may be deleted in between. */
static void save_if_unreachable(struct file_names *files, struct named_file *file)
{
	struct binary *binary = file->cached.binary;
	struct binary *debug = file->symbolizer ? symbolizer_debug_file(file->symbolizer) : NULL;
	size_t id_size;

	binary_build_id(binary, &id_size);
	if (!files->options.save_binaries || !file->had_frames || file->is_saved || !id_size ||
	    binary_path(binary)[0] != '/' || host_has(binary))
		return;
	if (!files->cache_writer)
		files->cache_writer = cache_writer_create();
	if (!files->cache_writer)
		return;
	file->is_saved = true;
	cache_writer_add(files->cache_writer, binary, "elf");
	if (debug && !root_folder_is_ours(binary_root(debug)))
		cache_writer_add(files->cache_writer, debug, "debug");
}

static void recount(struct file_names *files, struct named_file *file)
{
	files->bytes -= file->bytes;
	file->bytes = file->symbolizer ? symbolizer_bytes(file->symbolizer) : 0;
	files->bytes += file->bytes;
}

static void release(void *files, struct cached_binary *entry)
{
	struct named_file *file = (struct named_file *)entry;

	save_if_unreachable(files, file);
	symbolizer_destroy(move(file->symbolizer));
	recount(files, file);
	*file = (struct named_file){ .cached = *entry };
}

int file_names_create(const struct namer_options *options, struct file_names **out,
		      struct cb_error *err)
{
	scoped(free) struct file_names *files = calloc(1, sizeof(*files));

	if (!files)
		return error_no_memory(err);
	files->options = *options;
	files->limits = options->is_live ? &live_limits : &file_limits;
	files->sandbox.timeout_ns = files->limits->parse_ns;
	files->sandbox.max_memory_bytes =
		files->limits->table_bytes + 3 * files->limits->dwarf_bytes;
	files->debuginfod.wait_per_file_ns = files->limits->fetch_ns;
	files->debuginfod.wait_left_ns = files->limits->all_fetches_ns;
	files->binaries = (struct binaries){ .is_live = options->is_live,
					     .entry_bytes = sizeof(struct named_file),
					     .max_open = MAX_OPEN_FILES,
					     .release = release,
					     .context = files };
	TRY(binaries_init(&files->binaries, err));
	*out = move(files);
	return 0;
}

void file_names_destroy(struct file_names *files)
{
	if (!files)
		return;
	binaries_deinit(&files->binaries);
	cache_writer_destroy(files->cache_writer);
	sandbox_deinit(&files->sandbox);
	debuginfod_deinit(&files->debuginfod);
	free(files);
}

int file_names_add(struct file_names *files, struct module *module, struct binary *binary,
		   struct cb_error *err)
{
	const struct cached_binary *old = binaries_peek(&files->binaries, &module->id);

	if (old && old->error)
		files->generation++;
	return binaries_add(&files->binaries, &module->id, binary) ? 0 : error_no_memory(err);
}

static bool has_tables(const struct cached_binary *entry)
{
	return ((const struct named_file *)entry)->symbolizer;
}

static bool has_dwarf(const struct cached_binary *entry)
{
	return has_tables(entry) &&
	       symbolizer_dwarf_bytes(((const struct named_file *)entry)->symbolizer);
}

/* A service's own DWARF may be larger than the budget, and would be read again and again. */
static bool is_over_budget(const struct file_names *files)
{
	size_t largest = 0;

	if (files->bytes <= files->limits->table_bytes)
		return false;
	map_for_each(slot, &files->binaries.entries) {
		const struct named_file *file = slot->value;

		if (file->symbolizer)
			largest = max_u64(largest, symbolizer_dwarf_bytes(file->symbolizer));
	}
	return files->bytes - largest > files->limits->table_bytes;
}

/* DWARF goes first, being large and the lesser loss. The file in use keeps its symbols. */
static void make_room(struct file_names *files, const struct named_file *in_use)
{
	while (is_over_budget(files)) {
		struct named_file *file = (void *)binaries_least_used(&files->binaries, has_dwarf);

		if (file) {
			symbolizer_drop_dwarf(file->symbolizer);
			if (files->options.is_live)
				file->no_lines_until_ns =
					monotonic_ns() + RELOAD_FACTOR * file->longest_lookup_ns;
		} else {
			file = (void *)binaries_least_used(&files->binaries, has_tables);
			if (!file || file == in_use)
				return;
			symbolizer_destroy(move(file->symbolizer));
		}
		recount(files, file);
	}
}

static int look_up(struct file_names *files, struct named_file *file, uint64_t offset,
		   struct cb_error *err)
{
	uint64_t start_ns = monotonic_ns();
	bool wants_lines = start_ns >= file->no_lines_until_ns;

	if (!file->symbolizer)
		file->symbolizer =
			symbolizer_create(file->cached.binary, &files->sandbox, &files->debuginfod);
	if (!file->symbolizer)
		return error_no_memory(err);
	symbolizer_find(file->symbolizer, offset, wants_lines ? files->limits->dwarf_bytes : 0,
			&files->locations);
	file->longest_lookup_ns = max_u64(file->longest_lookup_ns, monotonic_ns() - start_ns);
	if (!file->had_frames) {
		file->had_frames = true;
		save_if_unreachable(files, file);
	}
	recount(files, file);
	make_room(files, file);
	return 0;
}

int file_names_find(struct file_names *files, const struct wanted_frame *frame,
		    const struct code_locations **out, struct cb_error *err)
{
	uint64_t missed = files->binaries.missed;
	struct named_file *file =
		(void *)binaries_find(&files->binaries, frame->event->pid, frame->mapping);

	*out = &files->locations;
	locations_clear(&files->locations);
	if (!file)
		return error_no_memory(err);
	if (!file->cached.binary)
		return files->options.is_live && files->binaries.missed != missed;
	TRY(look_up(files, file, instruction_offset(frame->offset, frame->is_exact), err));
	if (files->locations.count || file->is_overwritten)
		return 0;
	file->is_overwritten = !binary_is_unchanged(file->cached.binary);
	return files->options.is_live && file->is_overwritten;
}

int file_names_variable(struct file_names *files, uint32_t pid, const struct mapping *mapping,
			uint64_t address, char name[MAX_NAME_BYTES], struct cb_error *err)
{
	struct named_file *file = (void *)binaries_find(&files->binaries, pid, mapping);

	if (file && !file->cached.binary)
		return 0;
	if (file && !file->symbolizer)
		file->symbolizer =
			symbolizer_create(file->cached.binary, &files->sandbox, &files->debuginfod);
	if (!file || !file->symbolizer)
		return error_no_memory(err);
	symbolizer_find_variable(file->symbolizer, mapping->file_offset, address - mapping->start,
				 name);
	recount(files, file);
	make_room(files, file);
	return 0;
}

uint64_t file_names_generation(const struct file_names *files)
{
	return files->generation;
}

void file_names_expire(struct file_names *files, const struct processes *processes,
		       uint64_t time_ns)
{
	binaries_expire(&files->binaries, processes, time_ns);
}

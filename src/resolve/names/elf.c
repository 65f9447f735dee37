#include "resolve/names/elf.h"

#include "base/clock.h"
#include "binary/build_id_cache.h"
#include "binary/locator.h"
#include "binary/safe_open.h"
#include "binary/symbolizer.h"
#include "binary/vdso.h"

#define MAX_OPEN_FILES 192
#define EXPIRY_PERIOD_NS NS_PER_S
/* DWARF that was dropped for room is read again only after this many times what it had cost. */
#define RELOAD_FACTOR 20

struct limits {
	uint64_t table_bytes; /* for all files together */
	uint64_t dwarf_bytes; /* for one */
	uint64_t fetch_ns;
	uint64_t all_fetches_ns;
};

static const struct limits live_limits = { 36 * MIB, 24 * MIB, 2 * NS_PER_S, 10 * NS_PER_S };
static const struct limits file_limits = { 2 * GIB, GIB, 60 * NS_PER_S, 300 * NS_PER_S };

struct open_file {
	struct module *module;
	struct binary *binary;
	struct symbolizer *symbolizer; /* NULL until a frame needs it */
	size_t bytes;
	uint64_t last_use;
	uint64_t longest_lookup_ns;
	uint64_t no_lines_until_ns;
	bool is_wanted; /* since the last expiry */
	bool had_frames;
	bool is_saved;
};

/* The `data` of a module whose file cannot be had, and of one that we had and let go of. */
static char missing;
static char released;

struct file_names {
	struct namer_options options;
	const struct limits *limits;
	VEC(struct open_file *) open;
	size_t bytes;
	uint64_t uses;
	uint64_t generation;
	uint64_t expired_ns;
	struct locator *locator;
	struct debuginfod debuginfod;
	struct cache_writer *cache_writer;
	struct code_locations locations;
};

int file_names_create(const struct namer_options *options, struct file_names **out,
		      struct cb_error *err)
{
	scoped(free) struct file_names *files = calloc(1, sizeof(*files));

	if (!files)
		return error_no_memory(err);
	files->options = *options;
	files->limits = options->is_live ? &live_limits : &file_limits;
	files->debuginfod.wait_per_file_ns = files->limits->fetch_ns;
	files->debuginfod.wait_left_ns = files->limits->all_fetches_ns;
	TRY(locator_create(&files->locator, err));
	*out = move(files);
	return 0;
}

static struct open_file *open_file_of(const struct module *module)
{
	return module->data == &missing || module->data == &released ? NULL : module->data;
}

static bool host_has(const struct open_file *file)
{
	scoped(binary) struct binary *copy = safe_open_binary(OUR_ROOT, file->module->id.path);

	return copy && binary_is_same(file->binary, copy);
}

/* Asked at a file's first frame and again at the end, since it may be deleted in between. */
static void save_if_unreachable(struct file_names *files, struct open_file *file)
{
	struct binary *debug = file->symbolizer ? symbolizer_debug_file(file->symbolizer) : NULL;
	size_t id_size;

	binary_build_id(file->binary, &id_size);
	if (!files->options.save_binaries || !file->had_frames || file->is_saved || !id_size ||
	    file->module->id.path[0] != '/' || host_has(file))
		return;
	if (!files->cache_writer)
		files->cache_writer = cache_writer_create();
	if (!files->cache_writer)
		return;
	file->is_saved = true;
	cache_writer_add(files->cache_writer, file->binary, "elf");
	if (debug && binary_root(debug) != OUR_ROOT)
		cache_writer_add(files->cache_writer, debug, "debug");
}

static void recount(struct file_names *files, struct open_file *file)
{
	files->bytes -= file->bytes;
	file->bytes = file->symbolizer ? symbolizer_bytes(file->symbolizer) : 0;
	files->bytes += file->bytes;
}

static void release(struct file_names *files, struct open_file *file)
{
	save_if_unreachable(files, file);
	vec_for_each(slot, &files->open)
		if (*slot == file)
			*slot = files->open.items[--files->open.count];
	files->bytes -= file->bytes;
	file->module->data = &released;
	symbolizer_destroy(file->symbolizer);
	binary_unref(file->binary);
	free(file);
}

void file_names_destroy(struct file_names *files)
{
	if (!files)
		return;
	while (files->open.count)
		release(files, files->open.items[0]);
	vec_deinit(&files->open);
	cache_writer_destroy(files->cache_writer);
	debuginfod_deinit(&files->debuginfod);
	locator_destroy(files->locator);
	free(files);
}

static bool is_any(const struct open_file *file)
{
	return true;
}

static bool has_tables(const struct open_file *file)
{
	return file->symbolizer;
}

static bool has_dwarf(const struct open_file *file)
{
	return file->symbolizer && symbolizer_dwarf_bytes(file->symbolizer);
}

static struct open_file *least_used(const struct file_names *files,
				    bool (*is_eligible)(const struct open_file *))
{
	struct open_file *least = NULL;

	vec_for_each(file, &files->open)
		if (is_eligible(*file) && (!least || (*file)->last_use < least->last_use))
			least = *file;
	return least;
}

static void use(struct file_names *files, struct open_file *file)
{
	file->last_use = ++files->uses;
	file->is_wanted = true;
}

int file_names_add(struct file_names *files, struct module *module, struct binary *binary,
		   struct cb_error *err)
{
	struct open_file *file = open_file_of(module);

	if (file && binary_is_same(file->binary, binary) && binary_is_unchanged(file->binary)) {
		use(files, file);
		return 0;
	}
	/* Without a build id, a new file with the old one's path and inode is the same module. */
	if (module->data == &missing || (module->data && !module->id.build_id.size))
		files->generation++;
	if (!file && files->open.count == MAX_OPEN_FILES)
		file = least_used(files, is_any);
	if (file)
		release(files, file);
	file = calloc(1, sizeof(*file));
	if (!file || !vec_push(&files->open, file)) {
		free(file);
		return error_no_memory(err);
	}
	file->module = module;
	file->binary = binary_ref(binary);
	module->data = file;
	use(files, file);
	return 0;
}

static struct binary *locate(struct file_names *files, const struct wanted_frame *frame)
{
	const struct module_id *id = &frame->mapping->module->id;
	struct mapped_file mapped = { .pid = files->options.is_live ? frame->event->pid : 0,
				      .start = frame->mapping->start,
				      .end = frame->mapping->end,
				      .path = id->path,
				      .build_id = id->build_id.bytes,
				      .build_id_size = id->build_id.size,
				      .inode = id->inode };
	struct binary *binary;
	struct cb_error ignored;

	if (locator_open(files->locator, &mapped, &binary, &ignored) == 0)
		return binary;
	return build_id_cache_open(mapped.build_id, mapped.build_id_size,
				   strcmp(id->path, VDSO_PATH) == 0 ? "vdso" : "elf");
}

/* DWARF goes first, being large and the lesser loss. The file in use keeps its symbols. */
static void make_room(struct file_names *files, const struct open_file *in_use)
{
	while (files->bytes > files->limits->table_bytes) {
		struct open_file *file = least_used(files, has_dwarf);

		if (file) {
			symbolizer_drop_dwarf(file->symbolizer);
			if (files->options.is_live)
				file->no_lines_until_ns =
					monotonic_ns() + RELOAD_FACTOR * file->longest_lookup_ns;
		} else {
			file = least_used(files, has_tables);
			if (!file || file == in_use)
				return;
			symbolizer_destroy(move(file->symbolizer));
		}
		recount(files, file);
	}
}

static int look_up(struct file_names *files, struct open_file *file, uint64_t offset,
		   struct cb_error *err)
{
	uint64_t start_ns = monotonic_ns();
	bool wants_lines = !files->options.skip_lines && start_ns >= file->no_lines_until_ns;

	if (!file->symbolizer)
		file->symbolizer = symbolizer_create(file->binary, &files->debuginfod);
	if (!file->symbolizer)
		return error_no_memory(err);
	symbolizer_find(file->symbolizer, offset, wants_lines ? files->limits->dwarf_bytes : 0,
			&files->locations);
	file->longest_lookup_ns = max_u64(file->longest_lookup_ns, monotonic_ns() - start_ns);
	if (!file->had_frames) {
		file->had_frames = true;
		save_if_unreachable(files, file);
	}
	use(files, file);
	recount(files, file);
	make_room(files, file);
	return 0;
}

int file_names_find(struct file_names *files, const struct wanted_frame *frame,
		    const struct code_locations **out, struct cb_error *err)
{
	struct module *module = frame->mapping->module;

	*out = &files->locations;
	locations_clear(&files->locations);
	if (module->data == &missing)
		return 0;
	if (!open_file_of(module)) {
		scoped(binary) struct binary *binary = locate(files, frame);
		bool is_lost = module->data == &released && files->options.is_live;

		module->data = binary ? NULL : &missing;
		if (!binary)
			return is_lost;
		TRY(file_names_add(files, module, binary, err));
	}
	return look_up(files, module->data, instruction_offset(frame->offset, frame->is_exact),
		       err);
}

uint64_t file_names_generation(const struct file_names *files)
{
	return files->generation;
}

static void want_mapped(const struct process *process)
{
	vec_for_each(mapping, &process->mappings) {
		struct open_file *file = open_file_of(mapping->module);

		if (file)
			file->is_wanted = true;
	}
}

void file_names_expire(struct file_names *files, const struct processes *processes,
		       uint64_t time_ns)
{
	if (time_ns - files->expired_ns < EXPIRY_PERIOD_NS)
		return;
	files->expired_ns = time_ns;
	locator_expire(files->locator);
	map_for_each(slot, &processes->by_pid)
		want_mapped(slot->value);
	for (size_t i = files->open.count; i-- > 0;) {
		struct open_file *file = files->open.items[i];

		if (file->is_wanted)
			file->is_wanted = false;
		else
			release(files, file);
	}
}

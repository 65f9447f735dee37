#include "resolve/names/languages.h"

#include "base/numbers.h"
#include "binary/build_id_cache.h"
#include "binary/symbol_file.h"

/* The file is written whole each time, so the pause grows with it. */
#define PAUSE_NS (500 * NS_PER_MS)
#define PAUSE_NS_PER_SYMBOL (100 * NS_PER_US)

static struct binary *make_symbol_file(struct source_frames *frames, size_t count)
{
	scoped(symbol_file) struct symbol_file file = {};
	struct mmap_event mapping = source_frames_mapping(frames);

	for (uint64_t offset = 0; offset < count * SOURCE_FRAME_BYTES;
	     offset += SOURCE_FRAME_BYTES) {
		const struct source_location *location = source_frames_find(frames, offset);
		char name[MAX_NAME_BYTES];

		snprintf(name, sizeof(name), "%s (%s:%u)", location->function,
			 basename(location->file), location->line);
		if (!symbol_file_add(&file, location->line ? name : location->function, offset,
				     SOURCE_FRAME_BYTES))
			return NULL;
	}
	return symbol_file_finish(&file, &mapping.module, mapping.size);
}

static void save_symbols(struct language_names *names, struct language_module *module,
			 uint64_t time_ns)
{
	size_t count = module->frames ? source_frames_count(module->frames) : 0;

	if (!names->saves_symbols || count == module->saved_count || time_ns < module->next_save_ns)
		return;
	module->saved_count = count;
	module->next_save_ns = time_ns + PAUSE_NS + count * PAUSE_NS_PER_SYMBOL;

	scoped(binary) struct binary *file = make_symbol_file(module->frames, count);

	if (file && (names->cache_writer || (names->cache_writer = cache_writer_create())))
		cache_writer_add(names->cache_writer, file, "elf");
}

void language_names_tick(struct language_names *names, uint64_t time_ns)
{
	for (size_t i = 0; i < LANGUAGES; i++)
		save_symbols(names, &names->modules[i], time_ns);
}

void language_names_deinit(struct language_names *names)
{
	language_names_tick(names, INT64_MAX);
	cache_writer_destroy(names->cache_writer);
	for (size_t i = 0; i < LANGUAGES; i++)
		source_frames_unref(names->modules[i].frames);
}

void language_names_add(struct language_names *names, const struct module *module,
			struct source_frames *frames)
{
	if (frames && !names->modules[module->language].frames)
		names->modules[module->language].frames = source_frames_ref(frames);
}

const struct source_location *language_names_find(const struct language_names *names,
						  const struct wanted_frame *frame)
{
	struct source_frames *frames = names->modules[frame->mapping->module->language].frames;

	return frames ? source_frames_find(frames, frame->offset) : NULL;
}

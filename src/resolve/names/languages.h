/*
 * The namer's part for the modules of languages: see model/languages.h. For perf's sake it also
 * keeps a file with each module's symbols in the build-id cache. Live streams only.
 */
#pragma once

#include "model/source_frames.h"
#include "resolve/names/frame.h"

/* Set `saves_symbols` and leave the rest zero. */
struct language_names {
	bool saves_symbols;
	struct language_module {
		struct source_frames *frames;
		size_t saved_count;
		uint64_t next_save_ns;
	} modules[LANGUAGES];
	struct cache_writer *cache_writer;
};

/* Saves what is still unsaved. */
void language_names_deinit(struct language_names *names);

/* Takes the mapping of such a module. */
void language_names_add(struct language_names *names, const struct module *module,
			struct source_frames *frames);

/* NULL if there is none. */
const struct source_location *language_names_find(const struct language_names *names,
						  const struct wanted_frame *frame);

/* Saves new symbols now and then, for those who read a rotated file while we go on. */
void language_names_tick(struct language_names *names, uint64_t time_ns);

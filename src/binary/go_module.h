/* Finds the record through which Go's runtime knows its own tables (runtime.firstmoduledata). */
#pragma once

#include "binary/sections.h"

struct go_module {
	bool is_since_1_20; /* the layouts grew then */
	uint8_t pc_step;
	uint64_t function_count;
	uint64_t text_address;
	/* The rest are file offsets. */
	uint64_t names;
	uint64_t unit_files;
	uint64_t file_names;
	uint64_t pc_tables;
	uint64_t functions;
	uint64_t funcdata; /* 0 if unknown */
};

bool go_module_find(const struct sections *sections, struct go_module *module);

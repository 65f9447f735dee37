/* .eh_frame_hdr as linkers write it: every function's start, in order. */
#pragma once

#include "binary/sections.h"

/* Its offsets are from the section's own address. */
struct function_index {
	uint8_t encodings[4];
	int32_t frames;
	uint32_t count;
	struct {
		int32_t start, frame;
	} functions[];
};

/* To be freed. NULL if the file has none, or an unusual one. Sets `address` to the section's. */
struct function_index *function_index_load(const struct sections *sections, uint64_t *address);

/*
 * Gives libdw the sections of a file that lines need, and no others. Left to itself it would
 * inflate all of them, whatever their size, and open the paths that the file names.
 */
#pragma once

#include <elfutils/libdw.h>

#include "binary/sections.h"

struct dwarf_image {
	Dwarf *dwarf;
	Elf *elf;
	uint8_t *memory;
	size_t size;
	size_t copied_bytes; /* at the start of `memory`; the rest is mapped from the file */
};

/*
 * False if the file has no DWARF, or if it would take more than `max_bytes` of memory. Larger
 * sections are mapped instead, if they are not compressed and only root or our user could cut the
 * file short meanwhile. The image must be deinitialised either way.
 */
bool dwarf_image_init(struct dwarf_image *image, const struct sections *sections,
		      uint64_t max_bytes);
void dwarf_image_deinit(struct dwarf_image *image);

static inline bool dwarf_image_is_mapped(const struct dwarf_image *image)
{
	return image->copied_bytes < image->size;
}

/* Gives back the pages that have been read through the mapping. */
void dwarf_image_trim(const struct dwarf_image *image);

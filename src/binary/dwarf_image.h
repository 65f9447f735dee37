/*
 * Gives libdw the sections of a file that one task needs, and no others. Left to itself it would
 * inflate all of them, whatever their size, and open the paths that the file names.
 */
#pragma once

#include <elfutils/libdw.h>

#include "binary/binary.h"

struct dwarf_image {
	Dwarf *dwarf;
	Elf *elf;
	uint8_t *memory;
	size_t size;
	size_t copied_bytes; /* at the start of `memory`; the rest is mapped from the file */
};

/*
 * Each of these is false if the file has no such sections, or if they would take more than
 * `max_bytes` of memory, unpacked. The image must be deinitialised either way.
 *
 * This one is for lines. Large sections that are not compressed are mapped, and take no memory; but
 * then a file that is cut short kills the process.
 */
bool dwarf_image_init(struct dwarf_image *image, const struct binary *binary, uint64_t max_bytes);

/* For .debug_frame. */
bool dwarf_image_init_frames(struct dwarf_image *image, const struct binary *binary,
			     uint64_t max_bytes);

/* For a .dwo file, whose table of addresses is in the `program`, from `address_base` on. */
bool dwarf_image_init_split(struct dwarf_image *image, const struct binary *binary,
			    const struct dwarf_image *program, uint64_t address_base,
			    uint64_t max_bytes);

void dwarf_image_deinit(struct dwarf_image *image);

static inline bool dwarf_image_is_mapped(const struct dwarf_image *image)
{
	return image->copied_bytes < image->size;
}

/* Gives back the pages that have been read through the mapping. */
void dwarf_image_trim(const struct dwarf_image *image);

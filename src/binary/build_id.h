/* GNU build ids: finding one among ELF notes, and spelling it as a path. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define LONGEST_BUILD_ID_BYTES 64

/* Points into `notes`; NULL without a build id. `alignment` is that of their segment. */
const uint8_t *build_id_in_notes(const void *notes, size_t notes_size, uint64_t alignment,
				 size_t *size);

struct build_id_path {
	char text[2 * LONGEST_BUILD_ID_BYTES + 2];
};

/* "ab/cdef01", as in every .build-id folder. */
struct build_id_path build_id_path(const uint8_t *id, size_t size);

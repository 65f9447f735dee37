#include "binary/build_id.h"

#include <elf.h>
#include <stdio.h>

#include "base/cursor.h"
#include "base/numbers.h"

static void skip_padding(struct cursor *in, uint64_t alignment)
{
	cursor_take(in, align_up(in->position, alignment == 8 ? 8 : 4) - in->position);
}

const uint8_t *build_id_in_notes(const void *notes, size_t notes_size, uint64_t alignment,
				 size_t *size)
{
	struct cursor in = cursor_over(notes, notes_size, 0, false);

	while (cursor_left(&in)) {
		uint32_t name_size = cursor_u32(&in);
		uint32_t id_size = cursor_u32(&in);
		uint32_t type = cursor_u32(&in);
		const void *name = cursor_take(&in, name_size);

		skip_padding(&in, alignment);

		const uint8_t *id = cursor_take(&in, id_size);

		if (!in.missing_bytes && type == NT_GNU_BUILD_ID && name_size == sizeof("GNU") &&
		    memcmp(name, "GNU", name_size) == 0 && id_size &&
		    id_size <= LONGEST_BUILD_ID_BYTES) {
			*size = id_size;
			return id;
		}
		skip_padding(&in, alignment);
	}
	return NULL;
}

struct build_id_path build_id_path(const uint8_t *id, size_t size)
{
	struct build_id_path path = {};
	char *end = path.text;

	for (size_t i = 0; i < min_u64(size, LONGEST_BUILD_ID_BYTES); i++)
		end += sprintf(end, i ? "%02x" : "%02x/", id[i]);
	return path;
}

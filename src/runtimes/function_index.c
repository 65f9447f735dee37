#include "runtimes/function_index.h"

#include <string.h>

#include "base/numbers.h"
#include "base/scoped.h"

#define MAX_INDEX_BYTES (16 * MIB)

struct function_index *function_index_load(const struct sections *sections, uint64_t *address)
{
	static const uint8_t usual_encodings[] = { 1, 0x1b, 0x03, 0x3b };
	const Elf64_Shdr *section = sections_find(sections, ".eh_frame_hdr");
	scoped(free) struct function_index *index =
		sections_load(sections, section, MAX_INDEX_BYTES);

	if (!index || section->sh_size < sizeof(*index) ||
	    memcmp(index->encodings, usual_encodings, sizeof(usual_encodings)) != 0 ||
	    index->count > (section->sh_size - sizeof(*index)) / sizeof(*index->functions))
		return NULL;
	*address = section->sh_addr;
	return move(index);
}

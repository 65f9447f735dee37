#include "binary/mini_debug.h"

#include <lzma.h>

#include "base/numbers.h"

#define MAX_PACKED_BYTES (4 * MIB)
#define MAX_UNPACKED_BYTES (16 * MIB)
/* xz -9 asks for a dictionary of 64 MB, and touches only as much of it as it unpacks. */
#define MAX_DECODER_BYTES (80 * MIB)

struct binary *mini_debug_open(const struct sections *sections)
{
	const Elf64_Shdr *section = sections_find(sections, ".gnu_debugdata");
	scoped(free) uint8_t *packed = sections_load(sections, section, MAX_PACKED_BYTES);
	scoped(free) uint8_t *unpacked = packed ? malloc(MAX_UNPACKED_BYTES) : NULL;
	uint64_t limit = MAX_DECODER_BYTES;
	size_t used = 0;
	size_t size = 0;

	if (!unpacked || lzma_stream_buffer_decode(&limit, 0, NULL, packed, &used, section->sh_size,
						   unpacked, &size, MAX_UNPACKED_BYTES) != LZMA_OK)
		return NULL;
	return binary_from_bytes(unpacked, size, ".gnu_debugdata");
}

#include "runtimes/python/cold_part.h"

#include <string.h>

#include "base/numbers.h"
#include "base/sorted.h"
#include "runtimes/function_index.h"

#define MAX_FUNCTION_BYTES MIB
#define MIN_JUMPS 8 /* bytes that only look like a jump lead to scattered places */

/* Whether four bytes hold the distance of a jump. If so, sets `distance` to that from their start.
 */
static bool is_jump(const uint8_t *code, size_t at, uint16_t machine, int64_t *distance)
{
	int32_t word;

	memcpy(&word, code + at, sizeof(word));
	if (machine == EM_AARCH64) {
		*distance = (int32_t)((uint32_t)word << 6) / 16;
		return at % 4 == 0 && (uint32_t)word >> 26 == 5;
	}
	*distance = word + 4LL;
	return code[at - 1] == 0xe9 || (code[at - 2] == 0x0f && code[at - 1] >> 4 == 8);
}

/* A tail call leads to a function's start. Only its own cold part is jumped into the middle of. */
struct address_range find_cold_part(const struct sections *sections, const Elf64_Sym *function)
{
	uint64_t base;
	scoped(free) struct function_index *index = function_index_load(sections, &base);
	size_t size = min_u64(function->st_size, MAX_FUNCTION_BYTES);
	uint16_t machine = binary_machine(sections->binary);
	uint64_t offset;

	if (!index)
		return (struct address_range){};

	scoped(free) uint8_t *code = malloc(size + 1);
	scoped(free) uint32_t *jumps = calloc(index->count + 1, sizeof(*jumps));
	uint32_t best = 0;

	if (!code || !jumps || !binary_offset(sections->binary, function->st_value, &offset) ||
	    !binary_read(sections->binary, offset, code, size))
		return (struct address_range){};
	for (size_t at = 2; at + 4 <= size; at++) {
		int64_t distance;

		if (!is_jump(code, at, machine, &distance) || at + distance < size)
			continue;

		int64_t target = function->st_value - base + at + distance;
		uint32_t next = count_up_to_in(index->functions, index->count, start, target);

		if (next && next < index->count && index->functions[next - 1].start != target &&
		    ++jumps[next] > jumps[best])
			best = next;
	}
	if (jumps[best] < MIN_JUMPS)
		return (struct address_range){};

	int64_t start = index->functions[best - 1].start;

	return (struct address_range){ base + start, index->functions[best].start - start };
}

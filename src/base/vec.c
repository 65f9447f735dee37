#include "base/vec.h"

#include "base/numbers.h"

bool vec_grow(void *items_pointer, size_t *capacity, size_t count, size_t more, size_t item_size)
{
	size_t needed;
	void *items;

	if (__builtin_add_overflow(count, more, &needed))
		return false;
	needed = max_u64(needed, max_u64(8, 2 * *capacity));
	memcpy(&items, items_pointer, sizeof(items));
	items = reallocarray(items, needed, item_size);
	if (!items)
		return false;
	memcpy(items_pointer, &items, sizeof(items));
	*capacity = needed;
	return true;
}

void cleanup_vec(void *vec)
{
	VEC(void) any;

	memcpy(&any, vec, sizeof(any));
	free(any.items);
	memset(vec, 0, sizeof(any));
}

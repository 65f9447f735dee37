#include "base/cursor.h"

#include <inttypes.h>

struct cursor cursor_split(struct cursor *in, uint64_t size)
{
	uint64_t offset = cursor_offset(in);
	const void *bytes = cursor_take(in, size);

	return cursor_over(bytes, bytes ? size : 0, offset, in->swap);
}

const char *cursor_string(struct cursor *in)
{
	size_t left = cursor_left(in);
	size_t length = left ? strnlen((const char *)in->bytes + in->position, left) : 0;
	const char *string = cursor_take(in, length + 1);

	return string ? string : "";
}

int cursor_check(const struct cursor *in, const char *what, struct cb_error *err)
{
	if (!in->missing_bytes)
		return 0;
	return error_set(err, -EBADMSG, "%s at offset %#" PRIx64 " ends %" PRIu64 " bytes early",
			 what, in->file_offset, in->missing_bytes);
}

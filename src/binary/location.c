#include "binary/location.h"

#include <string.h>

static const char *copy_text(struct code_locations *locations, const char *text)
{
	size_t length = strnlen(text, MAX_NAME_BYTES - 1);
	char *copy = locations->text + locations->text_bytes;

	if (length >= sizeof(locations->text) - locations->text_bytes)
		return NULL;
	memcpy(copy, text, length);
	copy[length] = '\0';
	locations->text_bytes += length + 1;
	return copy;
}

bool locations_add(struct code_locations *locations, const char *function, const char *file,
		   uint32_t line)
{
	struct code_location location = { copy_text(locations, function),
					  copy_text(locations, file), line };

	if (!location.function || !location.file || locations->count == MAX_LOCATIONS)
		return false;
	locations->items[locations->count++] = location;
	return true;
}

#include "syscalls/details.h"

#include <stdlib.h>

/* In COBS, each run of bytes that are not zero follows its length plus one. A zero comes between
 * two runs, unless the first has the greatest length. */
#define LONGEST_RUN_CODE 0xff

char *detail_pack(char *out, char slot, bool is_cut, enum detail_type type, const void *bytes,
		  size_t size)
{
	const char *in = bytes;

	*out++ = slot;
	*out++ = is_cut ? '~' : '=';
	*out++ = (char)type;

	char *code = out++;

	for (size_t i = 0; i != size; i++) {
		if (in[i])
			*out++ = in[i];
		if (!in[i] || out - code == LONGEST_RUN_CODE) {
			*code = (char)(out - code);
			code = out++;
		}
	}
	*code = (char)(out - code);
	*out++ = '\0';
	return out;
}

size_t detail_unpack(const struct detail *detail, void *out, size_t capacity)
{
	const uint8_t *in = (const uint8_t *)detail->text;
	uint8_t *bytes = out;
	size_t size = 0;

	if (!*in++)
		return 0;
	while (*in && size < capacity) {
		uint8_t code = *in++;

		for (uint8_t i = 1; i < code && *in && size < capacity; i++)
			bytes[size++] = *in++;
		if (*in && code != LONGEST_RUN_CODE && size < capacity)
			bytes[size++] = 0;
	}
	return size;
}

bool details_seek(struct details *rest, char slot, enum detail_type type, struct detail *out)
{
	while (details_next(rest, out))
		if (out->slot == slot && *out->text == (char)type)
			return true;
	return false;
}

size_t details_unpack(struct details details, char slot, enum detail_type type, void *out,
		      size_t capacity)
{
	struct detail detail;

	return details_seek(&details, slot, type, &detail) ? detail_unpack(&detail, out, capacity)
							   : 0;
}

int32_t detail_listed_fd(const struct detail *detail, const char **name)
{
	char *end;
	long fd = strtol(detail->text + 1, &end, 10);

	*name = end + (*end == ' ');
	return (int32_t)fd;
}

#include "base/text.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistr.h>

static bool acts_on_terminal(ucs4_t c)
{
	return c < 0x20 || (c >= 0x7f && c <= 0x9f) || (c >= 0x2028 && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069);
}

static void print_escape(FILE *out, uint8_t byte)
{
	static const char bytes[] = "\n\r\t\\\"";
	const char *known = strchr(bytes, byte);

	if (known)
		fprintf(out, "\\%c", "nrt\\\""[known - bytes]);
	else
		fprintf(out, "\\x%02x", byte);
}

/* With `also` NULL, every valid character passes. */
static void print(FILE *out, const char *text, const char *also)
{
	const uint8_t *run = (const uint8_t *)text;
	const uint8_t *at = run;

	while (*at) {
		ucs4_t c = *at;
		int length = c < 0x80 ? 1 : u8_strmbtouc(&c, at);
		bool special = also && (acts_on_terminal(c) || c == '\\' ||
					(c < 0x80 && *also && strchr(also, (int)c)));

		if (length > 0 && !special) {
			at += length;
			continue;
		}
		fwrite(run, 1, at - run, out);
		print_escape(out, *at);
		run = ++at;
	}
	fwrite(run, 1, at - run, out);
}

static char *print_to_string(const char *text, const char *also)
{
	char *string = NULL;
	size_t size;
	FILE *out = open_memstream(&string, &size);

	if (!out)
		return NULL;
	print(out, text, also);
	if (fclose(out) == 0)
		return string;
	free(string);
	return NULL;
}

void text_print(FILE *out, const char *text, const char *also)
{
	print(out, text, also ? also : "");
}

char *text_escape(const char *text, const char *also)
{
	return print_to_string(text, also ? also : "");
}

char *text_to_utf8(const char *text)
{
	return u8_check((const uint8_t *)text, strlen(text)) ? print_to_string(text, NULL)
							     : strdup(text);
}

void text_print_json(FILE *out, const char *text)
{
	putc_unlocked('"', out);
	for (const uint8_t *at = (const uint8_t *)text; *at;) {
		ucs4_t c = *at;
		int length = c < 0x80 ? 1 : u8_strmbtouc(&c, at);

		if (c == '"' || c == '\\')
			putc_unlocked('\\', out);
		if (length <= 0)
			fprintf(out, "\\\\x%02x", *at);
		else if (c >= ' ' && c <= '~')
			putc_unlocked((int)c, out);
		else if (c < 0x10000)
			fprintf(out, "\\u%04x", c);
		else /* a surrogate pair */
			fprintf(out, "\\u%04x\\u%04x", 0xd7c0 + (c >> 10), 0xdc00 + (c & 0x3ff));
		at += length > 0 ? length : 1;
	}
	putc_unlocked('"', out);
}

void text_from_units(const void *units, size_t count, size_t width, char *text, size_t size)
{
	const char *end = text + size - 1;

	for (size_t i = 0; i < count;) {
		ucs4_t character = ((const uint8_t *)units)[i];

		i += width == 1 ? 1
				: u16_mbtouc(&character, (const uint16_t *)units + i, count - i);

		int bytes =
			u8_uctomb((uint8_t *)text, character ? character : '?', (int)(end - text));

		if (bytes < 0)
			break;
		text += bytes;
	}
	*text = '\0';
}

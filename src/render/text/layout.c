#include "render/text/layout.h"

#include <string.h>
#include <unistr.h>
#include <uniwidth.h>

#include "base/numbers.h"
#include "base/scoped.h"
#include "base/text.h"

#define GAP 2
#define WRAP_INDENT 6

size_t shown_width(const char *text)
{
	const char *at = text;

	while (*at >= ' ' && *at <= '~' && *at != '\\')
		at++;
	if (!*at)
		return at - text;

	scoped(free) char *escaped = text_escape(text, NULL);

	return escaped ? (size_t)u8_strwidth((const uint8_t *)escaped, "UTF-8") : strlen(text);
}

size_t last_column_start(const struct column *columns)
{
	size_t start = GAP;

	for (; columns[1].title; columns++)
		start += columns->is_hidden ? 0 : abs(columns->width) + GAP;
	return start;
}

size_t print_cells(FILE *out, const struct column *columns, const char *const *cells)
{
	size_t used = 0;
	size_t start = GAP; /* where the next column should begin */

	for (; *cells; cells++, columns++) {
		if (columns->is_hidden)
			continue;

		size_t room = abs(columns->width);
		size_t width = shown_width(*cells);
		size_t at = columns->width > 0 && width < room ? start + room - width : start;

		start += room + GAP;
		if (!width)
			continue;
		if (at < used + GAP)
			at = used + GAP;
		fprintf(out, "%*s", (int)(at - used), "");
		text_print(out, *cells, NULL);
		used = at + width;
	}
	return used;
}

void print_titles(FILE *out, const struct column *columns)
{
	const char *titles[MAX_COLUMNS + 1] = {};

	for (size_t i = 0; i < MAX_COLUMNS && columns[i].title; i++)
		titles[i] = columns[i].title;
	print_cells(out, columns, titles);
	fputc('\n', out);
}

struct quantity format_share(uint64_t part, uint64_t whole)
{
	double percent = whole ? 100.0 * (double)part / (double)whole : 0;
	bool is_near_an_end = part && part != whole && (percent < 0.95 || percent >= 99.5);
	struct quantity share;

	if (is_near_an_end && percent < 0.05)
		return (struct quantity){ "<0.1%" };
	if (part < whole && percent > 99.9)
		percent = 99.9;
	snprintf(share.text, sizeof(share.text), "%.*f%%", is_near_an_end, percent);
	return share;
}

struct quantity some_count(uint64_t count)
{
	return count ? format_count(count) : (struct quantity){};
}

struct quantity some_duration(uint64_t ns)
{
	return ns ? format_duration(ns) : (struct quantity){};
}

struct quantity some_size(uint64_t bytes)
{
	return bytes ? format_size(bytes) : (struct quantity){};
}

struct quantity some_share(uint64_t part, uint64_t whole)
{
	return part ? format_share(part, whole) : (struct quantity){};
}

int count_lines(const char *text)
{
	int lines = 0;

	for (; (text = strchr(text, '\n')); text++)
		lines++;
	return lines;
}

int whole_prefix(const char *text, size_t most_bytes)
{
	size_t length = strnlen(text, most_bytes);

	while (length && (text[length] & 0xc0) == 0x80)
		length--;
	return (int)length;
}

/* How many bytes of the text's first line to print in `columns`: at least one character. */
static size_t fitting_bytes(const char *text, size_t columns)
{
	const uint8_t *start = (const uint8_t *)text;
	const uint8_t *at = start;
	size_t word_end = 0;
	size_t width = 0;
	ucs4_t character;

	for (const uint8_t *next; (next = u8_next(&character, at)) && character != '\n';
	     at = next) {
		if (character == ' ' && at > start && at[-1] != ' ')
			word_end = at - start;
		width += abs(uc_width(character, "UTF-8"));
		if (width > columns && at > start)
			return word_end ?: (size_t)(at - start);
	}
	return at - start;
}

void print_wrapped(FILE *out, const char *text, size_t columns)
{
	for (size_t indent = 0; *text;) {
		size_t bytes = fitting_bytes(text, less_or_zero(columns, indent)) ?: *text != '\n';
		size_t next_indent = indent ?: *text == ' ' ? WRAP_INDENT : GAP;

		fprintf(out, "%*s%.*s\n", (int)indent, "", (int)bytes, text);
		text += bytes + strspn(text + bytes, " ");
		indent = *text == '\n' ? 0 : next_indent;
		text += *text == '\n';
	}
}

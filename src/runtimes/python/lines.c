#include "runtimes/python/lines.h"

#include "base/cursor.h"

#define NO_LINE_STEP (-128)

/* What an entry holds, from 3.11 on. Kinds below the first of these stay on their line. */
enum {
	ENTRY_ONE_LINE = 10, /* and the next two: the line rises by 0, 1 or 2 */
	ENTRY_NO_COLUMNS = 13,
	ENTRY_LONG = 14,
	ENTRY_NO_LINE = 15,
};

struct search {
	struct cursor in;
	int64_t line;
	int64_t bytes_left; /* until the wanted instruction */
};

/* 3.9: pairs of steps, in bytes and in lines. The last line holds to the end. */
static bool search_steps(struct search *search)
{
	while (cursor_left(&search->in) >= 2) {
		if ((search->bytes_left -= cursor_u8(&search->in)) < 0)
			return true;
		search->line += (int8_t)cursor_u8(&search->in);
	}
	return false;
}

/* 3.10: pairs of a range's length and its line's step. */
static bool search_ranges(struct search *search)
{
	while (cursor_left(&search->in) >= 2) {
		search->bytes_left -= cursor_u8(&search->in);

		int step = (cursor_u8(&search->in) ^ 0x80) - 0x80;

		if (step != NO_LINE_STEP)
			search->line += step;
		if (search->bytes_left < 0) {
			search->line = step == NO_LINE_STEP ? 0 : search->line;
			return true;
		}
	}
	return false;
}

/* Six bits to a byte, low ones first. The lowest is the sign. */
static int64_t read_step(struct cursor *in)
{
	int64_t value = 0;
	uint8_t byte = 0x40;

	for (int shift = 0; shift < 36 && byte & 0x40; shift += 6) {
		byte = cursor_u8(in);
		value |= (int64_t)(byte & 0x3f) << shift;
	}
	return value & 1 ? -(value >> 1) : value >> 1;
}

/* From 3.11: entries of any length, of which only the first byte has its top bit set. */
static bool search_entries(struct search *search)
{
	while (cursor_left(&search->in)) {
		uint8_t first = cursor_u8(&search->in);
		int kind = first >> 3 & 15;

		if (!(first & 0x80))
			continue;
		if (kind == ENTRY_NO_COLUMNS || kind == ENTRY_LONG)
			search->line += read_step(&search->in);
		else if (kind >= ENTRY_ONE_LINE && kind != ENTRY_NO_LINE)
			search->line += kind - ENTRY_ONE_LINE;
		if ((search->bytes_left -= 2L * ((first & 7) + 1)) < 0) {
			search->line = kind == ENTRY_NO_LINE ? 0 : search->line;
			return !search->in.missing_bytes;
		}
	}
	return false;
}

uint32_t python_line(const struct python_lines *lines, int32_t position)
{
	struct search search = { cursor_over(lines->table, lines->bytes, 0, false),
				 lines->first_line, position };
	bool is_found = position < 0 || (lines->minor_version == 9    ? search_steps(&search)
					 : lines->minor_version == 10 ? search_ranges(&search)
								      : search_entries(&search));

	if (!is_found && lines->is_cut)
		return LINE_BEYOND_CUT;
	if (!is_found && lines->minor_version > 9)
		return 0;
	return search.line > 0 && search.line <= INT32_MAX ? search.line : 0;
}

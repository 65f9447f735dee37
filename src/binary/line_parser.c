#include "binary/line_parser.h"

#include "base/cursor.h"
#include "binary/debug_file.h"
#include "binary/lines.h"

/*
 * A question is an address, shifted left, and a bit that says whether a symbol covers it. An answer
 * is this, and then each location's line, function and file.
 */
struct answer_head {
	uint64_t bytes;
	uint32_t count;
	uint32_t wants_split_file; /* the one location has its folder and its name */
};

_Static_assert(sizeof(struct answer_head) + sizeof(struct code_locations) <= MAX_ANSWER_BYTES,
	       "an answer holds all locations");

static void *open_lines(struct binary *binary, struct binary *shared, uint64_t max_bytes)
{
	return lines_open(binary, shared, max_bytes);
}

static size_t answer_lines(void *lines, uint64_t question, struct binary *split_file, void *answer)
{
	struct code_locations found;
	uint64_t address = question >> 1;
	bool has_symbol = question & 1;
	char *end = (char *)answer + sizeof(struct answer_head);

	locations_clear(&found);

	bool wants_split_file =
		lines_want_split_file(lines, address, has_symbol, split_file, &found);

	if (!wants_split_file && !lines_find(lines, address, has_symbol ? "" : NULL, &found))
		locations_clear(&found);
	*(struct answer_head *)answer =
		(struct answer_head){ lines_bytes(lines), found.count, wants_split_file };
	for (const struct code_location *at = found.items; at < found.items + found.count; at++) {
		end = mempcpy(end, &at->line, sizeof(at->line));
		end = stpcpy(end, at->function) + 1;
		end = stpcpy(end, at->file) + 1;
	}
	return end - (char *)answer;
}

static void close_lines(void *lines)
{
	lines_close(lines);
}

static const struct parser lines_parser = { open_lines, answer_lines, close_lines };

void line_parser_open(struct line_parser *parser, const struct sections *sections,
		      uint64_t max_bytes, struct sandbox *sandbox, struct debuginfod *debuginfod)
{
	if (sections_find(sections, ".debug_info"))
		parser->file = (struct parsed_file){ sandbox, &lines_parser,
						     (struct binary *)sections->binary,
						     debug_file_find_shared(sections, debuginfod),
						     max_bytes };
}

void line_parser_close(struct line_parser *parser)
{
	parsed_file_close(&parser->file);
	binary_unref(parser->file.companion);
	*parser = (struct line_parser){};
}

/* Returns whether the answer asks for a split file. */
static bool ask(struct line_parser *parser, uint64_t address, const char *symbol,
		struct binary *split_file, struct code_locations *out)
{
	uint64_t answer[MAX_ANSWER_BYTES / sizeof(uint64_t)];
	size_t size = parsed_file_ask(&parser->file, address << 1 | !!symbol, split_file, answer,
				      sizeof(answer));
	struct cursor in = cursor_over(answer, size, 0, false);

	parser->bytes = cursor_u64(&in);
	/* A file whose DWARF could not be opened need not be asked again. */
	parser->file.has_failed |= !size;

	uint32_t count = cursor_u32(&in);
	bool wants_split_file = cursor_u32(&in);
	bool is_whole = true;

	locations_clear(out);
	while (count-- && is_whole) {
		uint32_t line = cursor_u32(&in);
		const char *function = cursor_string(&in);
		const char *file = cursor_string(&in);

		if (!count && symbol && !wants_split_file)
			function = symbol;
		is_whole = !in.missing_bytes && locations_add(out, function, file, line);
	}
	if (!is_whole)
		locations_clear(out);
	return wants_split_file && out->count;
}

bool line_parser_find(struct line_parser *parser, uint64_t address, const char *symbol,
		      struct code_locations *out)
{
	if (!parser->file.binary)
		return false;
	if (!ask(parser, address, symbol, NULL, out))
		return out->count;

	scoped(binary) struct binary *split_file =
		debug_file_find_split(parser->file.binary, out->items->function, out->items->file);

	return !ask(parser, address, symbol, split_file, out) && out->count;
}

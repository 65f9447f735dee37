/* Asks lines.h for a file's source lines from within a sandbox. For one thread. */
#pragma once

#include "binary/debuginfod.h"
#include "binary/location.h"
#include "binary/sandbox.h"
#include "binary/sections.h"

/* All zeroes is closed. */
struct line_parser {
	struct parsed_file file;
	size_t bytes; /* an estimate of the memory in use, which grows with each unit parsed */
};

/*
 * Does nothing if the file has no DWARF. `max_bytes` is as for dwarf_image_init(). `sandbox` and
 * `debuginfod` may be NULL. The file must outlive the parser.
 */
void line_parser_open(struct line_parser *parser, const struct sections *sections,
		      uint64_t max_bytes, struct sandbox *sandbox, struct debuginfod *debuginfod);
void line_parser_close(struct line_parser *parser);

/* As lines_find(). */
bool line_parser_find(struct line_parser *parser, uint64_t address, const char *symbol,
		      struct code_locations *out);

/*
 * The table that Go's runtime uses for its own tracebacks (.gopclntab), from Go 1.18 on. Stripping
 * leaves it in place. Only its index is held in memory. Addresses are those of the file's tables.
 */
#pragma once

#include "binary/location.h"
#include "binary/sections.h"

enum go_function_flags {
	GO_TOP_FRAME = 1 << 0, /* nothing called it */
	GO_WRITES_SP = 1 << 1, /* it moves to another stack, which the table cannot tell */
};

struct go_function {
	uint64_t entry;
	uint64_t end;
	uint8_t flags;
	/* The rest is private. */
	uint8_t funcdata_count;
	uint32_t name;
	uint32_t sp_table;
	uint32_t file_table;
	uint32_t line_table;
	uint32_t pcdata_count;
	uint32_t first_file;
	uint64_t pcdata_offset;
};

struct go_table;

/* NULL if the file has no such table. The binary must outlive the result. */
struct go_table *go_table_open(const struct sections *sections);
void go_table_close(struct go_table *table); /* accepts NULL */
size_t go_table_bytes(const struct go_table *table);

/* False for an address outside Go's functions, as in the C code of a cgo program. */
bool go_table_function(const struct go_table *table, uint64_t address, struct go_function *out);

bool go_function_name(const struct go_table *table, const struct go_function *function,
		      char name[MAX_NAME_BYTES]);

/* How far the stack pointer at `address` is below its value at the entry; -1 if unknown. */
int32_t go_function_frame_bytes(const struct go_table *table, const struct go_function *function,
				uint64_t address);

/* Adds the functions at `address`, with their lines. After a failure, `out` may hold a part. */
bool go_function_locations(const struct go_table *table, const struct go_function *function,
			   uint64_t address, struct code_locations *out);

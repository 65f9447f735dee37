/* The functions of one ELF symbol table. Their names stay in the file until they are asked for. */
#pragma once

#include "base/vec.h"
#include "binary/location.h"
#include "binary/sections.h"

struct symbol {
	uint64_t address;
	uint32_t size : 30;
	uint32_t is_local : 1;
	uint32_t is_resolver : 1; /* an ifunc, which has the name of what it chooses */
	uint32_t name;
};

/* All zeroes is an empty table. */
struct symbols {
	const struct binary *binary; /* borrowed */
	bool are_variables;	     /* set before loading: it then holds those, and no functions */
	uint64_t names_offset;
	VEC(struct symbol) all; /* by address */
};

/* Reads the table of `type` SHT_SYMTAB or SHT_DYNSYM. False if it has no function. */
bool symbols_load(struct symbols *symbols, const struct sections *sections, uint32_t type);
void symbols_deinit(struct symbols *symbols);

/*
 * The symbol whose size covers `address`, still mangled but without its version. Of several for
 * one function, the one that programmers call it by. NULL if there is none.
 */
const struct symbol *symbols_find(const struct symbols *symbols, uint64_t address,
				  char name[MAX_NAME_BYTES]);

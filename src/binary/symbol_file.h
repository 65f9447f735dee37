/* Makes an ELF file that holds a build id and symbols, and no code. */
#pragma once

#include "base/vec.h"
#include "binary/binary.h"
#include "model/event.h"

/* All zeroes is an empty one. */
struct symbol_file {
	VEC(Elf64_Sym) symbols;
	VEC(char) names;
};

void cleanup_symbol_file(struct symbol_file *file);

/* Addresses and file offsets are the same. False when out of memory. */
bool symbol_file_add(struct symbol_file *file, const char *name, uint64_t address, uint64_t size);

/* The file, in memory, for code of `size` bytes. NULL on any failure. */
struct binary *symbol_file_finish(const struct symbol_file *file, const struct module_id *id,
				  uint64_t size);

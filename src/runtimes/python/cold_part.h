/* Finds the rarely run code that the compiler moved out of a large function, with no symbol. */
#pragma once

#include "binary/sections.h"

struct address_range {
	uint64_t start, size;
};

/* Its size is 0 if there is none. */
struct address_range find_cold_part(const struct sections *sections, const Elf64_Sym *function);

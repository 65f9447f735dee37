/* The symbols that an ELF file exports, by name. Stripping leaves them. */
#pragma once

#include "binary/sections.h"

struct exports {
	struct sections sections; /* has the binary, which is borrowed */
	const Elf64_Shdr *table, *names, *hashes;
};

/* A 32-bit or damaged file exports nothing. */
void exports_init(struct exports *exports, const struct binary *binary);
void exports_deinit(struct exports *exports);

static inline void cleanup_exports(struct exports *exports)
{
	exports_deinit(exports);
}

/* False unless the file itself defines it. `symbol` may be NULL. */
bool exports_find(const struct exports *exports, const char *name, Elf64_Sym *symbol);

/* Whether the name of any symbol or library that the file has or needs matches a pattern. */
bool exports_mention(const struct exports *exports, const char *pattern);

/* Copies the first bytes of a variable's initial value. */
bool exports_read(const struct exports *exports, const char *name, void *bytes, size_t size);

/* The sections of an ELF file, read without libelf so that no size in it is taken on trust. */
#pragma once

#include "binary/binary.h"

struct sections {
	const struct binary *binary; /* borrowed */
	Elf64_Shdr *headers;	     /* in their 64-bit form */
	size_t count;
	char *names;
	size_t names_size;
};

/* A file whose table is missing or damaged has no sections. */
void sections_init(struct sections *sections, const struct binary *binary);
void sections_deinit(struct sections *sections);

static inline void cleanup_sections(struct sections *sections)
{
	sections_deinit(sections);
}

/* These give NULL for a section that is absent, empty or not within the file. */
const Elf64_Shdr *sections_at(const struct sections *sections, size_t index);
const Elf64_Shdr *sections_find(const struct sections *sections, const char *name);
const Elf64_Shdr *sections_find_type(const struct sections *sections, uint32_t type);

/* A section's bytes and a NUL, for the caller to free. NULL for NULL, or above `max_bytes`. */
void *sections_load(const struct sections *sections, const Elf64_Shdr *section, uint64_t max_bytes);

/* Calls `visit` on each entry of a table until it returns false. */
void sections_scan(const struct sections *sections, const Elf64_Shdr *section, size_t entry_size,
		   bool (*visit)(void *context, const void *entry), void *context);

/* Reads a string at a file offset, and cuts it to fit. False if it is empty or cannot be read. */
bool binary_read_string(const struct binary *binary, uint64_t offset, char *text, size_t size);

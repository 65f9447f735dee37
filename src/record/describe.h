/* Turns what the kernel fetched for a call into its details. */
#pragma once

#include "base/vec.h"
#include "record/definitions.h"

/* Items in the encoding of struct details. */
typedef VEC(char) detail_text;

/*
 * For the table of definitions: the details of a call whose first argument is this file. Most calls
 * have no others, and borrow these. NULL when out of memory.
 */
struct definition *describe_file(const struct file_record *file);

static inline const char *described_name(const struct definition *file)
{
	return (const char *)file->data + 2;
}

/* The details lie in `space` or in `files`, until either changes. False when out of memory. */
bool describe_items(detail_text *space, struct definitions *files, const void *items, size_t bytes,
		    struct details *out);

/* Appends what an exec's entry could not read, from the record of the exec itself. */
bool describe_exec(detail_text *out, const struct task_record *exec, size_t bytes);

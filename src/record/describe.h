/* Turns what the kernel fetched for a call into its details. */
#pragma once

#include "base/vec.h"
#include "record/known.h"

/* Items in the encoding of struct details. */
typedef VEC(char) detail_text;

/* The name of a file, for the table of known ids. NULL when out of memory. */
struct known *describe_file(const struct file_record *file);

/* These append to `out`, and return false when out of memory. */
bool describe_items(detail_text *out, struct known_table *files, const void *items, size_t bytes);

/* What an exec's entry could not read, from the record of the exec itself. */
bool describe_exec(detail_text *out, const struct task_record *exec, size_t bytes);

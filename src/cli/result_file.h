/*
 * A file that a command makes from a recording. It is as private as the recording, and it appears
 * whole or not at all: until then, whatever has its name stays as it is.
 */
#pragma once

#include <stdio.h>

#include "base/error.h"

/* `scoped(result_file) struct result_file file = {};` */
struct result_file {
	FILE *stream;
	const char *path;
	char *draft_path; /* NULL for standard output, a pipe or a device */
	struct result_file *next;
};

/* "-" is standard output. Refuses a `path` that is the recording `input_path`. Borrows `path`. */
int result_file_open(struct result_file *file, const char *path, const char *input_path,
		     struct cb_error *err);

/* Checks every write, and gives the file its name. */
int result_file_commit(struct result_file *file, struct cb_error *err);

/* Removes a file that was not committed. */
void cleanup_result_file(struct result_file *file);

/* Creates every file that callboard writes, safely also for root in a folder of others. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

/* What becomes of a regular file that has the name already. */
enum existing_file {
	EXISTING_IS_KEPT,	 /* as PATH.old; a symbolic link to a file is refused */
	EXISTING_IS_OVERWRITTEN, /* another user's file is replaced, never written to */
};

/*
 * Returns a descriptor for writing. The file has mode 0600 and, under sudo, belongs to the
 * invoking user. A pipe or a character device is opened as it is, and `is_stream` says so.
 * Another user's symbolic link, pipe or device is refused.
 */
int output_file_create(const char *path, enum existing_file existing, bool *is_stream,
		       struct cb_error *err);

/* The same as a stdio stream. */
int output_text_create(const char *path, enum existing_file existing, FILE **out,
		       struct cb_error *err);

/* Keeps other recorders from using a name. All zeroes holds none. */
struct name_lock {
	char *path; /* of a hidden file beside the output */
	int fd;
};

/* Fails with -EBUSY if another process holds it. The lock ends with its process. */
int name_lock_take(struct name_lock *lock, const char *output_path, struct cb_error *err);
void name_lock_release(struct name_lock *lock);

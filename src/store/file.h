/* Creates the files that recordings go to, safely also for root in a folder of others. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/*
 * Returns a descriptor for writing. A new file has mode 0600 and, under sudo, belongs to the
 * invoking user; a file that was there becomes PATH.old. A pipe or a character device is opened
 * as it is, and `is_stream` says so. No symbolic link is followed to a file.
 */
int output_file_create(const char *path, bool *is_stream, struct cb_error *err);

/* Opens files whose path and kind a traced program controls. */
#pragma once

#include <stdint.h>

#include "binary/binary.h"

#define OUR_ROOT (-1)

/*
 * Opens a regular file for reading, or returns -1. No FIFO, device or file of /proc is ever
 * opened. The path and its symbolic links cannot leave `root_fd`; beneath OUR_ROOT, the links of
 * /proc/PID are followed too. `flags` is 0 or O_NOFOLLOW.
 */
int safe_open(int root_fd, const char *path, int flags);

/* The same for an ELF file; NULL on any failure. */
struct binary *safe_open_binary(int root_fd, const char *path);

/*
 * Opens the root folder of a process, or returns -1. /proc/PID shows none once the first thread
 * has exited, so `tid` is set to a thread whose /proc/TID does.
 */
int open_process_root(uint32_t pid, uint32_t *tid);

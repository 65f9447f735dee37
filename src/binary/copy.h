/*
 * Copies binaries into memory. A copy cannot change, hang, or keep a file system from being
 * unmounted. All copies together stay within a budget.
 */
#pragma once

#include "binary/binary.h"

/* Opens the regular file behind an O_PATH descriptor, or returns -1. */
int reopen_for_reading(int handle);

/* NULL if it is too large, or changes meanwhile. */
struct binary *copy_local_binary(const struct binary *binary);

/*
 * Has a worker process copy the file behind an O_PATH descriptor, with the rights of the thread
 * `tid` if ours are not enough. Fails with -ETIMEDOUT if it hangs, and -ENOEXEC unless it is ELF.
 */
int copy_remote_binary(int handle, const char *path, uint32_t tid, struct binary **out);

/*
 * Appends to a file or a pipe on a thread of its own, so that a slow disk holds up nobody until
 * the buffers are full. The caller builds its bytes in those buffers. For one thread.
 *
 * Large writes to a file bypass the page cache while the disk keeps up. That takes a small part of
 * the CPU time, and pushes none of the traced program's files out of memory.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ASYNC_WRITER_ROOM_BYTES (400 * 1024UL)
/* Once the program is ending, a pipe's reader that takes nothing for this long is given up. */
#define STALLED_READER_S 5

struct async_writer;

/* `fd` stays the caller's. `is_ending` may be NULL. NULL, with errno set, on failure. */
struct async_writer *async_writer_create(int fd, bool is_stream, bool (*is_ending)(void));

/* What has not been written yet is dropped. */
void async_writer_destroy(struct async_writer *writer);

/* Where the next bytes go. It has ASYNC_WRITER_ROOM_BYTES, and moves with each call below. */
uint8_t *async_writer_room(const struct async_writer *writer);

/*
 * These return the negative errno of the first write that failed, which may be an earlier one, and
 * nothing is written after it. It is -ETIMEDOUT for a reader that was given up.
 */

/* Takes `size` bytes that the caller has put in the room. */
int async_writer_commit(struct async_writer *writer, size_t size);
int async_writer_append(struct async_writer *writer, const void *bytes, size_t size);
/* Starts writing all that has been taken. */
int async_writer_flush(struct async_writer *writer);
/* The same, and waits for it. `written_bytes` is how much has reached the file. */
int async_writer_drain(struct async_writer *writer, uint64_t *written_bytes);

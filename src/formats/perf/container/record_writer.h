/* The record level of writing a perf.data: the container, buffering and compression. */
#pragma once

#include "formats/perf/container/async_writer.h"
#include "formats/perf/container/compressor.h"
#include "formats/perf/container/metadata.h"

/* With the record that fills it, a round is usually two zstd blocks. */
#define ROUND_BYTES (252 * 1024UL)
#define KEPT_ROUND_ENDS 512

/* All zeroes, but for the first group of fields, is ready for record_writer_start(). */
struct record_writer {
	int fd; /* stays the caller's */
	struct perf_metadata *metadata;
	bool pipe_mode;
	bool compress;
	bool (*is_ending)(void); /* see async_writer.h; may be NULL */

	uint8_t *buffer; /* of ROUND_BYTES, and room for two of the largest records */
	size_t used;
	uint64_t file_bytes; /* without the buffer; the last of them may still be on their way */
	struct perf_file_header header;
	struct async_writer *out;
	struct compressor *compressor; /* or NULL */
	/* Recent offsets at which the data may end, for when the disk is full. */
	uint64_t round_ends[KEPT_ROUND_ENDS];
	uint64_t round_end_count;
};

/* Writes the attributes and the features so far. */
int record_writer_start(struct record_writer *writer, struct cb_error *err);
void record_writer_deinit(struct record_writer *writer);

/* Where the next record goes. The caller adds its size to `used`. */
static inline uint8_t *record_writer_next(const struct record_writer *writer)
{
	return writer->buffer + writer->used;
}

/* There is room for two more records of any size until this is true; then the caller flushes. */
static inline bool record_writer_is_full(const struct record_writer *writer)
{
	return writer->used >= ROUND_BYTES;
}

/* Adds any number of bytes of whole records, and flushes when that is due. */
int record_writer_copy(struct record_writer *writer, const void *bytes, size_t size,
		       struct cb_error *err);

/* Empties the buffer. `ends_round` promises that no later record is older. */
int record_writer_flush(struct record_writer *writer, bool ends_round, struct cb_error *err);

/* Sends what has been flushed to the file now, rather than when a large write is ready. */
int record_writer_send(struct record_writer *writer, struct cb_error *err);

/* The same, and waits for it. It fails if any write has. */
int record_writer_drain(struct record_writer *writer, struct cb_error *err);

/* Writes the features and the final header. On a full disk they replace the last records. */
int record_writer_finish(struct record_writer *writer, struct cb_error *err);

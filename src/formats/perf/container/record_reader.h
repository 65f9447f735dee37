/* The record level of reading anyone's perf.data: records in file order, decompressed. */
#pragma once

#include <zstd.h>

#include "base/input.h"
#include "formats/perf/container/metadata.h"

/* It is borrowed until the next one is read. */
struct perf_record {
	uint32_t type;
	uint16_t misc;
	bool was_compressed;
	uint64_t offset;      /* in the file; that of the compressed record around it, if any */
	const uint8_t *bytes; /* from its header on, and `payload_bytes` more where they are kept */
	uint32_t size;
	uint64_t payload_bytes; /* of tracing data or AUXTRACE, which follow outside `size` */
	bool has_payload;	/* false if it was too large to keep */
	struct cursor body;	/* what follows the header, up to `size` */
};

struct decompressor {
	ZSTD_DCtx *zstd;
	ZSTD_inBuffer packed; /* the rest of the current compressed record */
	bool has_more;
	uint64_t offset; /* of that record */
	uint8_t *buffer;
	size_t start;
	size_t end;
	uint64_t packed_bytes;
	uint64_t unpacked_bytes;
};

struct record_reader {
	struct input *input;
	bool pipe_mode;
	struct perf_file_header header; /* in our byte order */
	/* In pipe mode it grows as the records that hold it are read. */
	struct perf_metadata metadata;
	/* The first damage found, with its offset; the message is empty without any. */
	struct cb_error warning;

	bool is_done;
	uint64_t data_end;	 /* UINT64_MAX if the data runs to the end of the input */
	const char *missing_end; /* why the file is known to be incomplete, or NULL */
	uint8_t auxtrace[64];
	struct blob split; /* simpleperf's record in pieces */
	struct decompressor decompressor;
};

/* Whether a file that starts with these bytes is a perf.data of any version. */
bool perf_recognises(const void *head, size_t size);

/* `input` stays the caller's. record_reader_deinit() is due also after a failure. */
int record_reader_init(struct record_reader *reader, struct input *input, struct cb_error *err);
void record_reader_deinit(struct record_reader *reader);

static inline void cleanup_record_reader(struct record_reader *reader)
{
	record_reader_deinit(reader);
}

/*
 * 1 for a record and 0 at the end, which comes early in a damaged file. A compressed record is
 * followed by those that it holds.
 */
int record_reader_next(struct record_reader *reader, struct perf_record *out, struct cb_error *err);

/* Keeps the first warning. Returns 0. */
PRINTF_LIKE(2) int record_reader_warn(struct record_reader *reader, const char *format, ...);

/* Adds a sentence to the warning. */
void record_reader_add_note(struct record_reader *reader, const char *note);

/* For record_reader_init(): reads what a file has outside its data. */
int file_head_read(struct record_reader *reader, struct cb_error *err);

/* The records of an XRay flight-data-recorder log, versions 1 to 5. */
#pragma once

#include "base/cursor.h"

#define XRAY_HEADER_BYTES 32
#define XRAY_METADATA_BYTES 16
#define XRAY_FUNCTION_BYTES 8
#define XRAY_NEWEST_VERSION 5
#define XRAY_TYPE_FDR 1
#define XRAY_FUNCTION_IDS (1U << 28)

struct xray_header {
	uint16_t version;
	uint32_t flags;
	uint64_t ticks_per_s;
	uint64_t buffer_bytes; /* version 1 pads each buffer to this size */
};

enum xray_kind {
	/* Metadata, by their number in the file. */
	XRAY_NEW_BUFFER,
	XRAY_END_OF_BUFFER,
	XRAY_NEW_CPU,
	XRAY_TSC_WRAP,
	XRAY_WALL_CLOCK,
	XRAY_CUSTOM_EVENT,
	XRAY_CALL_ARGUMENT,
	XRAY_BUFFER_EXTENTS,
	XRAY_TYPED_EVENT,
	XRAY_PID,
	/* Function records, by their number in the file plus XRAY_ENTER. */
	XRAY_ENTER,
	XRAY_EXIT,
	XRAY_TAIL_EXIT,
	XRAY_ENTER_ARGS,
	XRAY_KINDS
};

struct xray_record {
	enum xray_kind kind;
	uint64_t offset;
	/* What the buffer has said so far, this record included. */
	uint32_t pid;
	uint32_t tid;
	uint16_t cpu;
	uint64_t ticks;
	/* A function's id, an argument, a buffer's size, wall-clock seconds or an event's type. */
	uint64_t value;
	uint32_t subseconds;
	struct cursor payload; /* of a custom or typed event */
};

struct xray_parser {
	struct xray_header header;
	struct cursor file;
	struct cursor buffer; /* what is left of the current one */
	struct xray_record last;
	bool has_thread;
};

/* Whether a file starts like an XRay log, of any mode. */
bool xray_matches(const void *bytes, size_t size);

/* The parser borrows the bytes, and needs no cleanup. */
int xray_parser_init(struct xray_parser *parser, const void *bytes, size_t size,
		     struct cb_error *err);

/* 1 with a record, 0 at the end. */
int xray_next(struct xray_parser *parser, struct xray_record *record, struct cb_error *err);

/* Such as "NewBuffer". */
const char *xray_kind_name(enum xray_kind kind);

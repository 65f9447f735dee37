/* Writes a version 5 flight-data-recorder log whose ticks are nanoseconds. */
#pragma once

#include <stdio.h>

#include "base/vec.h"
#include "formats/xray/records.h"

/* Free `buffer` afterwards. */
struct xray_writer {
	FILE *out;
	VEC(uint8_t) buffer;
	uint32_t buffers;
	uint64_t time_ns; /* of the last record */
};

/* Writes the header. */
void xray_writer_init(struct xray_writer *writer, FILE *out);

/* These are false when out of memory. Starting a buffer ends the one before. */
bool xray_start_buffer(struct xray_writer *writer, uint32_t pid, uint32_t tid, uint64_t time_ns);
bool xray_write_custom_event(struct xray_writer *writer, const char *text);

/* A time before that of the last record becomes equal to it. */
bool xray_write_function(struct xray_writer *writer, enum xray_kind kind, uint32_t id,
			 uint64_t time_ns);

void xray_end_buffer(struct xray_writer *writer);

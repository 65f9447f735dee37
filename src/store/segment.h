/*
 * A stretch of the event stream in memory, packed for speed. It is unpacked only if a flight
 * recorder writes a file. An event takes 4 bytes, and more for what differs from the last event
 * with the same kind and stack. Each stack and each text is held once.
 *
 * Entries and exits are packed straight from their structs. Every other kind goes through its
 * records in the recording format, so a new kind or field needs no change here.
 */
#pragma once

#include "base/scoped.h"
#include "base/vec.h"
#include "model/event.h"

struct segment {
	uint32_t references; /* only one thread may change them */
	uint64_t start_ns;
	bool has_opening;	 /* it begins with the tasks and mappings that were live then */
	uint64_t opening_events; /* how many of those there are, without names */
	uint64_t file_bytes;	 /* about what its events take in an uncompressed recording */
	VEC(uint8_t) rows;
	VEC(uint64_t) blobs; /* stacks and texts, each after its size in bytes */
};

static inline uint64_t segment_bytes(const struct segment *segment)
{
	return segment->rows.count + segment->blobs.count * sizeof(uint64_t);
}

/* With one reference. NULL when out of memory. */
struct segment *segment_copy(const struct segment *segment);
void segment_release(struct segment *segment);

/* Sends the events, without ticks. Any thread may, once nothing is added to the segment. */
int segment_unpack(const struct segment *segment, const struct stream_info *info,
		   const struct sink *sink, struct cb_error *err);

/* Adds events to one segment at a time. */
struct packer;

/* NULL when out of memory. free() destroys it. */
struct packer *packer_create(enum abi abi);

/* Starts a segment, with one reference that is the caller's. NULL when out of memory. */
struct segment *packer_start(struct packer *packer);

/* False when out of memory. The segment is then still whole. */
bool packer_add(struct packer *packer, const struct event *event);

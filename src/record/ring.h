/* A BPF ring buffer, read in place. libbpf's reader cannot look at a record and leave it. */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/numbers.h"
#include "bpf/abi.h"

struct ring {
	int fd;
	uint64_t mask;
	uint64_t *consumer;
	const uint64_t *producer;
	const uint8_t *data;
	uint64_t position;    /* ours; the kernel learns of it at ring_release() */
	uint32_t exit_offset; /* in the record at `position`, once its entry has been skipped */
	uint64_t end;	      /* the producers', at ring_refresh() */
};

/* `bytes` is a power of two. */
int ring_init(struct ring *ring, uint32_t bytes, struct cb_error *err);
void ring_deinit(struct ring *ring);

static inline void ring_refresh(struct ring *ring)
{
	ring->end = __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);
}

static inline bool ring_is_empty(const struct ring *ring)
{
	return ring->position == ring->end;
}

/*
 * The first record of a ring that is not empty; NULL while it is still being written. The two
 * parts of a RECORD_ENTER_AND_EXIT come one by one.
 */
static inline const struct record_header *ring_peek(const struct ring *ring, uint32_t *size)
{
	const uint8_t *at = ring->data + (ring->position & ring->mask);
	const struct enter_record *record =
		(const void *)(at + BPF_RINGBUF_HDR_SZ + ring->exit_offset);

	*size = __atomic_load_n((const uint32_t *)at, __ATOMIC_ACQUIRE);
	if (*size & BPF_RINGBUF_BUSY_BIT)
		return NULL;
	if (record->header.type == RECORD_ENTER_AND_EXIT)
		*size = record->exit_offset;
	else
		*size -= ring->exit_offset;
	return &record->header;
}

/* Takes what ring_peek() gave. */
static inline void ring_skip(struct ring *ring, const struct record_header *record, uint32_t size)
{
	if (record->type == RECORD_ENTER_AND_EXIT) {
		ring->exit_offset = size;
		return;
	}
	ring->position += align_up(ring->exit_offset + size + BPF_RINGBUF_HDR_SZ, 8);
	ring->exit_offset = 0;
}

static inline void ring_release(const struct ring *ring)
{
	__atomic_store_n(ring->consumer, ring->position, __ATOMIC_RELEASE);
}

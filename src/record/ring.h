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
	uint64_t position; /* ours; the kernel learns of it at ring_release() */
	uint64_t end;	   /* the producers', at ring_refresh() */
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

/* The first record of a ring that is not empty; NULL while it is still being written. */
static inline const struct record_header *ring_peek(const struct ring *ring, uint32_t *size)
{
	const uint8_t *at = ring->data + (ring->position & ring->mask);

	*size = __atomic_load_n((const uint32_t *)at, __ATOMIC_ACQUIRE);
	return *size & BPF_RINGBUF_BUSY_BIT ? NULL : (const void *)(at + BPF_RINGBUF_HDR_SZ);
}

static inline void ring_skip(struct ring *ring, uint32_t size)
{
	ring->position += align_up(size + BPF_RINGBUF_HDR_SZ, 8);
}

static inline void ring_release(const struct ring *ring)
{
	__atomic_store_n(ring->consumer, ring->position, __ATOMIC_RELEASE);
}

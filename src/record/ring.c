#include "record/ring.h"

#include <bpf/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

/* The data repeats past its end. Mapping only a record's worth of that halves our resident size. */
static size_t producer_bytes(const struct ring *ring)
{
	uint64_t bytes = ring->mask + 1;

	return getpagesize() + bytes +
	       min_u64(bytes, align_up(MAX_RECORD_BYTES + 8, getpagesize()));
}

int ring_init(struct ring *ring, uint32_t bytes, struct cb_error *err)
{
	size_t page_bytes = getpagesize();
	void *consumer, *producer;

	*ring = (struct ring){ .mask = bytes - 1 };
	ring->fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "callboard_ring", 0, 0, bytes, NULL);
	if (ring->fd < 0)
		return error_errno(err, "create a ring buffer of %u bytes", bytes);
	consumer = mmap(NULL, page_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd, 0);
	if (consumer == MAP_FAILED)
		return error_errno(err, "map a ring buffer");
	ring->consumer = consumer;
	producer = mmap(NULL, producer_bytes(ring), PROT_READ, MAP_SHARED, ring->fd, page_bytes);
	if (producer == MAP_FAILED)
		return error_errno(err, "map a ring buffer");
	ring->producer = producer;
	ring->data = (const uint8_t *)producer + page_bytes;
	return 0;
}

void ring_deinit(struct ring *ring)
{
	if (ring->producer)
		munmap((void *)ring->producer, producer_bytes(ring));
	if (ring->consumer)
		munmap(ring->consumer, getpagesize());
	if (ring->fd >= 0)
		close(ring->fd);
}

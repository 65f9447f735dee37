/*
 * Carries items in order from the collector's thread to the decoder's. It lets the rings be
 * emptied while names are looked up or the disk is slow. When it is full the collector waits,
 * the rings fill, and the kernel counts what is lost.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/numbers.h"
#include "model/event.h"

#define BATCH_BYTES (256 * KIB)

struct queue_item {
	uint32_t bytes; /* of the payload */
	uint32_t is_event;
	uint64_t payload[]; /* a ring record, or a struct queued_event */
};

/* The event's one string, if it has any, is `text`. It holds a reference to an mmap's binary. */
struct queued_event {
	struct event event;
	uint64_t cgroup_id;  /* for a process event, and with `starts_process` */
	uint32_t former_tid; /* for an exec */
	bool starts_process; /* for a fork or a thread's name */
	bool ends_process;   /* for a thread's end */
	char text[];
};

struct batch {
	struct batch *next;
	size_t bytes;
	uint8_t items[BATCH_BYTES];
};

struct queue {
	struct batch *filling; /* the collector's */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct batch *first, *last, *spare;
	size_t waiting_count, spare_count;
	bool is_closed;
};

void queue_init(struct queue *queue);
void queue_deinit(struct queue *queue);

/* Hands over what has been added so far. */
void queue_flush(struct queue *queue);
void queue_close(struct queue *queue);
bool queue_start_batch(struct queue *queue);

static inline size_t queue_item_bytes(size_t payload_bytes)
{
	return sizeof(struct queue_item) + align_up(payload_bytes, 8);
}

/* Room for a payload, which the caller fills in before its next call. NULL when out of memory. */
static inline void *queue_add(struct queue *queue, uint32_t bytes, bool is_event)
{
	size_t size = queue_item_bytes(bytes);

	if ((!queue->filling || queue->filling->bytes + size > BATCH_BYTES) &&
	    !queue_start_batch(queue))
		return NULL;

	struct queue_item *item = (void *)(queue->filling->items + queue->filling->bytes);

	queue->filling->bytes += size;
	item->bytes = bytes;
	item->is_event = is_event;
	return item->payload;
}

/* Copies an event of the kinds that the collector makes. NULL when out of memory. */
struct queued_event *queue_add_event(struct queue *queue, const struct event *event);

/* Gives back the previous batch, if any, and waits for the next. NULL after the last. */
struct batch *queue_next_batch(struct queue *queue, struct batch *previous);

#define batch_for_each(item, batch)                             \
	for (struct queue_item *item = (void *)(batch)->items;  \
	     (uint8_t *)item < (batch)->items + (batch)->bytes; \
	     item = (void *)((uint8_t *)item + queue_item_bytes(item->bytes)))

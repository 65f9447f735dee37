/*
 * Carries items in order from one of the recorder's threads to the next. Adding never waits: a
 * producer looks at `is_full`, and then either waits for room or stops taking input.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/numbers.h"
#include "binary/perf_map_home.h"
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
	bool follows_attach; /* for a tick: every thread of the scope has been announced before it
			      */
	char text[];
};

struct batch {
	struct batch *next;
	size_t published_bytes;
	uint8_t items[BATCH_BYTES];
};

/* Items that lie side by side. */
struct queue_span {
	uint8_t *start;
	uint8_t *end;
};

struct queue {
	/* The producer's. */
	struct batch *filling;
	size_t filled_bytes;
	bool is_full; /* as of its last batch or flush */
	/* Under the lock. */
	pthread_mutex_t lock;
	pthread_cond_t changed;
	struct batch *first, *spare;
	size_t taken_bytes; /* of the first */
	size_t count, max_count, spare_count;
	bool is_closed;
};

void queue_init(struct queue *queue, size_t max_bytes);
void queue_deinit(struct queue *queue);

/* ---- For the producer ---- */

/* Hands over what has been added so far. That also happens whenever a batch is full. */
void queue_flush(struct queue *queue);
void queue_wait_for_room(struct queue *queue);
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

	if ((!queue->filling || queue->filled_bytes + size > BATCH_BYTES) &&
	    !queue_start_batch(queue))
		return NULL;

	struct queue_item *item = (void *)(queue->filling->items + queue->filled_bytes);

	queue->filled_bytes += size;
	item->bytes = bytes;
	item->is_event = is_event;
	return item->payload;
}

/* Copies a fork, comm, mmap, process, or any event without a pointer. NULL when out of memory. */
struct queued_event *queue_add_event(struct queue *queue, const struct event *event);

/* Points an event at its `text` again, after it has been moved. */
void queued_event_relocate(struct queued_event *queued);

/* ---- For the consumer ---- */

/* Waits for more items, which last until the next call. False after the last. */
bool queue_take(struct queue *queue, struct queue_span *span);

#define span_for_each(item, span)                                                          \
	for (struct queue_item *item = (void *)(span).start; (uint8_t *)item < (span).end; \
	     item = (void *)((uint8_t *)item + queue_item_bytes(item->bytes)))

/* Once for each item that was taken. */
static inline void queue_item_release(const struct queue_item *item)
{
	const struct queued_event *queued = (const void *)item->payload;

	if (item->is_event && queued->event.kind == EVENT_MMAP) {
		binary_unref(queued->event.mmap.binary);
		perf_map_home_destroy(queued->event.mmap.perf_map_home);
	}
}

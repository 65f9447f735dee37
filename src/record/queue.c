#include "record/queue.h"

#include <stdlib.h>

#define MAX_SPARE 16

void queue_init(struct queue *queue, size_t max_bytes)
{
	*queue = (struct queue){ .lock = PTHREAD_MUTEX_INITIALIZER,
				 .changed = PTHREAD_COND_INITIALIZER,
				 .max_count = max_bytes / BATCH_BYTES };
}

void queue_deinit(struct queue *queue)
{
	queue_close(queue);
	for (struct queue_span span; queue_take(queue, &span);)
		span_for_each(item, span)
			queue_item_release(item);
	free(queue->first);
	for (struct batch *batch = queue->spare, *next; batch; batch = next) {
		next = batch->next;
		free(batch);
	}
}

/* Takes the lock. */
static void publish(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	if (queue->filling)
		queue->filling->published_bytes = queue->filled_bytes;
}

static void unlock_and_wake(struct queue *queue)
{
	queue->is_full = queue->count >= queue->max_count;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_broadcast(&queue->changed);
}

void queue_flush(struct queue *queue)
{
	if (!queue->is_full &&
	    (!queue->filling || queue->filling->published_bytes == queue->filled_bytes))
		return;
	publish(queue);
	unlock_and_wake(queue);
}

void queue_wait_for_room(struct queue *queue)
{
	pthread_mutex_lock(&queue->lock);
	while (queue->count >= queue->max_count)
		pthread_cond_wait(&queue->changed, &queue->lock);
	queue->is_full = false;
	pthread_mutex_unlock(&queue->lock);
}

void queue_close(struct queue *queue)
{
	publish(queue);
	queue->is_closed = true;
	unlock_and_wake(queue);
}

bool queue_start_batch(struct queue *queue)
{
	publish(queue);

	struct batch *batch = queue->spare;

	if (batch) {
		queue->spare = batch->next;
		queue->spare_count--;
	} else {
		batch = malloc(sizeof(*batch));
	}
	if (batch) {
		batch->next = NULL;
		batch->published_bytes = 0;
		*(queue->filling ? &queue->filling->next : &queue->first) = batch;
		queue->filling = batch;
		queue->filled_bytes = 0;
		queue->count++;
	}
	unlock_and_wake(queue);
	return batch;
}

/* Where an event keeps its string, or NULL. */
static const char **string_of(struct event *event)
{
	if (event->kind == EVENT_PROCESS)
		return &event->process.argv;
	return event->kind == EVENT_COMM   ? &event->comm.name
	       : event->kind == EVENT_MMAP ? &event->mmap.module.path
					   : NULL;
}

void queued_event_relocate(struct queued_event *queued)
{
	const char **string = string_of(&queued->event);

	if (string)
		*string = queued->text;
}

struct queued_event *queue_add_event(struct queue *queue, const struct event *event)
{
	struct event copy = *event;
	const char **string = string_of(&copy);
	size_t text_bytes = copy.kind == EVENT_PROCESS ? copy.process.argv_bytes
			    : string		       ? strlen(*string) + 1
						       : 0;
	struct queued_event *queued = queue_add(queue, sizeof(*queued) + text_bytes, true);

	if (!queued)
		return NULL;
	if (copy.kind == EVENT_MMAP && copy.mmap.binary)
		binary_ref(copy.mmap.binary);
	*queued = (struct queued_event){ .event = copy };
	memcpy(queued->text, string ? *string : "", text_bytes);
	queued_event_relocate(queued);
	return queued;
}

static void drop_first(struct queue *queue)
{
	struct batch *batch = queue->first;

	queue->first = batch->next;
	queue->taken_bytes = 0;
	if (queue->count-- == queue->max_count)
		pthread_cond_broadcast(&queue->changed);
	if (queue->spare_count == MAX_SPARE) {
		free(batch);
		return;
	}
	batch->next = queue->spare;
	queue->spare = batch;
	queue->spare_count++;
}

bool queue_take(struct queue *queue, struct queue_span *span)
{
	*span = (struct queue_span){};
	pthread_mutex_lock(&queue->lock);
	while (!span->start) {
		struct batch *batch = queue->first;

		if (batch && batch->published_bytes > queue->taken_bytes) {
			span->start = batch->items + queue->taken_bytes;
			span->end = batch->items + batch->published_bytes;
			queue->taken_bytes = batch->published_bytes;
		} else if (batch && batch->next) {
			drop_first(queue);
		} else if (queue->is_closed) {
			break;
		} else {
			pthread_cond_wait(&queue->changed, &queue->lock);
		}
	}
	pthread_mutex_unlock(&queue->lock);
	return span->start;
}

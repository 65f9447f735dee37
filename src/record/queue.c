#include "record/queue.h"

#include <stdlib.h>

#include "binary/binary.h"

#define MAX_WAITING (48 * MIB / BATCH_BYTES)
#define MAX_SPARE 16

void queue_init(struct queue *queue)
{
	*queue = (struct queue){ .lock = PTHREAD_MUTEX_INITIALIZER,
				 .changed = PTHREAD_COND_INITIALIZER };
}

static void release_binaries(struct batch *batch)
{
	batch_for_each(item, batch) {
		struct queued_event *queued = (void *)item->payload;

		if (item->is_event && queued->event.kind == EVENT_MMAP)
			binary_unref(queued->event.mmap.binary);
	}
	batch->bytes = 0;
}

void queue_deinit(struct queue *queue)
{
	struct batch *lists[] = { queue->filling, queue->first, queue->spare };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		for (struct batch *batch = lists[i], *next; batch; batch = next) {
			next = batch->next;
			release_binaries(batch);
			free(batch);
		}
	}
}

void queue_flush(struct queue *queue)
{
	if (!queue->filling)
		return;
	pthread_mutex_lock(&queue->lock);
	while (queue->waiting_count == MAX_WAITING)
		pthread_cond_wait(&queue->changed, &queue->lock);
	*(queue->first ? &queue->last->next : &queue->first) = queue->filling;
	queue->last = move(queue->filling);
	queue->waiting_count++;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->changed);
}

void queue_close(struct queue *queue)
{
	queue_flush(queue);
	pthread_mutex_lock(&queue->lock);
	queue->is_closed = true;
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->changed);
}

bool queue_start_batch(struct queue *queue)
{
	queue_flush(queue);
	pthread_mutex_lock(&queue->lock);

	struct batch *batch = queue->spare;

	if (batch) {
		queue->spare = batch->next;
		queue->spare_count--;
	}
	pthread_mutex_unlock(&queue->lock);
	if (!batch && !(batch = malloc(sizeof(*batch))))
		return false;
	batch->next = NULL;
	batch->bytes = 0;
	queue->filling = batch;
	return true;
}

/* Where an event keeps its string, or NULL. */
static const char **string_of(struct event *event, size_t *bytes)
{
	const char **string = event->kind == EVENT_COMM	  ? &event->comm.name
			      : event->kind == EVENT_MMAP ? &event->mmap.module.path
							  : NULL;

	if (event->kind == EVENT_PROCESS) {
		*bytes = event->process.argv_bytes;
		return &event->process.argv;
	}
	*bytes = string ? strlen(*string) + 1 : 0;
	return string;
}

struct queued_event *queue_add_event(struct queue *queue, const struct event *event)
{
	struct event copy = *event;
	size_t text_bytes;
	const char **string = string_of(&copy, &text_bytes);
	struct queued_event *queued = queue_add(queue, sizeof(*queued) + text_bytes, true);

	if (!queued)
		return NULL;

	const char *text = string ? *string : "";

	if (string)
		*string = queued->text;
	if (copy.kind == EVENT_MMAP && copy.mmap.binary)
		binary_ref(copy.mmap.binary);
	*queued = (struct queued_event){ .event = copy };
	memcpy(queued->text, text, text_bytes);
	return queued;
}

struct batch *queue_next_batch(struct queue *queue, struct batch *previous)
{
	if (previous)
		release_binaries(previous);
	pthread_mutex_lock(&queue->lock);
	if (previous && queue->spare_count < MAX_SPARE) {
		previous->next = queue->spare;
		queue->spare = move(previous);
		queue->spare_count++;
	}
	while (!queue->first && !queue->is_closed)
		pthread_cond_wait(&queue->changed, &queue->lock);

	struct batch *batch = queue->first;

	if (batch) {
		queue->first = batch->next;
		queue->waiting_count--;
	}
	pthread_mutex_unlock(&queue->lock);
	pthread_cond_signal(&queue->changed);
	free(previous);
	return batch;
}

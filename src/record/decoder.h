/* Turns the queue's items into events, on the thread that runs the recording. */
#pragma once

#include "record/programs.h"
#include "record/queue.h"

struct decoder;

/* The programs and the scope must outlive it. */
int decoder_create(struct programs *programs, struct scope *scope, struct decoder **out,
		   struct cb_error *err);
void decoder_destroy(struct decoder *decoder);

int decoder_take(struct decoder *decoder, struct queue_span span, const struct sink *sink,
		 struct cb_error *err);

/* Sends what it has held back, and a last tick. */
int decoder_finish(struct decoder *decoder, const struct sink *sink, struct cb_error *err);

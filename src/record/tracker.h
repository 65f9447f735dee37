/*
 * Follows the processes behind the kernel's records, on the tracking thread. The BPF programs
 * say which threads are in the scope, and the sideband says what they map. Only what concerns
 * those threads is queued: nothing of any other process gets further than here.
 */
#pragma once

#include "record/programs.h"
#include "record/queue.h"

struct tracker;

/* All that it is given must outlive it. */
int tracker_create(struct programs *programs, struct scope *scope, struct queue *queue,
		   struct tracker **out, struct cb_error *err);
void tracker_destroy(struct tracker *tracker);

/* Names the command, which is a copy of the recorder until its exec. */
void tracker_expect(struct tracker *tracker, uint32_t pid);

/* These two take their input in time order. `time_ns` is the record's place in the stream. */
int tracker_take_event(struct tracker *tracker, struct event *event, struct cb_error *err);
int tracker_take_record(struct tracker *tracker, const struct record_header *record, uint32_t size,
			uint64_t time_ns, struct cb_error *err);

/* Housekeeping, a few times a second. */
int tracker_tick(struct tracker *tracker, uint64_t time_ns, struct cb_error *err);

bool tracker_is_member(const struct tracker *tracker, uint32_t pid);
size_t tracker_thread_count(const struct tracker *tracker);
uint64_t tracker_missed_binaries(const struct tracker *tracker);

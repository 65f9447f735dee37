/*
 * The contents of a language's module (see languages.h): an offset for each distinct function, file
 * and line that a recorder has met. An offset keeps its meaning, in every process. Handles are
 * counted, and these functions may be called from any thread.
 */
#pragma once

#include <stddef.h>

#include "model/event.h"
#include "model/languages.h"

#define MAX_SOURCE_FRAMES (1 << 20)
#define SOURCE_FRAME_BYTES 16 /* of the module, for each frame */

/* Its module gets a random build id. NULL when out of memory. */
struct source_frames *source_frames_create(enum language language);
struct source_frames *source_frames_ref(struct source_frames *frames);
void source_frames_unref(struct source_frames *frames); /* accepts NULL */

/* The module's mapping, at addresses that no process can have. It is the same in all of them. */
struct mmap_event source_frames_mapping(struct source_frames *frames);

/* The address of a frame, whose strings are copied. 0 if the table is full or memory is out. */
uint64_t source_frames_add(struct source_frames *frames, const struct source_location *location);

/* The frame at an offset, or NULL. It lasts as long as the table. */
const struct source_location *source_frames_find(struct source_frames *frames, uint64_t offset);

size_t source_frames_count(struct source_frames *frames);

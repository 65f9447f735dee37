/* The namer's part for code in anonymous memory, which perf maps name. Live streams only. */
#pragma once

#include "resolve/names/frame.h"

/* Set `next` and leave the rest zero. */
struct jit_names {
	const struct sink *next;
	struct map by_pid;
	size_t frame_count;
	uint64_t resets; /* of a process's frames: its chains must then be looked at again */
};

void jit_names_deinit(struct jit_names *jits);

/* Its frames will be asked for again. */
void jit_names_forget(struct jit_names *jits);

/* A process has mapped anonymous code: finds out where its map will be. */
int jit_names_watch(struct jit_names *jits, const struct event *mmap, struct cb_error *err);

/* Sends a frame's name if it is new, and remembers the frame in case the map names it later. */
int jit_names_frame(struct jit_names *jits, const struct wanted_frame *frame, struct cb_error *err);

/* Sends the names that the maps have gained or changed since. */
int jit_names_poll(struct jit_names *jits, const struct event *tick, struct cb_error *err);

/* The same for the last time, before an event that ends its process's program. */
int jit_names_finish(struct jit_names *jits, const struct event *end, struct cb_error *err);

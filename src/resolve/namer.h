/*
 * The resolver's part that reads binaries, for a live stream and for another tool's recording. It
 * finds the names of frames, and unwinds the stacks that such a tool only copied.
 */
#pragma once

#include "resolve/names/elf.h"

struct namer;

/*
 * What it finds goes to `found`: names, counts of lost binaries, and the running kernel's mappings.
 * All that it is given must outlive it.
 */
int namer_create(const struct namer_options *options, const struct stream_info *info,
		 struct processes *processes, struct sink found, struct namer **out,
		 struct cb_error *err);
void namer_destroy(struct namer *namer); /* accepts NULL */

/* Takes each event that has no thread, before the table of processes does. */
int namer_follow(struct namer *namer, const struct event *event, struct cb_error *err);

/* Unwinds an event's snapshot, and drops the tracer's own frames. The chain lasts until the next.
 */
int namer_finish_chain(struct namer *namer, struct event *event, struct cb_error *err);

/* Sends a frame's name, if it has one. A JIT's may also come later, or change. */
int namer_name(struct namer *namer, const struct wanted_frame *frame, struct cb_error *err);

/* Never 0. When it changes, every frame needs a new look. */
uint32_t namer_epoch(const struct namer *namer);

/* The caller has forgotten its frames, and will ask for them again. */
void namer_forget(struct namer *namer);

/* Gives a NOTE_LOCK_NAME that has no text the name of its variable, if there is one. */
int namer_name_variable(struct namer *namer, struct event *event, struct cb_error *err);

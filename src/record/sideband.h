/*
 * The kernel's own news of forks, execs, names, mappings and exits, through perf's dummy event.
 * No syscall filter affects it, and it does not race with short processes. It is host-wide: the
 * tracker cuts it down to the scope.
 */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"
#include "model/event.h"

struct sideband_buffer {
	int fd;
	struct perf_event_mmap_page *page;
	bool was_full; /* the kernel tells of a loss only with its next record */
};

struct sideband_note {
	uint64_t serial;
	struct event event;
	void *record; /* what the event's strings point into */
};

struct sideband {
	VEC(struct sideband_buffer) buffers;
	size_t data_bytes;
	bool has_build_ids;
	VEC(struct sideband_note) notes; /* in time order from `next` on */
	size_t next;
	uint64_t serials;
};

/* `sideband` starts zeroed and is deinited even on failure. */
int sideband_init(struct sideband *sideband, struct cb_error *err);
void sideband_deinit(struct sideband *sideband);

/* Moves what the kernel has written into the notes. */
int sideband_refresh(struct sideband *sideband, struct cb_error *err);

/* Whether records may have been lost that no event has told of yet. */
bool sideband_may_have_lost(const struct sideband *sideband);

/* The earliest event that has not been skipped, or NULL. */
static inline struct event *sideband_peek(const struct sideband *sideband)
{
	return sideband->next < sideband->notes.count ? &sideband->notes.items[sideband->next].event
						      : NULL;
}

void sideband_skip(struct sideband *sideband);

/* Reads one of the dummy event's records. False for a kind that we have no use for. */
bool sideband_parse(struct cursor record, struct event *out);

/*
 * The executable memory of a process, without overlaps. Adding or finding a mapping takes
 * logarithmic time, and a child shares its parent's set until either maps something.
 */
#pragma once

#include <sys/queue.h>

#include "model/modules.h"

struct mapping {
	uint64_t start;
	uint64_t end;
	uint64_t file_offset;
	struct module *module;
	TAILQ_ENTRY(mapping) by_age;
};

/* A null pointer is an empty set. */
struct mappings {
	uint32_t references;
	void *tree; /* for tsearch() */
	TAILQ_HEAD(, mapping) all;
};

/* Puts a mapping in place of all that it overlaps. False when out of memory. */
bool mappings_add(struct mappings **set, struct mapping mapping);

/* NULL if nothing is mapped there. It lasts until the next change of the set. */
const struct mapping *mappings_find(const struct mappings *set, uint64_t address);

/* One of the mappings that lie between two addresses, at least in part; or NULL. */
const struct mapping *mappings_overlap(const struct mappings *set, uint64_t start, uint64_t end);

/* Another reference to the set as it is now: later additions by its other users do not show. */
struct mappings *mappings_share(struct mappings *set);
void mappings_release(struct mappings *set);

static inline void cleanup_mappings(struct mappings **set)
{
	mappings_release(*set);
}

/* Oldest first. */
#define mappings_for_each(each, set)                                                     \
	for (const struct mapping *each = (set) ? TAILQ_FIRST(&(set)->all) : NULL; each; \
	     each = TAILQ_NEXT(each, by_age))

/* The offset by which a frame at `address` is known: see struct name_event. */
static inline uint64_t mapping_offset(const struct mapping *mapping, uint64_t address)
{
	if (mapping->module->is_kernel || mapping->module->is_anonymous)
		return address;
	return address - mapping->start + mapping->file_offset;
}

/*
 * The cache of open binaries: one entry for each module, forgotten once no process maps it. The
 * unwinder and the namer each keep what they parse from a file in its entry. A cache belongs to
 * one thread; threads share a file through the reference in its mmap event.
 */
#pragma once

#include "binary/locator.h"
#include "model/processes.h"

/* The start of an entry. The cache's owner defines the rest, which starts as zeroes. */
struct cached_binary {
	struct binary *binary; /* NULL if it is closed or cannot be opened */
	uint64_t key;	       /* a hash of the module's id */
	uint64_t last_use;     /* greater for an entry that was asked for later */
	uint64_t mapped_ns;    /* when it was last known to be mapped; 0 if that was just now */
	int error;	       /* why it could not be opened: see locator_open() */
	bool was_open;
};

/* Set the first five fields, and then call binaries_init(). */
struct binaries {
	bool is_live; /* the pids are of this machine, now */
	size_t entry_bytes;
	size_t max_open; /* beyond this, the least used file is closed, and opened again on need */
	/* Frees what the owner has parsed from a file that is about to be closed. */
	void (*release)(void *context, struct cached_binary *entry);
	void *context;

	struct locator *locator;
	struct map entries; /* by key */
	size_t open_count;
	uint64_t uses;
	uint64_t expired_ns;
	uint64_t missed; /* files that were gone before they could be opened */
};

int binaries_init(struct binaries *binaries, struct cb_error *err);
void binaries_deinit(struct binaries *binaries);

/*
 * Opens an mmap event's file at once, while its process may still lead to it. Fills in the event's
 * binary, which stays the cache's, and completes its module's id.
 */
int binaries_open(struct binaries *binaries, struct event *mmap, struct cb_error *err);

/* Takes a reference to a file that was opened elsewhere. NULL when out of memory. */
struct cached_binary *binaries_add(struct binaries *binaries, const struct module_id *id,
				   struct binary *binary);

/* A module's entry, if it has one. An entry lasts until binaries_expire(). */
struct cached_binary *binaries_peek(const struct binaries *binaries, const struct module_id *id);

/* The entry of a mapping of `pid`, whose file is opened if need be. NULL when out of memory. */
struct cached_binary *binaries_find(struct binaries *binaries, uint32_t pid,
				    const struct mapping *mapping);

/* The open entry that was used longest ago, of those for which `is_eligible` holds; or NULL. */
struct cached_binary *binaries_least_used(const struct binaries *binaries,
					  bool (*is_eligible)(const struct cached_binary *));

/* Forgets files that no process has mapped for a moment. To be called a few times a second. */
void binaries_expire(struct binaries *binaries, const struct processes *processes, uint64_t now_ns);

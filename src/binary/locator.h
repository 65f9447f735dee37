/* Opens mapped files as their processes see them, also after those have gone. For one thread. */
#pragma once

#include "binary/binary.h"

struct mapped_file {
	uint32_t pid; /* 0 if the process is not on this machine */
	uint64_t start;
	uint64_t end;
	const char *path; /* may end in " (deleted)"; "[vdso]" is served too */
	const uint8_t *build_id;
	size_t build_id_size; /* 0 if unknown */
	uint64_t inode;	      /* 0 if unknown */
	uint64_t mapped_ns; /* or 0; without a build id, a file that has changed since is refused */
	struct binary *previous; /* may be NULL; is used again if it is still the file there */
};

struct locator;
struct roots;

int locator_create(struct locator **out, struct cb_error *err);
void locator_destroy(struct locator *locator);

const struct roots *locator_roots(const struct locator *locator);

/*
 * Keeps a way into a process's mount namespace, so that files of short processes in it can be
 * opened later. Called when a process enters the scope, and after it has called exec or changed
 * its root or namespace; cheap for a known one. `mount_namespace` is its inode number.
 */
void locator_note_process(struct locator *locator, uint32_t pid, uint32_t mount_namespace);

/* The same, from descriptors of its root and its mount namespace, which stay the caller's. */
void locator_note_root(struct locator *locator, uint32_t pid, int root_fd, int namespace_fd);

/* Takes over an O_PATH descriptor of the program that a process has just started. */
void locator_note_program(struct locator *locator, uint32_t pid, int handle);

/*
 * Has `deliver` called whenever a file cannot be reached through its process, so that it can note
 * the roots and programs that another thread has opened by then. NULL for none.
 */
void locator_on_miss(struct locator *locator, void (*deliver)(void *context), void *context);

/*
 * Gives a new reference to the file that is mapped, never to another one at the same path.
 * Fails with -ENOEXEC if it is not ELF, and with -ENOENT if it cannot be reached. It takes tens
 * of microseconds, unless the file must be copied: see safe_open.h.
 */
int locator_open(struct locator *locator, const struct mapped_file *file, struct binary **out,
		 struct cb_error *err);

/* Lets go of namespaces whose processes have ended, so that their file systems can be removed. */
void locator_expire(struct locator *locator);

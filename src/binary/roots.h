/* The root folders of traced processes, kept so that their files can be opened after they end. */
#pragma once

#include <limits.h>

#include "base/vec.h"
#include "binary/safe_open.h"

#define REMEMBERED_PIDS 8192
#define LASTING_MOUNTS 10

struct root {
	struct root_folder folder;
	int namespace_fd; /* keeps the mounts beneath it attached; -1 for our own namespace */
	uint32_t mount_namespace;
	struct file_status status;
	uint64_t used_ns;
	VEC(uint32_t) pids; /* seen here, oldest first; it is kept while one of them stays */
};

struct roots {
	struct file_status our_root;
	uint64_t lasting_mounts[LASTING_MOUNTS];
	size_t lasting_count;
	uint32_t our_namespace;
	VEC(struct root) all; /* all but our own */
	struct {
		uint32_t pid;
		uint32_t mount_namespace;
	} recent[REMEMBERED_PIDS];
};

int roots_init(struct roots *roots, struct cb_error *err);
void roots_deinit(struct roots *roots);

void roots_note_process(struct roots *roots, uint32_t pid, uint32_t mount_namespace);

/* The same, from descriptors of its root and its mount namespace, which stay the caller's. */
void roots_note_opened(struct roots *roots, uint32_t pid, int fd, int namespace_fd);

/* The root that a process most likely had; NULL if that was ours, or is unknown. */
const struct root *roots_find(const struct roots *roots, uint32_t pid);

/* The namespace that a process was last noted in; 0 if that is unknown. */
uint32_t roots_namespace_of(const struct roots *roots, uint32_t pid);

/* A root's descriptor in the form to keep. The result borrows from the arguments. */
struct root_folder roots_folder_of(const struct roots *roots, int fd, char path[PATH_MAX]);

/* Whether a mount of our namespace is one that nobody unmounts, such as /usr or /home. */
bool roots_is_lasting(struct roots *roots, uint64_t mount_id);

/*
 * Adds the folder that is now the root of a known namespace, in case pivot_root() has been called
 * since it was noted. This takes CAP_SYS_ADMIN. True if there is a new one.
 */
bool roots_refresh(struct roots *roots, uint32_t mount_namespace);

/* Drops those whose processes had all gone by `before_ns`. */
void roots_expire(struct roots *roots, uint64_t before_ns);

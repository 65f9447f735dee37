/* -P: whether a call is on a file, or beneath a folder. */
#pragma once

#include "base/error.h"
#include "syscalls/details.h"

/* All zeroes is the empty set. */
struct path_set {
	uint32_t bytes;
	char paths[16384]; /* absolute and without "." or "..", each with a NUL */
};

/* Adds a path as it was typed and, if it exists here, also with its links followed. */
int path_set_add(struct path_set *set, const char *path, struct cb_error *err);

/*
 * Whether any path argument, descriptor or Unix socket's address of the call is in the set or
 * beneath one that is. A relative path counts from its directory. Links are not followed.
 */
bool path_set_matches(const struct path_set *set, const struct call_text *call);

/* Whether the call's exit can bring a name that its entry lacks. */
bool path_set_awaits_exit(const struct call_text *entry);

/* The account that --user runs a command as. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/vec.h"

struct user {
	uid_t uid;
	gid_t gid;
	VEC(gid_t) groups;
	char *name; /* for USER and LOGNAME; the number, for a uid without an account */
	char *home; /* for HOME; "/" without an account */
};

/*
 * Reads NAME|UID[:GROUP|GID] against /etc/passwd and /etc/group, which a static program can do
 * too. A uid without an account gets the gid of the same number. With a group given, the
 * account's other groups are left out, as Docker does.
 */
int user_resolve(const char *text, struct user *out, struct cb_error *err);
void user_deinit(struct user *user);

/* Makes the calling thread that user, for good. Async-signal-safe. Returns a negative errno. */
int user_become(const struct user *user);

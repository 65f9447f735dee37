/* The person who ran us: under sudo, not root. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct invoking_user {
	uid_t uid;
	gid_t gid;
	bool is_behind_sudo;
};

struct invoking_user invoking_user(void);

/* Their home folder, for the caller to free; NULL if they have none. */
char *invoking_user_home(void);

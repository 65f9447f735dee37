#include "base/user.h"

#include <pwd.h>
#include <string.h>

#include "base/scoped.h"

static bool read_id(const char *variable, unsigned int *id)
{
	const char *text = getenv(variable);
	char *end;

	if (!text || !*text)
		return false;
	*id = strtoul(text, &end, 10);
	return !*end;
}

struct invoking_user invoking_user(void)
{
	struct invoking_user user = { .is_behind_sudo = true };

	if (geteuid() == 0 && read_id("SUDO_UID", &user.uid) && read_id("SUDO_GID", &user.gid))
		return user;
	return (struct invoking_user){ geteuid(), getegid(), false };
}

/* getpwuid() does not work in a static program. */
static char *listed_home(uid_t uid)
{
	scoped(file) FILE *accounts = fopen("/etc/passwd", "re");
	struct passwd entry;
	struct passwd *found;
	char line[4096];

	while (accounts && fgetpwent_r(accounts, &entry, line, sizeof(line), &found) == 0)
		if (entry.pw_uid == uid)
			return strdup(entry.pw_dir);
	return NULL;
}

char *invoking_user_home(void)
{
	struct invoking_user user = invoking_user();
	const char *home = getenv(user.is_behind_sudo ? "SUDO_HOME" : "HOME");

	return home && *home ? strdup(home) : listed_home(user.uid);
}

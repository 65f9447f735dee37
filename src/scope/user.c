#include "scope/user.h"

#include <grp.h>
#include <pwd.h>
#include <stdint.h>
#include <sys/syscall.h>

#include "base/scoped.h"

#define NO_ID UINT32_MAX /* to the kernel, "leave it as it is" */

static uint32_t parse_id(const char *text)
{
	unsigned long long id = strtoull(text, NULL, 10);

	return *text && !text[strspn(text, "0123456789")] && id < NO_ID ? id : NO_ID;
}

static int fill_account(struct user *user, uid_t uid, gid_t gid, const char *name, const char *home,
			struct cb_error *err)
{
	*user = (struct user){ .uid = uid, .gid = gid, .name = strdup(name), .home = strdup(home) };
	return user->name && user->home ? 0 : error_no_memory(err);
}

static int find_account(const char *text, struct user *user, struct cb_error *err)
{
	scoped(file) FILE *accounts = fopen("/etc/passwd", "re");
	uint32_t uid = parse_id(text);
	struct passwd entry, *found;
	char strings[16384];

	while (accounts && fgetpwent_r(accounts, &entry, strings, sizeof(strings), &found) == 0)
		if (uid == NO_ID ? !strcmp(entry.pw_name, text) : entry.pw_uid == uid)
			return fill_account(user, entry.pw_uid, entry.pw_gid, entry.pw_name,
					    entry.pw_dir, err);
	if (uid == NO_ID)
		return error_set(err, -ENOENT, "no user \"%s\" in /etc/passwd; give UID:GID", text);
	return fill_account(user, uid, uid, text, "/", err);
}

static bool has_member(const struct group *group, const char *name)
{
	for (char *const *member = group->gr_mem; *member; member++)
		if (!strcmp(*member, name))
			return true;
	return false;
}

/* `text` is NULL for the account's own groups. */
static int find_groups(const char *text, struct user *user, struct cb_error *err)
{
	enum {
		MAX_LINE_BYTES = 1 << 20
	};
	scoped(file) FILE *groups = fopen("/etc/group", "re");
	scoped(free) char *strings = malloc(MAX_LINE_BYTES);
	struct group entry, *found;

	if (!strings)
		return error_no_memory(err);
	if (text)
		user->gid = parse_id(text);
	while (groups && fgetgrent_r(groups, &entry, strings, MAX_LINE_BYTES, &found) == 0) {
		if (text && user->gid == NO_ID && !strcmp(entry.gr_name, text))
			user->gid = entry.gr_gid;
		if (!text && entry.gr_gid != user->gid && has_member(&entry, user->name) &&
		    !vec_push(&user->groups, entry.gr_gid))
			return error_no_memory(err);
	}
	if (user->gid == NO_ID)
		return error_set(err, -ENOENT, "no group \"%s\" in /etc/group; give its number",
				 text ?: user->name);
	return vec_push(&user->groups, user->gid) ? 0 : error_no_memory(err);
}

int user_resolve(const char *text, struct user *out, struct cb_error *err)
{
	scoped(free) char *copy = strdup(text);
	char *group = copy;

	*out = (struct user){};
	if (!copy)
		return error_no_memory(err);

	int rc = find_account(strsep(&group, ":"), out, err);

	if (rc == 0)
		rc = find_groups(group && *group ? group : NULL, out, err);
	if (rc < 0)
		user_deinit(out);
	return rc;
}

void user_deinit(struct user *user)
{
	vec_deinit(&user->groups);
	free(user->name);
	free(user->home);
	*user = (struct user){};
}

/* libc's wrappers take a lock and signal every thread, which a forked child must not. */
int user_become(const struct user *user)
{
	if (syscall(SYS_setgroups, user->groups.count, user->groups.items) < 0 ||
	    syscall(SYS_setresgid, user->gid, user->gid, user->gid) < 0 ||
	    syscall(SYS_setresuid, user->uid, user->uid, user->uid) < 0)
		return -errno;
	return 0;
}

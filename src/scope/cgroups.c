#include "scope/cgroups.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/numbers.h"
#include "base/scoped.h"
#include "base/text.h"

#define LAST_RANK 100

DEFINE_SCOPED(mount_table, FILE *, endmntent)

/* A v1 mount names its controllers, and /proc/self/cgroup gives their hierarchy's number. */
static uint32_t find_hierarchy(const struct mntent *entry)
{
	scoped(file) FILE *file = fopen("/proc/self/cgroup", "re");
	scoped(free) char *line = NULL;
	size_t capacity = 0;

	while (file && getline(&line, &capacity, file) > 0) {
		char *rest = line;
		const char *number = strsep(&rest, ":");
		const char *controller = strsep(&rest, ",:");

		if (controller && *controller && hasmntopt(entry, controller))
			return strtoul(number, NULL, 10);
	}
	return 0;
}

static int32_t find_controller(uint32_t hierarchy)
{
	scoped(file) FILE *file = fopen("/proc/cgroups", "re");
	char line[256];

	for (int32_t row = -1; file && fgets(line, sizeof(line), file); row++) {
		const char *number = strchr(line, '\t');

		if (row >= 0 && number && strtoul(number, NULL, 10) == hierarchy)
			return row;
	}
	return -1;
}

/* Runtimes and systemd all use these v1 trees; the others often hold only a root. */
static int rank_v1(const struct mntent *entry)
{
	static const char *const preferred[] = { "pids", "name=systemd", "memory", "cpu" };
	size_t i = 0;

	while (i < ARRAY_SIZE(preferred) && !hasmntopt(entry, preferred[i]))
		i++;
	return 1 + i;
}

static bool describe_mount(const struct mntent *entry, struct cgroup_mount *mount)
{
	bool is_v2 = !strcmp(entry->mnt_type, "cgroup2");
	struct statfs filesystem;
	struct stat top;

	if (!is_v2 && strcmp(entry->mnt_type, "cgroup") != 0)
		return false;
	/* The table also lists mounts that others cover. */
	if (statfs(entry->mnt_dir, &filesystem) < 0 || stat(entry->mnt_dir, &top) < 0 ||
	    filesystem.f_type != (is_v2 ? CGROUP2_SUPER_MAGIC : CGROUP_SUPER_MAGIC))
		return false;

	*mount = (struct cgroup_mount){ .tree.controller = -1,
					.device = top.st_dev,
					.top_id = top.st_ino };
	snprintf(mount->path, sizeof(mount->path), "%s", entry->mnt_dir);
	if (is_v2) {
		/*
		 * Runtimes use v2 only beneath its usual place. On a v1 host, Cilium and Calico
		 * mount one elsewhere, in which every process stays at the top.
		 */
		if (top.st_nlink <= 2 && !starts_with(mount->path, CGROUP_HOME))
			mount->rank = LAST_RANK;
		return true;
	}
	mount->rank = rank_v1(entry);
	mount->tree.hierarchy = find_hierarchy(entry);
	mount->tree.controller = find_controller(mount->tree.hierarchy);
	return mount->tree.hierarchy != 0;
}

static bool add_mount(struct cgroup_mounts *mounts, const struct cgroup_mount *mount)
{
	vec_for_each(known, &mounts->list) {
		if (known->device != mount->device)
			continue;
		/* A cgroup is older than all beneath it, so this keeps the widest view. */
		if (mount->top_id < known->top_id ||
		    (mount->top_id == known->top_id && mount->rank < known->rank))
			*known = *mount;
		return true;
	}
	return vec_push(&mounts->list, *mount);
}

static int compare_mounts(const void *left, const void *right)
{
	const struct cgroup_mount *a = left, *b = right;

	return a->rank - b->rank ?: compare_u64(a->tree.hierarchy, b->tree.hierarchy);
}

int cgroup_mounts_read(struct cgroup_mounts *out, struct cb_error *err)
{
	scoped(mount_table) FILE *table = setmntent("/proc/self/mounts", "re");
	struct cgroup_mount mount;
	struct mntent entry;
	char line[PATH_MAX];

	if (!table)
		return error_errno(err, "open /proc/self/mounts");
	while (getmntent_r(table, &entry, line, sizeof(line)))
		if (describe_mount(&entry, &mount) && !add_mount(out, &mount))
			return error_no_memory(err);
	vec_sort(&out->list, compare_mounts);
	return 0;
}

static bool add_cgroup(struct cgroups *cgroups, struct cgroup cgroup, const struct stat *status)
{
	cgroup.id = status->st_ino;
	cgroup.device = status->st_dev;
	cgroup.owner = cgroup.owner ?: status->st_uid;
	if (cgroup.path && vec_push(&cgroups->list, cgroup))
		return true;
	free(cgroup.path);
	return false;
}

/* Cgroups come and go meanwhile: one that cannot be opened has no children. */
static bool add_children(struct cgroups *cgroups, size_t parent, uint64_t max_id)
{
	const struct cgroup above = cgroups->list.items[parent];
	scoped(dir) DIR *folder = opendir(above.path);
	const struct dirent *entry;

	while (folder && (entry = readdir(folder))) {
		struct cgroup child = { .depth = above.depth + 1,
					.parent = parent,
					.owner = above.owner };
		struct stat status;

		if (entry->d_type != DT_DIR || entry->d_ino > max_id ||
		    !strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..") ||
		    fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
		    status.st_dev != above.device)
			continue;
		if (asprintf(&child.path, "%s/%s", above.path, entry->d_name) < 0 ||
		    !add_cgroup(cgroups, child, &status))
			return false;
	}
	return true;
}

/* Breadth first. Stops at `last_id`, and skips what is newer and so cannot hold it. */
static int walk(const char *mount_path, uint64_t last_id, struct cgroups *out, struct cb_error *err)
{
	struct stat status;

	if (stat(mount_path, &status) < 0)
		return error_errno(err, "open %s", mount_path);
	if (!add_cgroup(out, (struct cgroup){ .path = strdup(mount_path) }, &status))
		return error_no_memory(err);
	for (size_t i = 0; i < out->list.count && out->list.items[i].id != last_id; i++)
		if (!add_children(out, i, last_id))
			return error_no_memory(err);
	return 0;
}

int cgroups_read(const char *mount_path, struct cgroups *out, struct cb_error *err)
{
	return walk(mount_path, UINT64_MAX, out, err);
}

int cgroups_read_ancestors(const char *mount_path, uint64_t id, struct cgroups *out,
			   struct cb_error *err)
{
	scoped(cgroups) struct cgroups all = {};

	TRY(walk(mount_path, id, &all, err));

	const struct cgroup *last = cgroups_find(&all, id);

	if (!last)
		return 0;
	if (!vec_reserve(&out->list, last->depth + 1))
		return error_no_memory(err);
	out->list.count = last->depth + 1;
	for (size_t i = last - all.list.items, depth = out->list.count; depth--;) {
		struct cgroup *kept = &out->list.items[depth];

		*kept = all.list.items[i];
		all.list.items[i].path = NULL;
		i = kept->parent;
		kept->parent = depth ? depth - 1 : 0;
	}
	return 0;
}

void cleanup_cgroups(struct cgroups *cgroups)
{
	vec_for_each(cgroup, &cgroups->list)
		free(cgroup->path);
	vec_deinit(&cgroups->list);
}

const struct cgroup *cgroups_find(const struct cgroups *cgroups, uint64_t id)
{
	vec_for_each(cgroup, &cgroups->list)
		if (cgroup->id == id)
			return cgroup;
	return NULL;
}

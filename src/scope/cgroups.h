/* The mounted cgroup trees and the cgroups in them. */
#pragma once

#include <limits.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/vec.h"

#define CGROUP_HOME "/sys/fs/cgroup"

/* What lets a container see the others. With cgroup v1 the namespace alone is not enough. */
#define HOST_CGROUPS_FLAGS "--cgroupns=host -v /sys/fs/cgroup:/sys/fs/cgroup:ro"

/* One cgroup tree: v2 where it tells containers apart, else one of v1. */
struct cgroup_tree {
	uint32_t hierarchy; /* the first field of /proc/PID/cgroup: 0 for v2 */
	int32_t controller; /* v1: the row in /proc/cgroups, from 0, of one of its controllers; or
			       -1 */
};

struct cgroup_mount {
	struct cgroup_tree tree;
	dev_t device;
	uint64_t top_id; /* 1, unless a cgroup namespace or a bind mount hides the rest */
	int rank;
	char path[PATH_MAX];
};

/* One mount of each tree, those that tell containers and units apart best first. */
struct cgroup_mounts {
	VEC(struct cgroup_mount) list;
};

int cgroup_mounts_read(struct cgroup_mounts *out, struct cb_error *err);

static inline void cleanup_cgroup_mounts(struct cgroup_mounts *mounts)
{
	vec_deinit(&mounts->list);
}

struct cgroup {
	uint64_t id;
	dev_t device;
	uid_t owner;	/* the user to whom it, or a cgroup above it, was delegated; else 0 */
	uint32_t depth; /* 0 for the mount itself */
	size_t parent;	/* an index into the same list; the first is its own parent */
	char *path;
};

/* A parent comes before its children. */
struct cgroups {
	VEC(struct cgroup) list;
};

/* Every cgroup at and beneath `mount_path`. */
int cgroups_read(const char *mount_path, struct cgroups *out, struct cb_error *err);

/* One cgroup, last, after its ancestors; nothing if it has been removed. */
int cgroups_read_ancestors(const char *mount_path, uint64_t id, struct cgroups *out,
			   struct cb_error *err);

void cleanup_cgroups(struct cgroups *cgroups);

const struct cgroup *cgroups_find(const struct cgroups *cgroups, uint64_t id);

/* NULL for the top. */
static inline const struct cgroup *cgroups_parent(const struct cgroups *cgroups,
						  const struct cgroup *cgroup)
{
	return cgroup->depth ? &cgroups->list.items[cgroup->parent] : NULL;
}

#include "base/scoped.h"
#include "scope/scope.h"
#include "scope/search.h"

/* Containers come and go for as long as a flight recorder runs. */
#define MAX_REMEMBERED 4096

struct labels {
	char *mount_path;
	/* The tree and its runtimes' names, as of the last cgroup that was new to us. */
	struct cgroups cgroups;
	struct runtimes runtimes;
	struct map by_cgroup;
	char *scope_label; /* of the scope's own container, whose name is already known */
	uint64_t scope_cgroup_id;
};

DEFINE_SCOPED(labels, struct labels *, labels_destroy)

int labels_create(const struct scope *scope, struct labels **out, struct cb_error *err)
{
	scoped(labels) struct labels *labels = calloc(1, sizeof(*labels));

	if (!labels || (scope->mount_path && !(labels->mount_path = strdup(scope->mount_path))))
		return error_no_memory(err);
	if (scope->kind == SCOPE_CONTAINER && !scope->is_waiting) {
		labels->scope_cgroup_id = scope->cgroup_id;
		labels->scope_label = strdup(scope->description);
		if (!labels->scope_label)
			return error_no_memory(err);
	}
	*out = move(labels);
	return 0;
}

void labels_destroy(struct labels *labels)
{
	if (!labels)
		return;
	map_deinit(&labels->by_cgroup, free);
	cleanup_runtimes(&labels->runtimes);
	cleanup_cgroups(&labels->cgroups);
	free(labels->scope_label);
	free(labels->mount_path);
	free(labels);
}

static const struct cgroup *find_cgroup(struct labels *labels, uint64_t id)
{
	struct cb_error ignored;

	if (!cgroups_find(&labels->cgroups, id)) {
		cleanup_cgroups(&labels->cgroups);
		cleanup_runtimes(&labels->runtimes);
		cgroups_read(labels->mount_path, &labels->cgroups, &ignored);
	}
	return cgroups_find(&labels->cgroups, id);
}

/* The innermost container counts. */
static void describe(struct labels *labels, uint64_t id, char label[DESCRIPTION_BYTES])
{
	const struct cgroups *cgroups = &labels->cgroups;

	for (const struct cgroup *cgroup = find_cgroup(labels, id), *parent; cgroup;
	     cgroup = parent) {
		struct container container;
		struct pod_uid uid;

		parent = cgroups_parent(cgroups, cgroup);
		if (cgroup->id == labels->scope_cgroup_id) {
			snprintf(label, DESCRIPTION_BYTES, "%s", labels->scope_label);
			return;
		}
		if (!runtimes_identify(&labels->runtimes, cgroup, &container))
			continue;
		/* A sandbox has no name of its own, and the kubelet links a new one's late. */
		if (!*container.name && parent)
			runtimes_identify_pod(&labels->runtimes, cgroups, parent, container.name,
					      &uid);
		container_describe(&container, label, DESCRIPTION_BYTES);
		return;
	}
}

const char *labels_find(struct labels *labels, uint64_t cgroup_id)
{
	if (labels->scope_label && cgroup_id == labels->scope_cgroup_id)
		return labels->scope_label;

	char *kept = map_get(&labels->by_cgroup, cgroup_id);
	char label[DESCRIPTION_BYTES] = "";

	if (kept || !labels->mount_path)
		return kept ?: "";
	describe(labels, cgroup_id, label);
	if (labels->by_cgroup.count >= MAX_REMEMBERED)
		map_deinit(&labels->by_cgroup, free);
	kept = strdup(label);
	if (kept && map_put(&labels->by_cgroup, cgroup_id, kept))
		return kept;
	free(kept);
	return "";
}

#include "base/scoped.h"
#include "scope/scope.h"
#include "scope/search.h"

/* Containers come and go for as long as a flight recorder runs. */
#define MAX_REMEMBERED 4096

struct labels {
	const struct scope *scope;
	/* The tree and its runtimes' names, as of the last cgroup that was new to us. */
	struct cgroups cgroups;
	struct runtimes runtimes;
	struct map by_cgroup;
};

int labels_create(const struct scope *scope, struct labels **out, struct cb_error *err)
{
	*out = calloc(1, sizeof(**out));
	if (!*out)
		return error_no_memory(err);
	(*out)->scope = scope;
	return 0;
}

void labels_destroy(struct labels *labels)
{
	if (!labels)
		return;
	map_deinit(&labels->by_cgroup, free);
	cleanup_runtimes(&labels->runtimes);
	cleanup_cgroups(&labels->cgroups);
	free(labels);
}

static const struct cgroup *find_cgroup(struct labels *labels, uint64_t id)
{
	struct cb_error ignored;

	if (!cgroups_find(&labels->cgroups, id)) {
		cleanup_cgroups(&labels->cgroups);
		cleanup_runtimes(&labels->runtimes);
		cgroups_read(labels->scope->mount_path, &labels->cgroups, &ignored);
	}
	return cgroups_find(&labels->cgroups, id);
}

/* The innermost container counts. The search stops below `top_id`. */
static void describe(struct labels *labels, uint64_t id, uint64_t top_id,
		     char label[DESCRIPTION_BYTES])
{
	const struct cgroups *cgroups = &labels->cgroups;

	for (const struct cgroup *cgroup = find_cgroup(labels, id), *parent;
	     cgroup && cgroup->id != top_id; cgroup = parent) {
		struct container container;
		struct pod_uid uid;

		parent = cgroups_parent(cgroups, cgroup);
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

/* "" for a cgroup that is in no container below `top_id`, or is gone. */
static const char *find_below(struct labels *labels, uint64_t id, uint64_t top_id)
{
	char *kept = map_get(&labels->by_cgroup, id);
	char label[DESCRIPTION_BYTES] = "";

	if (kept || id == top_id || !labels->scope->mount_path)
		return kept ?: "";

	bool may_be_early = runtimes_is_starting(NULL);

	describe(labels, id, top_id, label);
	if (may_be_early)
		cleanup_runtimes(&labels->runtimes);
	if (may_be_early && !*label)
		return "";
	if (labels->by_cgroup.count >= MAX_REMEMBERED)
		map_deinit(&labels->by_cgroup, free);
	kept = strdup(label);
	if (kept && map_put(&labels->by_cgroup, id, kept))
		return kept;
	free(kept);
	return "";
}

const char *labels_find(struct labels *labels, uint64_t cgroup_id)
{
	const struct scope *scope = labels->scope;

	if (scope->kind != SCOPE_CONTAINER || __atomic_load_n(&scope->is_waiting, __ATOMIC_ACQUIRE))
		return find_below(labels, cgroup_id, 0);

	/* The scope's own name is known, even if the container is already gone. */
	const char *nested = find_below(labels, cgroup_id, scope->cgroup_id);

	return *nested ? nested : scope->description;
}

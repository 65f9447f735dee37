#include "base/numbers.h"
#include "base/scoped.h"
#include "scope/scope.h"
#include "scope/search.h"

/* Containers come and go for as long as a flight recorder runs. */
#define MAX_REMEMBERED 4096
#define PAIRS_BYTES (DESCRIPTION_BYTES + 128)

struct labels {
	const struct scope *scope;
	/* The tree and its runtimes' names, as of the last cgroup that was new to us. */
	struct cgroups cgroups;
	struct container_runtimes runtimes;
	struct map by_cgroup;
};

struct cgroup_labels {
	uint64_t cgroup_id; /* of the container, which may be an ancestor; 0 for none */
	char container[DESCRIPTION_BYTES];
	char pairs[PAIRS_BYTES];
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
	cleanup_container_runtimes(&labels->runtimes);
	cleanup_cgroups(&labels->cgroups);
	free(labels);
}

static const struct cgroup *find_cgroup(struct labels *labels, uint64_t id)
{
	struct cb_error ignored;

	if (!cgroups_find(&labels->cgroups, id)) {
		cleanup_cgroups(&labels->cgroups);
		cleanup_container_runtimes(&labels->runtimes);
		cgroups_read(labels->scope->mount_path, &labels->cgroups, &ignored);
	}
	return cgroups_find(&labels->cgroups, id);
}

static void add_pair(char *pairs, const char *key, const char *value, size_t length)
{
	size_t used = strlen(pairs);

	length = min_u64(length, strcspn(value, "\n"));
	if (length)
		snprintf(pairs + used, PAIRS_BYTES - used, "%s=%.*s\n", key, (int)length, value);
}

/* Under Kubernetes the name is NAMESPACE/POD/CONTAINER, or NAMESPACE/POD for a pod's sandbox. */
static void list_pairs(const struct container *container, const struct cgroup *cgroup, char *pairs)
{
	const char *name = container->name;

	for (int i = 0; i < 2 && strstr(cgroup->path, "kubepods") && strchr(container->name, '/');
	     i++) {
		size_t length = strcspn(name, "/");

		add_pair(pairs, i ? "pod" : "namespace", name, length);
		name += length + !!name[length];
	}
	add_pair(pairs, "container", name, SIZE_MAX);
	add_pair(pairs, "runtime", runtime_name(container->runtime), SIZE_MAX);
	add_pair(pairs, "id", container->id.text, SIZE_MAX);
}

/* The innermost container counts. */
static void describe(struct labels *labels, uint64_t id, struct cgroup_labels *out)
{
	const struct cgroups *cgroups = &labels->cgroups;

	for (const struct cgroup *cgroup = find_cgroup(labels, id), *parent; cgroup;
	     cgroup = parent) {
		struct container container;
		struct pod_uid uid;

		parent = cgroups_parent(cgroups, cgroup);
		if (!runtimes_identify(&labels->runtimes, cgroup, &container))
			continue;
		/* A sandbox has no name of its own, and the kubelet links a new one's late. */
		if (!*container.name && parent)
			runtimes_identify_pod(&labels->runtimes, cgroups, parent, container.name,
					      &uid);
		container_describe(&container, out->container, sizeof(out->container));
		list_pairs(&container, cgroup, out->pairs);
		out->cgroup_id = cgroup->id;
		return;
	}
}

/* Empty for a cgroup that is in no container, or is gone. */
static const struct cgroup_labels *find(struct labels *labels, uint64_t id)
{
	static const struct cgroup_labels none;
	struct cgroup_labels *kept = map_get(&labels->by_cgroup, id);
	struct cgroup_labels found = {};

	if (kept || !labels->scope->mount_path)
		return kept ?: &none;

	bool may_be_early = runtimes_is_starting(NULL);

	describe(labels, id, &found);
	if (may_be_early)
		cleanup_container_runtimes(&labels->runtimes);
	if (may_be_early && !found.cgroup_id)
		return &none;
	if (labels->by_cgroup.count >= MAX_REMEMBERED)
		map_deinit(&labels->by_cgroup, free);
	kept = map_add_zeroed(&labels->by_cgroup, id, sizeof(*kept));
	return kept ? memcpy(kept, &found, sizeof(found)) : &none;
}

const char *labels_find(struct labels *labels, uint64_t cgroup_id, const char **pairs)
{
	const struct scope *scope = labels->scope;
	const struct cgroup_labels *found = find(labels, cgroup_id);

	*pairs = found->pairs;
	if (scope->kind != SCOPE_CONTAINER || __atomic_load_n(&scope->is_waiting, __ATOMIC_ACQUIRE))
		return found->container;
	/* The scope's own name is known, even if the container is already gone. A nested one is
	 * newer. */
	return found->cgroup_id > scope->cgroup_id ? found->container : scope->description;
}

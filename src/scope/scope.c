#include "scope/scope.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/scoped.h"
#include "scope/lookups.h"

#define NAME_TIMEOUT_NS (2 * NS_PER_S)
#define NAME_RETRY_US 2000

static int use_tree(struct scope *scope, const struct cgroup_mount *mount, struct cb_error *err)
{
	free(scope->mount_path);
	scope->tree = mount->tree;
	scope->mount_path = strdup(mount->path);
	return scope->mount_path ? 0 : error_no_memory(err);
}

static int use_cgroup(struct scope *scope, const char *path, uint64_t id, const char *description,
		      struct cb_error *err)
{
	scope->cgroup_path = strdup(path);
	if (!scope->cgroup_path)
		return error_no_memory(err);
	snprintf(scope->description, DESCRIPTION_BYTES, "%s", description);
	scope->cgroup_id = id;
	/* Other threads may read the rest once they see this. */
	__atomic_store_n(&scope->is_waiting, false, __ATOMIC_RELEASE);
	return 0;
}

/* The tree that holds the folder BASE/TYPED, or NULL. */
static const struct cgroup_mount *locate(const struct cgroup_mounts *mounts, const char *base,
					 const char *typed, char path[PATH_MAX], uint64_t *id)
{
	char joined[2 * PATH_MAX];
	struct stat status;

	snprintf(joined, sizeof(joined), "%s%s%s", base, *base ? "/" : "", typed);
	if (!realpath(joined, path) || stat(path, &status) < 0 || !S_ISDIR(status.st_mode))
		return NULL;
	*id = status.st_ino;
	vec_for_each(mount, &mounts->list)
		if (mount->device == status.st_dev)
			return mount;
	return NULL;
}

/* A path of the file system, or one beneath a mount, as /proc/PID/cgroup prints it. */
static const struct cgroup_mount *locate_typed(const struct cgroup_mounts *mounts,
					       const char *typed, char path[PATH_MAX], uint64_t *id)
{
	const struct cgroup_mount *found = locate(mounts, "", typed, path, id);

	vec_for_each(mount, &mounts->list)
		found = found ?: locate(mounts, mount->path, typed, path, id);
	return found ?: locate(mounts, CGROUP_HOME, typed, path, id);
}

static int resolve_path(struct scope *scope, const struct cgroup_mounts *mounts,
			struct cb_error *err)
{
	char path[PATH_MAX];
	uint64_t id;
	const struct cgroup_mount *mount = locate_typed(mounts, scope->request.value, path, &id);

	if (!mount)
		return error_set(err, -ENOENT, "no cgroup \"%s\", as a folder or beneath %s",
				 scope->request.value, scope->mount_path);
	TRY(use_tree(scope, mount, err));
	return use_cgroup(scope, path, id, path, err);
}

/* runc and the kubelet write a name down only after the container's first task has run. */
static int search_with_retries(const struct scope *scope, const struct cgroups *cgroups,
			       struct container_runtimes *runtimes, bool may_retry,
			       struct match *out, struct cb_error *err)
{
	uint64_t deadline_ns = monotonic_ns() + NAME_TIMEOUT_NS;

	for (;; cleanup_container_runtimes(runtimes)) {
		bool may_yet_match;
		int rc = search_cgroups(&scope->request, cgroups, runtimes, out, &may_yet_match,
					err);

		if (rc != -ENOENT || !may_retry || !may_yet_match || monotonic_ns() > deadline_ns)
			return rc;
		usleep(NAME_RETRY_US);
	}
}

/* In hybrid mode, an older runtime leaves the v2 tree alone: so every tree is searched. */
static int resolve_name(struct scope *scope, const struct cgroup_mounts *mounts,
			struct cb_error *err)
{
	scoped(container_runtimes) struct container_runtimes runtimes = {};
	bool may_retry = scope->request.wait && runtimes_is_starting(scope->request.value);
	size_t longest_message = 0;

	vec_for_each(mount, &mounts->list) {
		scoped(cgroups) struct cgroups cgroups = {};
		struct cb_error cause;
		struct match match;

		TRY(cgroups_read(mount->path, &cgroups, err));

		int rc = search_with_retries(scope, &cgroups, &runtimes, may_retry, &match, &cause);

		if (rc == 0) {
			TRY(use_tree(scope, mount, err));
			return use_cgroup(scope, match.cgroup->path, match.cgroup->id,
					  match.description, err);
		}
		if (rc != -ENOENT)
			return error_set(err, rc, "%s", cause.message);
		/* The tree with the most candidates explains best. */
		if (strlen(cause.message) > longest_message) {
			longest_message = strlen(cause.message);
			*err = cause;
		}
		may_retry = false;
	}
	return -ENOENT;
}

/* The kernel numbers a tree's cgroups in the order of their making. */
static int note_newest_cgroup(struct scope *scope, struct cb_error *err)
{
	scoped(cgroups) struct cgroups cgroups = {};

	TRY(cgroups_read(scope->mount_path, &cgroups, err));
	vec_for_each(cgroup, &cgroups.list)
		scope->newest_cgroup_id = max_u64(scope->newest_cgroup_id, cgroup->id);
	return 0;
}

static const struct cgroup *find_typed_path(const struct scope *scope,
					    const struct cgroups *ancestors)
{
	scoped(cgroup_mounts) struct cgroup_mounts mounts = {};
	struct cb_error ignored;
	char path[PATH_MAX];
	uint64_t id;

	if (cgroup_mounts_read(&mounts, &ignored) < 0)
		return NULL;

	const struct cgroup_mount *mount = locate_typed(&mounts, scope->request.value, path, &id);

	return mount && mount->tree.hierarchy == scope->tree.hierarchy ? cgroups_find(ancestors, id)
								       : NULL;
}

static void look_up(const void *context, uint64_t cgroup_id, struct lookup_result *out)
{
	const struct scope *scope = context;
	scoped(cgroups) struct cgroups ancestors = {};
	scoped(container_runtimes) struct container_runtimes runtimes = {};
	struct match match = {};
	struct cb_error ignored;

	if (cgroups_read_ancestors(scope->mount_path, cgroup_id, &ancestors, &ignored) < 0 ||
	    !ancestors.list.count)
		return;
	if (scope->kind == SCOPE_CGROUP)
		match.cgroup = find_typed_path(scope, &ancestors);
	else
		search_with_retries(scope, &ancestors, &runtimes, true, &match, &ignored);
	if (!match.cgroup)
		return;
	out->cgroup_id = match.cgroup->id;
	out->path = strdup(match.cgroup->path);
	snprintf(out->description, sizeof(out->description), "%s",
		 *match.description ? match.description : match.cgroup->path);
}

static int prepare_wait(struct scope *scope, const struct cgroup_mounts *mounts,
			struct cb_error *err)
{
	const char *typed = scope->request.value;

	vec_for_each(mount, &mounts->list) {
		size_t length = strlen(mount->path);

		if (scope->kind == SCOPE_CGROUP && !strncmp(typed, mount->path, length) &&
		    typed[length] == '/')
			TRY(use_tree(scope, mount, err));
	}
	snprintf(scope->description, DESCRIPTION_BYTES, "%s", typed);
	scope->is_waiting = true;
	scope->lookups = lookups_create(look_up, scope);
	return scope->lookups ? note_newest_cgroup(scope, err) : error_no_memory(err);
}

static int resolve_cgroup(struct scope *scope, const struct cgroup_mounts *mounts,
			  struct cb_error *err)
{
	if (!*scope->request.value)
		return error_set(err, -EINVAL, "the name of what to trace is empty");
	if (!mounts->list.count)
		return error_set(err, -ENOENT, "no cgroup tree is mounted; mount " CGROUP_HOME);
	scope->description = calloc(1, DESCRIPTION_BYTES);
	if (!scope->description)
		return error_no_memory(err);
	/* Before the search, so that a cgroup made meanwhile is either found or newer. */
	if (scope->request.wait)
		TRY(prepare_wait(scope, mounts, err));

	int rc = scope->kind == SCOPE_CGROUP ? resolve_path(scope, mounts, err)
					     : resolve_name(scope, mounts, err);

	if (rc != -ENOENT)
		return rc;
	if (scope->request.wait)
		return 0;

	struct cb_error cause = *err;

	return error_set(err, rc, "%s; %s", cause.message,
			 mounts->list.items[0].top_id == 1
				 ? "--wait waits for it to start"
				 : "only this container's cgroups are visible: start it "
				   "with " HOST_CGROUPS_FLAGS);
}

static int describe_command(struct scope *scope, char *const *argv, struct cb_error *err)
{
	size_t size;
	scoped(file) FILE *out = open_memstream(&scope->description, &size);

	if (!out)
		return error_no_memory(err);
	for (char *const *word = argv; *word; word++)
		fprintf(out, "%s%s", word == argv ? "" : " ", *word);
	return 0;
}

static int resolve(struct scope *scope, char *const *argv, struct cb_error *err)
{
	scoped(cgroup_mounts) struct cgroup_mounts mounts = {};

	TRY(cgroup_mounts_read(&mounts, err));
	if (mounts.list.count)
		TRY(use_tree(scope, &mounts.list.items[0], err));

	switch (scope->kind) {
	case SCOPE_COMMAND:
		return argv ? describe_command(scope, argv, err)
			    : error_set(err, -EINVAL, "there is no command to trace");
	case SCOPE_PROCESSES:
	case SCOPE_THREADS:
		return threads_resolve(&scope->request, &scope->threads, &scope->description, err);
	case SCOPE_ALL:
		scope->description = strdup("all processes");
		return scope->description ? 0 : error_no_memory(err);
	default:
		return resolve_cgroup(scope, &mounts, err);
	}
}

static int scope_init(struct scope *scope, struct scope_request request, char *const *argv,
		      struct cb_error *err)
{
	request.value = request.value ?: "";
	*scope = (struct scope){ .kind = request.kind, .request = request, .tree.controller = -1 };

	int rc = resolve(scope, argv, err);

	if (rc < 0)
		scope_deinit(scope);
	return rc;
}

int scope_resolve(const struct scope_request *request, struct scope *out, struct cb_error *err)
{
	return scope_init(out, *request, NULL, err);
}

int scope_for_command(char *const *argv, struct scope *out, struct cb_error *err)
{
	return scope_init(out, (struct scope_request){ .kind = SCOPE_COMMAND }, argv, err);
}

void scope_deinit(struct scope *scope)
{
	lookups_destroy(scope->lookups);
	free(scope->description);
	free(scope->mount_path);
	free(scope->cgroup_path);
	vec_deinit(&scope->threads);
	*scope = (struct scope){};
}

void scope_expect_cgroup(const struct scope *scope, uint64_t cgroup_id)
{
	if (__atomic_load_n(&scope->is_waiting, __ATOMIC_ACQUIRE))
		lookups_start(scope->lookups, cgroup_id);
}

static bool contains(const struct scope *scope, uint64_t cgroup_id)
{
	scoped(cgroups) struct cgroups ancestors = {};
	struct cb_error ignored;

	return cgroups_read_ancestors(scope->mount_path, cgroup_id, &ancestors, &ignored) == 0 &&
	       cgroups_find(&ancestors, scope->cgroup_id);
}

bool scope_consider_cgroup(struct scope *scope, uint64_t cgroup_id)
{
	struct cb_error ignored;
	struct lookup_result result;

	if (!scope->is_waiting)
		return contains(scope, cgroup_id);
	lookups_finish(scope->lookups, cgroup_id, &result);

	scoped(free) char *path = result.path;

	return path && use_cgroup(scope, path, result.cgroup_id, result.description, &ignored) == 0;
}

bool scope_cgroup_exists(const struct scope *scope)
{
	struct stat status;

	return !scope->cgroup_path ||
	       (stat(scope->cgroup_path, &status) == 0 && status.st_ino == scope->cgroup_id);
}

#include "scope/runtimes.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <jansson.h>
#include <sys/stat.h>

#include "base/numbers.h"
#include "base/scoped.h"
#include "scope/client.h"
#include "scope/user.h"

#define USERS_RUN "/run/user/" /* and a uid */
#define CRI_BUNDLES "/run/containerd/io.containerd.runtime.v2.task/k8s.io"
#define MAX_STATE_BYTES (64 * MIB)

enum source {
	SOURCE_DOCKER,
	SOURCE_PODMAN,
	SOURCE_PODMAN_STORE,
	SOURCE_RUNC,
	SOURCE_CONTAINER_LOGS,
	SOURCE_POD_LOGS,
};

/*
 * Keyed by a container's id, a pod's UID or, for runc, a cgroup_key(). A user can write anything in
 * their own runtime's files, so those names are kept apart, and count only for their own cgroups.
 */
struct name {
	uid_t author;
	enum runtime runtime;
	char text[NAME_BYTES];
};

/* Where runc keeps a folder for each container. containerd has a level for its namespaces. */
static const struct {
	const char *pattern;
	enum runtime runtime;
} runc_roots[] = {
	{ "/run/runc", RUNTIME_RUNC },
	{ USERS_RUN "[0-9]*/runc", RUNTIME_RUNC },
	{ "/run/containerd/runc/*", RUNTIME_CONTAINERD },
};

static void cleanup_glob(glob_t *paths)
{
	globfree(paths);
}

void cleanup_container_runtimes(struct container_runtimes *runtimes)
{
	intern_deinit(&runtimes->names);
	*runtimes = (struct container_runtimes){};
}

static bool is_first_use(struct container_runtimes *runtimes, enum source source)
{
	bool is_first = !(runtimes->sources_read & 1U << source);

	runtimes->sources_read |= 1U << source;
	return is_first;
}

struct name_key {
	char text[16 + CONTAINER_ID_CHARS + 1];
};

static struct name_key name_key(uid_t author, const char *id)
{
	struct name_key key;

	snprintf(key.text, sizeof(key.text), "%u/%s", author, id);
	return key;
}

/* Without memory, a container goes by its id. */
static void remember(struct container_runtimes *runtimes, uid_t author, const char *id,
		     enum runtime runtime, const char *text)
{
	if (!id || !text)
		return;
	runtimes->names.value_size = sizeof(struct name);

	struct name_key key = name_key(author, id);
	struct name *name = intern(&runtimes->names, key.text, strlen(key.text), NULL);

	if (name) {
		*name = (struct name){ author, runtime };
		snprintf(name->text, sizeof(name->text), "%s", text);
	}
}

/* Root's name for it, or else that of its cgroup's owner. */
static const struct name *recall(const struct container_runtimes *runtimes, uid_t owner,
				 const char *id)
{
	struct name_key roots = name_key(0, id), owners = name_key(owner, id);

	return intern_find(&runtimes->names, roots.text, strlen(roots.text))
		       ?: intern_find(&runtimes->names, owners.text, strlen(owners.text));
}

/* A rootless runtime's files belong to its user: only a regular file of a sane size is read. */
static json_t *load_state(const char *path)
{
	struct stat status;

	if (stat(path, &status) < 0 || !S_ISREG(status.st_mode))
		return NULL;

	scoped(fd) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY | O_NOFOLLOW);
	size_t size = min_u64(status.st_size, MAX_STATE_BYTES);
	scoped(free) char *bytes = fd < 0 ? NULL : malloc(size + 1);
	ssize_t length = bytes ? read(fd, bytes, size) : -1;

	/* runc writes limits as unsigned 64-bit numbers, which overflow jansson's integers. */
	return length > 0 ? json_loadb(bytes, length, JSON_DECODE_INT_AS_REAL, NULL) : NULL;
}

static void ask_client(struct container_runtimes *runtimes, enum runtime runtime)
{
	const char *const argv[] = { runtime_name(runtime), "ps", "--all", "--no-trunc", "--format",
				     "{{.ID}} {{.Names}}",  NULL };
	scoped(free) char *output = NULL;

	if (client_run(argv, &output, &runtimes->client_error) < 0)
		return;
	for (char *rest = output, *line; (line = strsep(&rest, "\n"));) {
		const char *id = strsep(&line, " ");
		const char *name;

		/* Docker also lists the aliases of links, as OTHER/ALIAS. */
		while ((name = strsep(&line, ",")))
			if (!strchr(name, '/'))
				remember(runtimes, 0, id, runtime, name);
	}
}

static void find_in_docker(struct container_runtimes *runtimes, const char *id)
{
	if (!getenv("DOCKER_HOST") && !getenv("DOCKER_CONTEXT")) {
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "/var/lib/docker/containers/%s/config.v2.json", id);

		json_auto_t *config = load_state(path);
		const char *name = json_string_value(json_object_get(config, "Name"));

		remember(runtimes, 0, id, RUNTIME_DOCKER, name ? basename(name) : NULL);
	}
	if (!recall(runtimes, 0, id) && is_first_use(runtimes, SOURCE_DOCKER))
		ask_client(runtimes, RUNTIME_DOCKER);
}

static void read_podman_store(struct container_runtimes *runtimes, uid_t author, const char *home,
			      const char *store)
{
	scoped(glob) glob_t paths = {};
	char pattern[PATH_MAX];

	snprintf(pattern, sizeof(pattern), "%s/%s/storage/*-containers/*containers.json", home,
		 store);
	glob(pattern, GLOB_NOSORT, NULL, &paths);
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		json_auto_t *containers = load_state(paths.gl_pathv[i]);

		for (size_t j = 0; j < json_array_size(containers); j++) {
			const json_t *container = json_array_get(containers, j);
			const json_t *name = json_array_get(json_object_get(container, "names"), 0);

			remember(runtimes, author,
				 json_string_value(json_object_get(container, "id")),
				 RUNTIME_PODMAN, json_string_value(name));
		}
	}
}

/* Root's client knows nothing of a user's containers; their cgroups say whose they are. */
static void read_rootless_podman_store(struct container_runtimes *runtimes, uid_t owner)
{
	struct cb_error ignored;
	struct user user;
	char uid[16];

	snprintf(uid, sizeof(uid), "%u", owner);
	if (user_resolve(uid, &user, &ignored) < 0)
		return;
	read_podman_store(runtimes, owner, user.home, ".local/share/containers");
	user_deinit(&user);
}

static void find_in_podman(struct container_runtimes *runtimes, const char *id, uid_t owner)
{
	if (owner != 0)
		read_rootless_podman_store(runtimes, owner);
	else if (!getenv("CONTAINERS_STORAGE_CONF") && !getenv("CONTAINER_HOST") &&
		 is_first_use(runtimes, SOURCE_PODMAN_STORE))
		read_podman_store(runtimes, 0, "/var/lib", "containers");
	if (!recall(runtimes, owner, id) && is_first_use(runtimes, SOURCE_PODMAN))
		ask_client(runtimes, RUNTIME_PODMAN);
}

static void read_kubelet_logs(struct container_runtimes *runtimes, enum source source)
{
	if (!is_first_use(runtimes, source))
		return;

	bool of_pods = source == SOURCE_POD_LOGS;
	scoped(dir) DIR *folder = opendir(of_pods ? "/var/log/pods" : "/var/log/containers");
	const struct dirent *entry;

	while (folder && (entry = readdir(folder))) {
		char name[NAME_BYTES];
		struct container_id id;
		struct pod_uid uid;

		if (of_pods && layout_pod_log(entry->d_name, name, &uid))
			remember(runtimes, 0, uid.text, RUNTIME_UNKNOWN, name);
		if (!of_pods && layout_container_log(entry->d_name, name, &id))
			remember(runtimes, 0, id.text, RUNTIME_UNKNOWN, name);
	}
}

/*
 * The kubelet links a container's log only after it has started, but containerd writes its bundle
 * before. `root` is put before the bundle's path. A pod's sandbox has no name, and gets none here.
 */
static bool read_cri_bundle(struct container_runtimes *runtimes, const char *root, const char *id)
{
	char path[PATH_MAX], name[NAME_BYTES];

	snprintf(path, sizeof(path), "%s" CRI_BUNDLES "/%s/config.json", root, id);

	json_auto_t *config = load_state(path);
	const char *namespace, *pod, *container;

	if (json_unpack(config, "{s:{s:s,s:s,s:s}}", "annotations",
			"io.kubernetes.cri.sandbox-namespace", &namespace,
			"io.kubernetes.cri.sandbox-name", &pod, "io.kubernetes.cri.container-name",
			&container) < 0)
		return false;
	snprintf(name, sizeof(name), "%s/%s/%s", namespace, pod, container);
	remember(runtimes, 0, id, RUNTIME_UNKNOWN, name);
	return true;
}

static struct container_id cgroup_key(dev_t device, uint64_t id)
{
	struct container_id key;

	snprintf(key.text, sizeof(key.text), "%" PRIu64 ":%" PRIu64, (uint64_t)device, id);
	return key;
}

static void read_runc_state(struct container_runtimes *runtimes, const char *path,
			    enum runtime runtime)
{
	json_auto_t *state = load_state(path);
	const char *name = json_string_value(json_object_get(state, "id"));
	const char *controller;
	const json_t *folder;
	uid_t author = strncmp(path, USERS_RUN, strlen(USERS_RUN))
			       ? 0
			       : strtoul(path + strlen(USERS_RUN), NULL, 10);

	json_object_foreach(json_object_get(state, "cgroup_paths"), controller, folder)
	{
		struct stat status;

		if (json_is_string(folder) && stat(json_string_value(folder), &status) == 0)
			remember(runtimes, author, cgroup_key(status.st_dev, status.st_ino).text,
				 runtime, name);
	}
}

static const struct name *find_in_runc(struct container_runtimes *runtimes,
				       const struct cgroup *cgroup)
{
	bool is_unread = is_first_use(runtimes, SOURCE_RUNC);

	for (size_t i = 0; is_unread && i < ARRAY_SIZE(runc_roots); i++) {
		scoped(glob) glob_t paths = {};
		char pattern[PATH_MAX];

		snprintf(pattern, sizeof(pattern), "%s/*/state.json", runc_roots[i].pattern);
		glob(pattern, GLOB_NOSORT, NULL, &paths);
		for (size_t j = 0; j < paths.gl_pathc; j++)
			read_runc_state(runtimes, paths.gl_pathv[j], runc_roots[i].runtime);
	}
	return recall(runtimes, cgroup->owner, cgroup_key(cgroup->device, cgroup->id).text);
}

bool runtimes_is_starting(const char *name)
{
	if (name && strpbrk(name, "/*?["))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(runc_roots); i++) {
		scoped(glob) glob_t folders = {};
		char path[PATH_MAX];

		snprintf(path, sizeof(path), "%s/%s", runc_roots[i].pattern, name ?: "*");
		glob(path, GLOB_NOSORT, NULL, &folders);
		for (size_t j = 0; j < folders.gl_pathc; j++) {
			snprintf(path, sizeof(path), "%s/state.json", folders.gl_pathv[j]);
			if (access(path, F_OK) < 0 && errno == ENOENT)
				return true;
		}
	}
	return false;
}

static const struct name *find_by_id(struct container_runtimes *runtimes,
				     const struct cgroup *cgroup, const struct container *container)
{
	const char *id = container->id.text;

	read_kubelet_logs(runtimes, SOURCE_CONTAINER_LOGS);
	if (recall(runtimes, 0, id))
		return recall(runtimes, 0, id);
	/* In a pod that shares the node's pids, process 1 leads to the node's files. */
	if (container->runtime == RUNTIME_CONTAINERD && !read_cri_bundle(runtimes, "", id))
		read_cri_bundle(runtimes, "/proc/1/root", id);
	if (container->runtime == RUNTIME_PODMAN)
		find_in_podman(runtimes, id, cgroup->owner);
	if (container->runtime == RUNTIME_DOCKER || container->runtime == RUNTIME_UNKNOWN)
		find_in_docker(runtimes, id);
	return recall(runtimes, cgroup->owner, id);
}

bool runtimes_identify(struct container_runtimes *runtimes, const struct cgroup *cgroup,
		       struct container *out)
{
	bool has_id = layout_container(cgroup->path, &out->runtime, &out->id);
	const struct name *name = NULL;

	if (has_id)
		name = find_by_id(runtimes, cgroup, out);
	else if (cgroup->depth > 0)
		name = find_in_runc(runtimes, cgroup);

	if (!has_id)
		out->id = (struct container_id){};
	if (name && name->runtime != RUNTIME_UNKNOWN)
		out->runtime = name->runtime;
	out->is_named_by_user = name && name->author;
	snprintf(out->name, sizeof(out->name), "%s", name ? name->text : "");
	return has_id || name;
}

bool runtimes_identify_pod(struct container_runtimes *runtimes, const struct cgroups *cgroups,
			   const struct cgroup *cgroup, char name[NAME_BYTES], struct pod_uid *uid)
{
	if (!layout_pod(cgroup->path, uid))
		return false;
	read_kubelet_logs(runtimes, SOURCE_POD_LOGS);

	const struct name *known = recall(runtimes, 0, uid->text);

	snprintf(name, NAME_BYTES, "%s", known ? known->text : "");
	if (known)
		return true;

	read_kubelet_logs(runtimes, SOURCE_CONTAINER_LOGS);
	vec_for_each(child, &cgroups->list) {
		struct container_id id;
		enum runtime runtime;

		if (cgroups_parent(cgroups, child) != cgroup ||
		    !layout_container(child->path, &runtime, &id))
			continue;
		known = recall(runtimes, 0, id.text);

		const char *last_slash = known ? strrchr(known->text, '/') : NULL;

		if (last_slash)
			snprintf(name, NAME_BYTES, "%.*s", (int)(last_slash - known->text),
				 known->text);
	}
	return true;
}

void container_describe(const struct container *container, char *text, size_t size)
{
	const char *runtime = runtime_name(container->runtime);

	if (!*container->name)
		snprintf(text, size, "%s %.8s", runtime, container->id.text);
	else if (!*container->id.text)
		snprintf(text, size, "%s (%s)", container->name, runtime);
	else
		snprintf(text, size, "%s (%s %.8s)", container->name, runtime, container->id.text);
}

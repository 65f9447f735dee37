/*
 * Which cgroups are containers and pods, and what their runtimes call them.
 *
 * Each source of names is read when a cgroup first needs it, and then remembered. So no client is
 * started on a machine that has none of its containers.
 */
#pragma once

#include "base/intern.h"
#include "scope/cgroups.h"
#include "scope/layout.h"

struct container {
	enum runtime runtime;
	struct container_id id; /* "" where the name is the only id, as with runc */
	char name[NAME_BYTES];	/* "" if unknown; NAMESPACE/POD/CONTAINER under Kubernetes */
	bool is_named_by_user;	/* and not by root */
};

/* All zeroes is ready for use. */
struct container_runtimes {
	struct intern names;
	uint32_t sources_read;
	struct cb_error client_error; /* why a client gave no names, or "" */
};

/* Forgets everything, so that what has started since is found. It may be used again. */
void cleanup_container_runtimes(struct container_runtimes *runtimes);

bool runtimes_identify(struct container_runtimes *runtimes, const struct cgroup *cgroup,
		       struct container *out);

/* Whether a cgroup is a pod's. `name` is NAMESPACE/POD, or "" if unknown. */
bool runtimes_identify_pod(struct container_runtimes *runtimes, const struct cgroups *cgroups,
			   const struct cgroup *cgroup, char name[NAME_BYTES], struct pod_uid *uid);

/* Whether runc is creating a container of this name (NULL: any), and has yet to write it down. */
bool runtimes_is_starting(const char *name);

/* "web (docker f427acce)" */
void container_describe(const struct container *container, char *text, size_t size);

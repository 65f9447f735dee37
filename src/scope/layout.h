/* What the names of cgroups and of the kubelet's logs say. Text only: no I/O. */
#pragma once

#include <stdbool.h>

#define CONTAINER_ID_CHARS 64
#define POD_UID_MAX_CHARS 36
#define NAME_BYTES 512

enum runtime {
	RUNTIME_UNKNOWN, /* a bare id beneath a parent of the user's choice */
	RUNTIME_DOCKER,
	RUNTIME_PODMAN,
	RUNTIME_CONTAINERD,
	RUNTIME_CRIO,
	RUNTIME_RUNC,
};

const char *runtime_name(enum runtime runtime);

struct container_id {
	char text[CONTAINER_ID_CHARS + 1];
};

struct pod_uid {
	char text[POD_UID_MAX_CHARS + 1];
};

/* Reads an id at the start of `text`. Returns what follows it, or NULL. */
const char *layout_id(const char *text, struct container_id *id);

/* Whether the last part of a cgroup's path is a container's own cgroup. */
bool layout_container(const char *path, enum runtime *runtime, struct container_id *id);

/* The same for a pod's. */
bool layout_pod(const char *path, struct pod_uid *uid);

/* The same for a systemd unit's. A name without a type is a service, as for systemctl. */
bool layout_is_unit(const char *path, const char *unit);
bool layout_has_unit_type(const char *unit);

/* From POD_NAMESPACE_CONTAINER-ID.log in /var/log/containers to NAMESPACE/POD/CONTAINER. */
bool layout_container_log(const char *file, char name[NAME_BYTES], struct container_id *id);

/* From NAMESPACE_POD_UID in /var/log/pods to NAMESPACE/POD. */
bool layout_pod_log(const char *folder, char name[NAME_BYTES], struct pod_uid *uid);

/* Whether `typed` is all of `name` or its end after a slash: "web" for "shop/web". */
bool layout_name_matches(const char *name, const char *typed);

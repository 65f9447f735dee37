/* From what the user named to what the kernel filters on. */
#pragma once

#include "scope/cgroups.h"
#include "scope/threads.h"

struct scope {
	enum scope_kind kind;
	char *description;	 /* see struct stream_info */
	scope_threads threads;	 /* for -p and -t */
	struct cgroup_tree tree; /* set for every kind, since labels use it */
	uint64_t cgroup_id; /* the top of the subtree: its folder's inode number; 0 if none yet */
	/* With `is_waiting`, the cgroup will have a greater id than `newest_cgroup_id`. */
	bool is_waiting;
	uint64_t newest_cgroup_id;
	struct scope_request request; /* its value is borrowed */
	char *mount_path;	      /* of `tree`; NULL if no cgroups are mounted */
	char *cgroup_path;	      /* of `cgroup_id` */
	struct lookups *lookups;
};

int scope_resolve(const struct scope_request *request, struct scope *out, struct cb_error *err);
int scope_for_command(char *const *argv, struct scope *out, struct cb_error *err);
void scope_deinit(struct scope *scope);

/*
 * Starts to look a new cgroup's name up, so that scope_consider_cgroup() has the answer even if
 * the container is gone by then. For any thread; the lookup inherits its signal mask and nice.
 */
void scope_expect_cgroup(const struct scope *scope, uint64_t cgroup_id);

/*
 * While waiting: a task has appeared in a new cgroup. If that is, or lies in, the one that we
 * wait for, sets `cgroup_id`, clears `is_waiting` and returns true. The task's events wait
 * meanwhile, so this may take a moment for the runtime to write the name down. `description` is
 * rewritten in place. After the wait, it says whether a cgroup lies in the scope.
 */
bool scope_consider_cgroup(struct scope *scope, uint64_t cgroup_id);

/* False once the cgroup has been removed. True for scopes without one. */
bool scope_cgroup_exists(const struct scope *scope);

/*
 * Container labels by cgroup, remembered. For one thread, which need not be the scope's. The
 * scope must outlive them.
 */
struct labels;

int labels_create(const struct scope *scope, struct labels **out, struct cb_error *err);
void labels_destroy(struct labels *labels);

/*
 * Such as "web (docker f427acce)"; "" outside any container. `pairs` is set as struct process_event
 * describes its labels. Both are valid until the next call.
 */
const char *labels_find(struct labels *labels, uint64_t cgroup_id, const char **pairs);

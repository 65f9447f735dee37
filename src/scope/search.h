/* Finds the cgroup of the container, pod or unit that a user named. */
#pragma once

#include "scope/request.h"
#include "scope/runtimes.h"

#define DESCRIPTION_BYTES 640

struct match {
	const struct cgroup *cgroup; /* one of those searched */
	char description[DESCRIPTION_BYTES];
};

/*
 * Fails with -ENOENT, or with -ENOTUNIQ if several fit; the message lists the candidates.
 * `may_yet_match` says that a candidate's runtime has not written its name down so far.
 */
int search_cgroups(const struct scope_request *request, const struct cgroups *cgroups,
		   struct container_runtimes *runtimes, struct match *out, bool *may_yet_match,
		   struct cb_error *err);

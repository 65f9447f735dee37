/* What the user asked to trace. */
#pragma once

#include <stdbool.h>

enum scope_kind {
	SCOPE_COMMAND,
	SCOPE_PROCESSES,
	SCOPE_THREADS,
	SCOPE_CGROUP,
	SCOPE_CONTAINER,
	SCOPE_POD,
	SCOPE_UNIT,
	SCOPE_ALL,
};

struct scope_request {
	enum scope_kind kind; /* any but SCOPE_COMMAND */
	const char *value;    /* the flag's argument as typed */
	bool wait;	      /* a cgroup, container, pod or unit need not exist yet */
	bool with_children;   /* of processes: also the descendants that already run */
};

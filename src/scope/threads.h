/* The lists of -p and -t. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/vec.h"
#include "scope/request.h"

struct scope_thread {
	uint32_t pid;
	uint32_t tid; /* 0 for all of the process's threads */
};

typedef VEC(struct scope_thread) scope_threads;

/* Checks each id of the request. The caller frees the list and the description, also on failure. */
int threads_resolve(const struct scope_request *request, scope_threads *threads, char **text,
		    struct cb_error *err);

/* How many running children the processes of -p have that are not in that list themselves. */
size_t threads_count_children(const struct scope_request *request);

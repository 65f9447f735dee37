/* The lists of -p and -t. */
#pragma once

#include "scope/scope.h"

/* Fills in the scope's `threads` and `description` from its request. */
int threads_resolve(struct scope *scope, struct cb_error *err);

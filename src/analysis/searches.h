/* Marks the failed lookups that were steps of a search: the thread soon found that name elsewhere.
 */
#pragma once

#include "analysis/profile.h"

/* All zeroes to begin with. */
struct searches {
	struct profile *profile;
	struct map by_thread; /* those with recent failures, by index */
};

/* It must come after the profile's consumer. */
struct consumer searches_consumer(struct searches *searches, struct profile *profile);
void searches_deinit(struct searches *searches);
